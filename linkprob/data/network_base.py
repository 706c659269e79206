"""How a network is stored, and the copies that splits make of it. `network.py` adds construction and conversions."""

import copy
from collections.abc import Iterable, Sequence
from typing import Literal, Self

import numpy as np
import torch
from torch import Tensor
lazy import pandas as pd
lazy from scipy import sparse

from linkprob.data.columns import get_table_contents, require_columns, select_rows, validate_numeric_column
from linkprob.data.events import EdgeEvents
from linkprob.data.feature_matrix import FeatureRows, Features, encode_features, select_feature_rows
from linkprob.data.pairs import PairSpace, flatten_pairs
from linkprob.data.vocabulary import Name, Vocabulary
from linkprob.errors import LinkprobError, TooLargeError, format_setting
from linkprob.validation import validate_boolean

MAX_COVARIATE_COUNT = 200


def validate_covariate_count(column_count: int) -> None:
    """Models hold a dense value for each covariate and pair, which a table of words would make too large."""
    if column_count > MAX_COVARIATE_COUNT:
        raise TooLargeError(
            f"{format_setting('data.covariates')} has {column_count:,} columns, which exceeds the limit of "
            f"{MAX_COVARIATE_COUNT}. Pass a wide table as {format_setting('data.features')} instead."
        )


