"""Schema inference and parsing for tabular data, independent of the file format."""
