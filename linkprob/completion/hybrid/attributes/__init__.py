"""The similarity of entities by their attributes."""
