"""A network of linked, unlinked and unknown pairs."""

from collections.abc import Callable, Iterable, Sequence
from itertools import chain, compress
from typing import Any, Literal, Self, overload

import numpy as np
import torch
from torch import Tensor
lazy import networkx as nx
lazy import pandas as pd
lazy from scipy import sparse

from linkprob.data.columns import convert_to_array, require_columns, validate_numeric_column
from linkprob.data.feature_matrix import FeatureRows, Features, encode_features
from linkprob.data.network_base import NetworkBase
from linkprob.data.pairs import Pairs, encode_flat_pairs, flatten_pairs
from linkprob.data.vocabulary import Name, Vocabulary
from linkprob.errors import LinkprobError
from linkprob.validation import validate_integer


def _validate_edge_index(edge_index: Tensor | np.ndarray) -> np.ndarray:
    edges = convert_to_array(edge_index)
    if edges.ndim != 2 or len(edges) != 2:
        raise LinkprobError(f"edge_index must have the shape [2, edge_count]; got {list(edges.shape)}.")
    if edges.size and edges.dtype.kind not in "iu":
        raise LinkprobError(f"edge_index must have an integer dtype; got {edges.dtype}.")
    if (edges < 0).any():
        raise LinkprobError(f"edge_index must hold node indices of at least 0; got {edges.min()}.")
    return edges.astype(np.int64)


def _set_attributes(setter: Callable[..., None], graph: nx.Graph, keys: Sequence[Name], table: pd.DataFrame) -> None:
    """Give the node or edge `keys[i]` the values that are present in row i of `table`."""
    for name, column in table.items():
        items = zip(keys, column.tolist(), strict=True)
        setter(graph, dict(compress(items, column.notna())), str(name))


def _name_feature_rows(rows: FeatureRows, nodes: list[Name] | None, vocabulary: Vocabulary) -> FeatureRows:
    """Rows without names follow `nodes`. The order in which the edges name the nodes is never assumed."""
    if rows.names is not None:
        return rows
    if nodes is not None:
        return rows._replace(names=Vocabulary.from_names(nodes).names)
    row_count = rows.matrix.shape[0]
    if not all(type(name) is int and 0 <= name < row_count for name in vocabulary.names):
        raise LinkprobError(
            f"features has {row_count:,} rows without names. List the node of each row in nodes, or pass a table "
            "indexed by node."
        )
    return rows._replace(names=list(range(row_count)))


