"""Readers for link sets and networks.

`source` decompresses a file and `detection` picks its format. A module of `formats` then returns a `LinkSet`, an
`EdgeList` or a `Grid` of cells. For a grid, `tables` infers a `TableSchema` and parses the cells accordingly.
"""
