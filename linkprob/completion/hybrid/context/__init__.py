"""The training links by their context: which columns to use, and an index of each."""