class Network(NetworkBase):
    """Every pair that is in neither `edges` nor `unknown` is a non-link.

    Args:
        edges: Pairs of names. Self-loops are dropped. Repeats are merged into one edge, which has the sum of their
            weights and the earliest of their times.
        nodes: Names in the order to use, with any that have no edge. Others follow in order of occurrence.
        unknown: Pairs that were not observed. A pair in both lists is unknown.
        directed: Whether (a, b) and (b, a) are different pairs.
        weights: A number for each edge. An edge of weight 0 is a non-link.
        times: A number or date for each edge.
        bipartite: Whether sources and targets are two kinds of node, linked only across.
        covariates: A table indexed by node name.
        pair_covariates: A table of source, target and numeric columns. Unlisted pairs have 0.
        features: A dense or sparse matrix, or a list of texts, in the order of `nodes`. Or a table, or a Series or
            mapping of texts, indexed by node name. A name that has no edge becomes a node.

    Attributes:
        edge_ids: The sorted ids of the edges in `space`. `weights` and `times` follow this order.
        unknown_ids: The sorted ids of the unknown pairs.
        events: With times, every occurrence of each edge.
        features: A float32 sparse [node_count, feature_count], or None. Text is encoded as word counts.
        prediction_target: In a split's training network, whether the test links are "missing" or "future" ones.
        notes: How the data was read and cleaned.
    """

    def __init__(
        self,
        edges: Pairs,
        nodes: Iterable[Name] | None = None,
        unknown: Pairs = (),
        directed: bool = False,
        *,
        weights: Iterable[float] | None = None,
        times: Iterable[object] | None = None,
        bipartite: bool = False,
        covariates: pd.DataFrame | None = None,
        pair_covariates: pd.DataFrame | None = None,
        features: Features | None = None,
    ) -> None:
        nodes = None if nodes is None else list(nodes)
        edge_names = flatten_pairs(edges)
        unknown_names = flatten_pairs(unknown)
        vocabulary = Vocabulary.from_names(chain(() if nodes is None else nodes, edge_names, unknown_names))
        feature_rows = None
        if features is not None:
            feature_rows = _name_feature_rows(encode_features(features, vocabulary), nodes, vocabulary)
        edge_index = encode_flat_pairs(vocabulary, edge_names)
        unknown_index = encode_flat_pairs(vocabulary, unknown_names)
        self._initialize(vocabulary, edge_index, unknown_index, directed, weights, times, bipartite)
        if feature_rows is not None:
            self.set_feature_rows(feature_rows)
        self.set_covariates(covariates, pair_covariates)

    def to_scipy(self, symmetric: bool = False, weighted: bool = False) -> sparse.csr_array:
        """Return the adjacency matrix in the order of `nodes`.

        Args:
            symmetric: Whether to ignore direction.
            weighted: Whether entries are the weights, if there are any, rather than 1.
        """
        values = self.weights if weighted and self.weights is not None else np.ones(self.edge_count)
        node_count = len(self.vocabulary)
        matrix = sparse.csr_array((values, tuple(self.edge_index.numpy())), shape=(node_count, node_count))
        if symmetric or not self.directed:
            return matrix.maximum(matrix.T).tocsr()
        return matrix

    @classmethod
    def from_scipy(
        cls,
        matrix: sparse.sparray | np.ndarray,
        nodes: Sequence[Name] | None = None,
        directed: bool | None = None,
        *,
        features: Features | None = None,
    ) -> Self:
        """Construct from an adjacency matrix.

        Args:
            matrix: Square, dense or sparse. NaN marks an unknown pair.
            nodes: The name of each row. By default, its index.
            directed: By default, whether the matrix is asymmetric.
            features: As in the constructor.
        """
        adjacency = sparse.csr_array(matrix, dtype=np.float64, copy=True)
        vocabulary = Vocabulary.from_names(range(adjacency.shape[0]) if nodes is None else nodes)
        if adjacency.shape != (len(vocabulary), len(vocabulary)):
            raise LinkprobError(f"Expected a square matrix with a distinct name for each row; got {adjacency.shape}.")
        if (adjacency.data < 0).any():
            raise LinkprobError("An adjacency matrix cannot have negative values.")
        adjacency.data[np.isnan(adjacency.data)] = np.inf  # unlike NaN, it equals itself
        adjacency.eliminate_zeros()
        if directed is None:
            directed = (adjacency != adjacency.T).nnz > 0
        if not directed:
            adjacency = sparse.triu(adjacency.maximum(adjacency.T))
        entries = adjacency.tocoo()
        pairs = np.stack(entries.coords)
        is_observed = np.isfinite(entries.data)
        values = entries.data[is_observed]
        weights = values if (values != 1).any() else None
        network = cls.from_indices(vocabulary, pairs[:, is_observed], pairs[:, ~is_observed], directed, weights)
        if features is not None:
            network.set_features(features)
        return network

    @overload
    def to_edge_index(self, *, return_weights: Literal[False] = False) -> Tensor: ...

    @overload
    def to_edge_index(self, *, return_weights: Literal[True]) -> tuple[Tensor, Tensor]: ...

    def to_edge_index(self, *, return_weights: bool = False) -> Tensor | tuple[Tensor, Tensor]:
        """Return the edges as PyTorch Geometric stores them: sorted, with both directions of an undirected edge.

        Args:
            return_weights: Whether to return the weights too. Without weights, each edge has 1.

        Returns:
            An int64 Tensor[2, entry_count] of indices into `nodes`, and optionally a float32 Tensor[entry_count].
        """
        entries = self.to_scipy(weighted=True).sorted_indices().tocoo()
        edge_index = torch.from_numpy(np.stack(entries.coords)).long()
        return (edge_index, torch.from_numpy(entries.data).float()) if return_weights else edge_index

    @classmethod
    def from_edge_index(
        cls,
        edge_index: Tensor | np.ndarray,
        node_count: int | None = None,
        *,
        weights: Tensor | np.ndarray | None = None,
        directed: bool | None = None,
        features: Tensor | np.ndarray | sparse.sparray | None = None,
    ) -> Self:
        """Construct from PyTorch Geometric's edge list. Node i has the name i and the index i, even if it has no edge.

        Args:
            edge_index: Integer [2, entry_count]. Self-loops are dropped, and repeated entries are merged.
            node_count: `num_nodes`. By default, the row count of `features`, or the highest index plus one.
            weights: [entry_count]. Those of repeated entries are added, but the two directions of an undirected edge
                count once, with the higher weight.
            directed: By default, whether an entry lacks a reverse of the same weight.
            features: `x`, [node_count, feature_count].
        """
        edges = _validate_edge_index(edge_index)
        if node_count is None and features is not None:
            node_count = np.shape(features)[0]
        min_node_count = int(edges.max(initial=0)) + 1
        node_count = validate_integer(
            "node_count", min_node_count if node_count is None else node_count, min_node_count
        )
        entry_count = edges.shape[1]
        values = None if weights is None else validate_numeric_column("weights", convert_to_array(weights), entry_count)
        entries = np.ones(entry_count, dtype=bool) if values is None else values  # repeats of True add up to True
        adjacency = sparse.csr_array((entries, tuple(edges)), (node_count, node_count))
        return cls.from_scipy(adjacency, directed=directed, features=features)

    def _get_edge_attributes(self) -> dict[str, np.ndarray]:
        attributes = {"weight": self.weights, "time": self.times}
        return {name: values for name, values in attributes.items() if values is not None}

    def to_pandas(self) -> pd.DataFrame:
        """Return a table of the edges: source, target, and weight and time if there are any."""
        sources, targets = self.vocabulary.decode(self.edge_index.numpy())
        return pd.DataFrame({"source": sources, "target": targets, **self._get_edge_attributes()}).infer_objects()

    @classmethod
    def from_pandas(
        cls,
        table: pd.DataFrame,
        source: str = "source",
        target: str = "target",
        weight: str | None = None,
        time: str | None = None,
        **options: Any,
    ) -> Self:
        """Construct from a table with a row for each edge.

        Args:
            source: The column of the first ends.
            target: The column of the second ends.
            weight: The column of weights, by default any "weight".
            time: The column of times, by default any "time".
            **options: Other arguments of the constructor.
        """
        require_columns(table, source, target, weight, time)
        edges = list(zip(table[source].tolist(), table[target].tolist(), strict=True))
        return cls(edges, weights=table.get(weight or "weight"), times=table.get(time or "time"), **options)

    def to_networkx(self) -> nx.Graph:
        """Return a `Graph` or `DiGraph`, with the nodes in the order of the rows of `features`.

        Covariates are node attributes, and weights, times and pair covariates are edge attributes. A missing value
        gives no attribute.
        """
        graph = nx.DiGraph() if self.directed else nx.Graph()
        edges = self.edges
        graph.add_nodes_from(self.nodes)
        graph.add_edges_from(edges)
        if self.covariates is not None:
            _set_attributes(nx.set_node_attributes, graph, self.nodes, self.covariates)
        if self.pair_covariates is not None:
            pairs = list(zip(self.pair_covariates["source"], self.pair_covariates["target"], strict=True))
            table = self.pair_covariates.drop(columns=["source", "target"])
            for name in table.columns:
                nx.set_edge_attributes(graph, 0.0, str(name))
            _set_attributes(nx.set_edge_attributes, graph, pairs, table)
        for name, values in self._get_edge_attributes().items():
            nx.set_edge_attributes(graph, dict(zip(edges, values.tolist(), strict=True)), name)
        return graph

    @classmethod
    def from_networkx(cls, graph: nx.Graph, weight: str = "weight", **options: Any) -> Self:
        """Construct from any NetworkX graph, with its direction.

        Args:
            weight: The edge attribute of the weights. If any edge has it, the others get 1.
            **options: Other arguments of the constructor.
        """
        edges = list(graph.edges(data=weight))
        if any(value is not None for _, _, value in edges):
            options.setdefault("weights", [1 if value is None else value for _, _, value in edges])
        options.setdefault("directed", graph.is_directed())
        return cls([(source, target) for source, target, _ in edges], graph.nodes, **options)
