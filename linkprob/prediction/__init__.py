"""Models that find the missing links of a network."""
