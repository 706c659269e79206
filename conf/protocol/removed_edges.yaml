name: removed_edges
