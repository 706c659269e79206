"""Models that name the missing member of a link."""
