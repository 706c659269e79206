"""The protocols of the two papers. Each yields a `Part` for each data set, as soon as it is done."""