class NetworkBase:
    """The base class of `Network`, which documents the attributes."""

    @classmethod
    def from_indices(
        cls,
        vocabulary: Vocabulary,
        edges: np.ndarray,
        unknown: np.ndarray | None = None,
        directed: bool = False,
        weights: Iterable[float] | None = None,
        times: Iterable[object] | None = None,
        bipartite: bool | np.ndarray = False,
    ) -> Self:
        """Construct from node indices [2, pair_count]. `bipartite` may be a mask of the second kind of node."""
        network = cls.__new__(cls)
        unknown = edges[:, :0] if unknown is None else unknown
        network._initialize(vocabulary, edges, unknown, directed, weights, times, bipartite)
        return network

    def _initialize(
        self,
        vocabulary: Vocabulary,
        edges: np.ndarray,
        unknown: np.ndarray,
        directed: bool,
        weights: Iterable[float] | None,
        times: Iterable[object] | None,
        bipartite: bool | np.ndarray,
    ) -> None:
        self.vocabulary = vocabulary
        self.directed = validate_boolean("directed", directed)
        self.side: Tensor | None = None
        if isinstance(bipartite, np.ndarray):
            self.side = torch.from_numpy(bipartite)
        elif bipartite:
            self.side = self._infer_sides(np.hstack([edges, unknown]))
        self.covariates: pd.DataFrame | None = None
        self.pair_covariates: pd.DataFrame | None = None
        self.features: sparse.csr_array | None = None
        self.prediction_target: Literal["missing", "future"] | None = None
        self.notes: list[str] = []
        self.unknown_ids = self._encode_pairs(unknown[:, unknown[0] != unknown[1]]).unique()
        row_count = edges.shape[1]
        self._set_edges(
            edges,
            validate_numeric_column("weights", weights, row_count),
            validate_numeric_column("times", times, row_count),
        )

    def _infer_sides(self, pairs: np.ndarray) -> Tensor:
        if self.directed:
            raise LinkprobError(f"A bipartite network has no direction. Set {format_setting('data.directed', False)}.")
        sources, targets = pairs
        is_target = np.zeros(len(self.vocabulary), dtype=bool)
        is_target[targets] = True
        nodes_on_both_sides = sources[is_target[sources]]
        if len(nodes_on_both_sides):
            raise LinkprobError(
                f"{self.vocabulary.names[nodes_on_both_sides[0]]!r} is both a source and a target, but the two kinds "
                "of node in a bipartite network need distinct names."
            )
        return torch.from_numpy(is_target)

    def _encode_pairs(self, pairs: np.ndarray) -> Tensor:
        return self.space.encode(torch.from_numpy(pairs.astype(np.int64)))

    def _select_valid_edges(self, edges: np.ndarray, edge_ids: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
        """Return a mask of the rows that are edges, and note why the others are not."""
        masks = {"self-loops": edges[0] == edges[1]}
        if weights is not None:
            masks["edges of weight 0"] = weights == 0
        masks["edges also listed as unknown"] = np.isin(edge_ids, self.unknown_ids.numpy())
        is_valid = np.ones(len(edge_ids), dtype=bool)
        for description, mask in masks.items():
            if dropped_count := np.count_nonzero(mask & is_valid):
                self.notes.append(f"dropped {dropped_count:,} {description}")
            is_valid &= ~mask
        return is_valid

    def _set_edges(self, edges: np.ndarray, weights: np.ndarray | None, times: np.ndarray | None) -> None:
        if weights is not None and (weights < 0).any():
            raise LinkprobError("An edge has a negative weight. Drop such edges, or leave the weights out.")
        edge_ids = self._encode_pairs(edges).numpy()
        is_valid = self._select_valid_edges(edges, edge_ids, weights)
        distinct_ids, inverse = np.unique(edge_ids[is_valid], return_inverse=True)
        if repeat_count := len(inverse) - len(distinct_ids):
            self.notes.append(f"merged {repeat_count:,} repeated{'' if self.directed else ' or reversed'} edges")
        self.edge_ids = torch.from_numpy(distinct_ids)
        self.weights = None if weights is None else np.bincount(inverse, weights[is_valid])
        self.times: np.ndarray | None = None
        self.events: EdgeEvents | None = None
        if times is not None:
            events = EdgeEvents(inverse, times[is_valid], select_rows(weights, is_valid))
            self.events = events.select(np.argsort(events.times, kind="stable"))
            self.times = np.full(len(distinct_ids), np.inf)
            np.minimum.at(self.times, inverse, events.times)

    def set_covariates(
        self, covariates: pd.DataFrame | None = None, pair_covariates: pd.DataFrame | None = None
    ) -> None:
        """Validate and attach the constructor's arguments of these names."""
        if covariates is not None:
            validate_covariate_count(covariates.shape[1])
            if covariates.index.has_duplicates:
                repeated_name = covariates.index[covariates.index.duplicated()][0]
                raise LinkprobError(f"The covariates list node {repeated_name!r} twice.")
            rows = Vocabulary(covariates.index.tolist()).lookup(self.vocabulary.names)
            if (rows < 0).any():
                raise LinkprobError(f"The covariates have no row for node {self.nodes[rows.argmin()]!r}.")
            self.covariates = covariates.iloc[rows]
        if pair_covariates is not None:
            require_columns(pair_covariates, "source", "target")
            self.vocabulary.encode(flatten_pairs(pair_covariates))  # refuses unknown names
            self.pair_covariates = pair_covariates

    def set_features(self, features: Features) -> None:
        """Encode and attach the constructor's argument of this name. A row of a new name adds a node."""
        self.set_feature_rows(encode_features(features, self.vocabulary))

    def set_feature_rows(self, rows: FeatureRows) -> None:
        """Attach encoded features. Nodes without a row get zeros."""
        names = self.vocabulary.names if rows.names is None else rows.names
        if rows.matrix.shape[0] != len(names):
            raise LinkprobError(
                f"features must have one row for each of the {len(names):,} nodes; got {rows.matrix.shape[0]:,}."
            )
        notes = list(rows.notes)
        node_indices = self.vocabulary.lookup(names)
        if new_names := [names[row] for row in np.flatnonzero(node_indices < 0)]:
            # In a bipartite network, a table of one kind of node adds nodes of that kind.
            is_second_kind = self.side is not None and self.side.numpy()[node_indices[node_indices >= 0]].all()
            vars(self).update(vars(self.add_nodes(new_names, np.full(len(new_names), is_second_kind))))
            kind = f", as {'targets' if is_second_kind else 'sources'}" if self.bipartite else ""
            notes.append(f"added {len(new_names):,} nodes that have no edge{kind}")
        row_indices = Vocabulary(names).lookup(self.vocabulary.names)
        if missing_count := np.count_nonzero(row_indices < 0):
            notes.append(f"{missing_count:,} nodes have no row, such as {self.nodes[row_indices.argmin()]!r}")
        self.features = select_feature_rows(rows.matrix, row_indices)
        self.notes = [*self.notes, *(f"features: {note}" for note in notes)]

    @property
    def space(self) -> PairSpace:
        return PairSpace(len(self.vocabulary), self.directed, self.side)

    @property
    def bipartite(self) -> bool:
        return self.side is not None

    @property
    def nodes(self) -> list[Name]:
        return list(self.vocabulary.names)

    @property
    def edges(self) -> list[tuple[Name, Name]]:
        return self.decode_pairs(self.edge_index)

    @property
    def unknown(self) -> list[tuple[Name, Name]]:
        return self.decode_pairs(self.space.decode(self.unknown_ids))

    @property
    def edge_index(self) -> Tensor:
        """Tensor[2, edge_count] of node indices. An undirected edge occurs once."""
        return self.space.decode(self.edge_ids)

    @property
    def edge_count(self) -> int:
        return len(self.edge_ids)

    @property
    def non_link_count(self) -> int:
        return self.space.pair_count - self.edge_count - len(self.unknown_ids)

    @property
    def density(self) -> float:
        """The fraction of the observed pairs that are linked."""
        return self.edge_count / max(self.edge_count + self.non_link_count, 1)

    def get_contents(self) -> list[object]:
        """Return everything that a fit can depend on."""
        tables = map(get_table_contents, (self.covariates, self.pair_covariates))
        arrays: list[object] = [self.edge_ids, self.unknown_ids, self.side, self.weights, self.events]
        if self.features is not None:
            arrays += [self.features.shape, self.features.indptr, self.features.indices, self.features.data]
        return [self.vocabulary.names, self.directed, self.prediction_target, *arrays, *tables]

    def decode_pairs(self, pairs: Tensor) -> list[tuple[Name, Name]]:
        """Return the names of a Tensor[2, pair_count] of node indices."""
        sources, targets = self.vocabulary.decode(pairs.cpu().numpy()).tolist()
        return list(zip(sources, targets, strict=True))

    def get_excluded_ids(self) -> Tensor:
        """Return the sorted ids of the edges and the unknown pairs, which a sample of non-links excludes."""
        return torch.cat([self.edge_ids, self.unknown_ids]).sort().values

    def degrees(self) -> Tensor:
        """Return Tensor[node_count] with the number of edges at each node, in either direction."""
        return self.edge_index.flatten().bincount(minlength=len(self.vocabulary))

    def drop_edges(self, edge_rows: np.ndarray, unknown: Tensor | None = None) -> Self:
        """Return a copy without the edges at `edge_rows`, and with the Tensor[2, pair_count] `unknown` unknown too."""
        is_retained = np.ones(self.edge_count, dtype=bool)
        is_retained[edge_rows] = False
        network = copy.copy(self)
        network.edge_ids = self.edge_ids[torch.from_numpy(is_retained)]
        network.weights = select_rows(self.weights, is_retained)
        network.times = select_rows(self.times, is_retained)
        network.events = None if self.events is None else self.events.select_edges(is_retained)
        if unknown is not None:
            network.unknown_ids = torch.cat([self.unknown_ids, self.space.encode(unknown)]).unique()
        return network

    def select_before(self, time: float) -> Self:
        """Return a copy with only the events before `time`, the edges that have one, and those events' weights."""
        if self.events is None or self.times is None:
            raise LinkprobError("select_before needs a network with times.")
        network = copy.copy(self)
        network.events = events = self.events.select(self.events.times < time)
        if events.weights is not None:
            network.weights = np.bincount(events.edge_rows, events.weights, self.edge_count)
        return network.drop_edges(np.flatnonzero(self.times >= time))

    def add_nodes(self, names: Sequence[Name], is_second_kind: np.ndarray) -> Self:
        """Return a copy with further nodes, which have no edge and follow the others.

        Args:
            names: Distinct names that are not among `nodes`.
            is_second_kind: Boolean [len(names)], the side of each in a bipartite network.
        """
        network = copy.copy(self)
        network.vocabulary = Vocabulary.from_names([*self.vocabulary.names, *names])
        if self.side is not None:
            network.side = torch.cat([self.side, torch.from_numpy(is_second_kind)])
        # The ids change with the node count, but their order does not.
        network.edge_ids = network.space.encode(self.edge_index)
        network.unknown_ids = network.space.encode(self.space.decode(self.unknown_ids))
        network.set_covariates(self.covariates)
        if self.features is not None:
            rows = self.vocabulary.lookup(network.vocabulary.names)
            network.features = select_feature_rows(self.features, rows)
        return network

    def format_summary(self) -> str:
        """Return a line such as "77 nodes, 254 edges, undirected"."""
        parts = [f"{len(self.vocabulary):,} nodes", f"{self.edge_count:,} edges"]
        if len(self.unknown_ids):
            parts.append(f"{len(self.unknown_ids):,} unknown pairs")
        if self.features is not None:
            parts.append(f"{self.features.shape[1]:,} features")
        if self.bipartite:
            parts.append("bipartite")
        else:
            parts.append("directed" if self.directed else "undirected")
        return ", ".join(parts)

    def __repr__(self) -> str:
        return f"Network({self.format_summary()})"
