"""How the two ends of a pair are connected: common neighbors, short paths and existing edges."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from linkprob.data.network import Network
from linkprob.data.vocabulary import Name

MAX_LISTED_NAMES = 3


class EvidenceGraph:
    """A network's edges on the host. Neighbors and paths ignore direction."""

    def __init__(self, network: Network) -> None:
        self.vocabulary = network.vocabulary
        self.directed = network.directed
        self.side = None if network.side is None else network.side.numpy()
        self.outgoing = network.to_scipy()
        self.adjacency = network.to_scipy(symmetric=True)
        self.degrees = np.diff(self.adjacency.indptr).astype(np.int64)

    def get_neighbors(self, node: int) -> np.ndarray:
        start, stop = self.adjacency.indptr[node : node + 2]
        return self.adjacency.indices[start:stop]

    def has_edge(self, source: int, target: int) -> bool:
        start, stop = self.outgoing.indptr[source : source + 2]
        return target in self.outgoing.indices[start:stop]


@dataclass(frozen=True)
class PairEvidence:
    """The structure around one pair of node indices. Nodes of low degree come first, since they are most specific."""

    graph: EvidenceGraph
    source: int
    target: int

    def get_name(self, node: int) -> Name:
        return self.graph.vocabulary.names[node]

    @property
    def is_edge(self) -> bool:
        return self.graph.has_edge(self.source, self.target)

    @property
    def reverses_edge(self) -> bool:
        return self.graph.directed and self.graph.has_edge(self.target, self.source)

    @cached_property
    def neighbors(self) -> np.ndarray:
        """The indices of the common neighbors."""
        graph = self.graph
        nodes = np.intersect1d(graph.get_neighbors(self.source), graph.get_neighbors(self.target), assume_unique=True)
        return nodes[graph.degrees[nodes].argsort(kind="stable")]

    @cached_property
    def paths(self) -> np.ndarray:
        """[path_count, 2], the inner nodes of the paths of length 3 from the source to the target."""
        graph = self.graph
        first_nodes = np.setdiff1d(graph.get_neighbors(self.source), [self.target], assume_unique=True)
        second_nodes = np.setdiff1d(graph.get_neighbors(self.target), [self.source], assume_unique=True)
        rows, columns = graph.adjacency[first_nodes][:, second_nodes].nonzero()
        paths = np.column_stack([first_nodes[rows], second_nodes[columns]])
        return paths[graph.degrees[paths].prod(1).argsort(kind="stable")]

    def format_invalid_pair(self) -> str:
        """Return why the pair cannot be an edge, or "" if it can."""
        if self.source == self.target:
            return "a self-loop"
        side = self.graph.side
        is_within_side = side is not None and side[self.source] == side[self.target]
        return "within one side of the bipartite network" if is_within_side else ""

    def format_degrees(self) -> str:
        source_degree, target_degree = self.graph.degrees[[self.source, self.target]]
        return f"degrees {source_degree:,} and {target_degree:,}"

    def format_reversal(self) -> str:
        """Return a phrase if the opposite edge exists, and otherwise ""."""
        if not self.reverses_edge:
            return ""
        return f"reverses the edge {self.get_name(self.target)} → {self.get_name(self.source)}"

    def format_neighbors(self) -> str:
        if not len(self.neighbors):
            return "no common neighbor"
        names = ", ".join(str(self.get_name(node)) for node in self.neighbors[:MAX_LISTED_NAMES])
        unlisted_count = len(self.neighbors) - MAX_LISTED_NAMES
        return f"both are linked to {names}" + (f" and {unlisted_count:,} more" if unlisted_count > 0 else "")

    def format_paths(self) -> str:
        if not len(self.paths):
            return "no path of length 3"
        path = " - ".join(str(self.get_name(node)) for node in [self.source, *self.paths[0], self.target])
        return f"the path {path}" if len(self.paths) == 1 else f"{len(self.paths):,} paths such as {path}"

    def format_connection(self) -> str:
        """Describe the common neighbors, or without any the paths of length 3."""
        if len(self.neighbors):
            return self.format_neighbors()
        return self.format_paths() if len(self.paths) else "no path of length 2 or 3"
