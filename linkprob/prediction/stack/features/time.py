"""Features from the times of the contacts.

A contact's age is the fraction of the contacts that are later. It has no unit, and means the same in every window.
"""

import numpy as np
import torch
from torch import Tensor

from linkprob.core.features import Features
from linkprob.ops.pair_products import compute_pair_products
from linkprob.ops.segments import lookup_values
from linkprob.prediction.stack.features.base import FitContext, PairBatch
from linkprob.prediction.stack.features.node_statistics import NodeStatisticsExtractor
from linkprob.prediction.stack.features.weight import WeightedPaths

HALF_LIVES = {"short": 0.01, "medium": 0.08, "long": 0.5}  # as ages
PERIOD_COUNT = 48
MIN_AGE = 1e-4  # under a logarithm
MIN_COUNT = 0.01  # likewise
HISTORY_NAMES = [*(f"log_{name}_count" for name in HALF_LIVES), "recency", "novelty"]


def compute_ages(times: np.ndarray) -> np.ndarray:
    """Return the fraction of `times` that is later than each."""
    return 1 - np.searchsorted(np.sort(times), times, side="right") / max(len(times), 1)


def _compute_recencies(indices: np.ndarray, ages: np.ndarray, size: int) -> np.ndarray:
    """Return −log of the lowest age at each index, or 0 for an index that does not occur."""
    recencies = np.zeros(size)
    np.maximum.at(recencies, indices, -np.log(ages + MIN_AGE))
    return recencies


def _compute_profiles(nodes: np.ndarray, ages: np.ndarray, node_count: int) -> np.ndarray:
    """Return [node_count, PERIOD_COUNT] with the square root of each period's fraction of a node's contacts."""
    periods = (ages * PERIOD_COUNT).astype(int)
    counts = np.bincount(nodes * PERIOD_COUNT + periods, minlength=node_count * PERIOD_COUNT).reshape(node_count, -1)
    return np.sqrt(counts / counts.sum(1, keepdims=True).clip(min=1))


class TimeFeatures(NodeStatisticsExtractor):
    """Each end's recent activity, paths weighted by recency, and the earlier contacts of the pair and of its reverse.

    "recency" is −log of the age of the last contact, and "novelty" that of the newest edge's first contact.
    """

    group = "time"

    profiles: Tensor  # [node_count, PERIOD_COUNT]
    edge_keys: Tensor  # [edge_count], sorted
    histories: Tensor  # [edge_count, len(HISTORY_NAMES)]
    is_directed: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.paths = WeightedPaths()
        self.declare("profiles", "edge_keys", "histories", "is_directed")

    @classmethod
    def is_applicable(cls, context: FitContext) -> bool:
        return context.network.events is not None

    def fit(self, context: FitContext) -> None:
        network = context.network
        events = network.events
        assert events is not None
        assert network.times is not None
        node_count = context.graph.node_count
        edges = network.edge_index.numpy()
        ages = compute_ages(events.times)
        edge_ages = compute_ages(network.times)
        counts = {
            name: np.bincount(events.edge_rows, 0.5 ** (ages / half_life), network.edge_count)
            for name, half_life in HALF_LIVES.items()
        }

        def convert(values: np.ndarray) -> Tensor:
            return torch.as_tensor(values, device=context.device).float()

        weightings = {name: np.log1p(values) for name, values in counts.items()}
        self.paths.fit(context, weightings | {"new": 0.5 ** (edge_ages / HALF_LIVES["medium"])})

        event_nodes = edges[:, events.edge_rows]
        self.profiles = convert(_compute_profiles(event_nodes.ravel(), np.tile(ages, 2), node_count))
        statistics = {
            "recency": _compute_recencies(event_nodes.ravel(), np.tile(ages, 2), node_count),
            "novelty": _compute_recencies(edges.ravel(), np.tile(edge_ages, 2), node_count),
        }
        max_ages = np.zeros(node_count)
        np.maximum.at(max_ages, edges.ravel(), np.tile(edge_ages, 2))
        statistics["log_age"] = np.log(max_ages + MIN_AGE)
        if network.directed:
            for direction, nodes, edge_nodes in zip(("out", "in"), event_nodes, edges, strict=True):
                statistics[f"{direction}_recency"] = _compute_recencies(nodes, ages, node_count)
                new_counts = np.bincount(edge_nodes, 0.5 ** (edge_ages / HALF_LIVES["medium"]), node_count)
                statistics[f"log_new_{direction}_degree"] = np.log1p(new_counts / MIN_COUNT)
        self.set_statistics({name: convert(values) for name, values in statistics.items()})

        histories = [
            *(np.log1p(values / MIN_COUNT) for values in counts.values()),
            _compute_recencies(events.edge_rows, ages, network.edge_count),
            -np.log(edge_ages + MIN_AGE),
        ]
        self.edge_keys, order = self._compute_keys(network.edge_index.to(context.device)).sort()
        self.histories = convert(np.column_stack(histories))[order]
        self.is_directed = torch.tensor(network.directed, device=context.device)

    def _compute_keys(self, pairs: Tensor) -> Tensor:
        return pairs[0] * len(self.profiles) + pairs[1]

    def forward(self, inputs: PairBatch) -> Features:
        features = self.lookup_statistics(inputs.pairs) | self.paths(inputs, self.group)
        features["time.activity_overlap"] = compute_pair_products(self.profiles, self.profiles, inputs.pairs)
        pairs_by_direction = {"own": inputs.canonical_pairs}
        if self.is_directed:
            pairs_by_direction["reverse"] = inputs.canonical_pairs.flip(0)
        for direction, pairs in pairs_by_direction.items():
            histories = lookup_values(self.edge_keys, self.histories, self._compute_keys(pairs))
            names = [f"time.{direction}_{name}" for name in HISTORY_NAMES]
            features |= dict(zip(names, histories.T, strict=True))
        return features
