"""The edges that a network file lists, before side files and settings are applied."""

from dataclasses import dataclass, field

import numpy as np

from linkprob.data.vocabulary import Vocabulary


@dataclass
class EdgeList:
    """Listed pairs, as indices into `vocabulary`.

    Attributes:
        vocabulary: Every node, including those without an edge.
        pairs: [2, pair_count].
        weights, times: [pair_count].
        labels: [pair_count], False for a pair that is listed as a non-link.
        lines: [pair_count], the line number of each pair.
        is_undirected: [pair_count], True for the undirected edges of a graph that also has directed ones.
        unknown: [2, unknown_count], the unobserved pairs.
        directed: The direction that the file declares, if any.
        is_second_kind: [node_count], the partition of a bipartite network.
        prefixes: What was prepended to the names of the two kinds of node to make them distinct.
    """

    vocabulary: Vocabulary
    pairs: np.ndarray
    weights: np.ndarray | None = None
    times: np.ndarray | None = None
    labels: np.ndarray | None = None
    lines: np.ndarray | None = None
    is_undirected: np.ndarray | None = None
    unknown: np.ndarray = field(default_factory=lambda: np.empty((2, 0), dtype=np.int64))
    directed: bool | None = None
    is_second_kind: np.ndarray | None = None
    prefixes: tuple[str, str] = ("", "")
    notes: list[str] = field(default_factory=list)

    @classmethod
    def from_bipartite(cls, kinds: tuple[str, str], first: list[str], second: list[str], pairs: np.ndarray) -> EdgeList:
        """`pairs` index into `first` and `second`. If these overlap, every name is prefixed with its kind."""
        prefixes = ("", "") if set(first).isdisjoint(second) else (f"{kinds[0]} ", f"{kinds[1]} ")
        vocabulary = Vocabulary([*(prefixes[0] + name for name in first), *(prefixes[1] + name for name in second)])
        is_second_kind = np.arange(len(vocabulary)) >= len(first)
        offsets = np.array([[0], [len(first)]])
        return cls(vocabulary, pairs + offsets, is_second_kind=is_second_kind, prefixes=prefixes)

    @classmethod
    def from_matrix(
        cls, row_names: list[str], column_names: list[str], indices: np.ndarray, values: np.ndarray, bipartite: bool
    ) -> EdgeList:
        """From a matrix's entries: `indices` [2, entry_count] and `values`, in which NaN is unknown.

        Unless it is `bipartite`, the matrix is directed if it is asymmetric.
        """
        indices = indices[:, values != 0].astype(np.int64)
        values = values[values != 0].astype(float)
        if bipartite:
            edges = cls.from_bipartite(("row", "column"), row_names, column_names, indices)
        else:
            vocabulary = Vocabulary(list(row_names))
            rows, columns = indices
            targets: np.ndarray = vocabulary.encode(column_names)[columns]
            edges = cls(vocabulary, np.stack([rows, targets]))
            edges.directed = not edges.is_symmetric(np.nan_to_num(values, nan=-1))
        is_known = np.isfinite(values)
        edges.unknown = edges.pairs[:, ~is_known]
        edges.pairs = edges.pairs[:, is_known]
        edges.weights = values[is_known] if (values[is_known] != 1).any() else None
        return edges

    def is_symmetric(self, values: np.ndarray | None) -> bool:
        """Whether every pair is listed in both orders, with equal `values`."""
        sources, targets = self.pairs
        if np.count_nonzero(sources < targets) != np.count_nonzero(sources > targets):
            return False
        forward_keys = sources * len(self.vocabulary) + targets
        backward_keys = targets * len(self.vocabulary) + sources
        values = np.zeros(len(sources)) if values is None else values
        forward_order = np.lexsort((values, forward_keys))
        backward_order = np.lexsort((values, backward_keys))
        has_equal_pairs = np.array_equal(forward_keys[forward_order], backward_keys[backward_order])
        return has_equal_pairs and np.array_equal(values[forward_order], values[backward_order])

    def select(self, rows: np.ndarray) -> None:
        """Keep only the pairs at `rows`, a mask or indices. Every node is kept."""
        self.pairs = self.pairs[:, rows]
        for name in ("weights", "times", "labels", "lines", "is_undirected"):
            if (values := getattr(self, name)) is not None:
                setattr(self, name, values[rows])
