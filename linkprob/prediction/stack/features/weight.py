"""Features from values on the edges: their weights, or the recency of their contacts."""

from collections.abc import Mapping
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from linkprob.core.features import Features
from linkprob.ops.module import StateModule
from linkprob.ops.segments import scatter_sum, search_sorted_keys
from linkprob.prediction.stack.features.base import ENDS, FitContext, PairBatch, PairFeatureExtractor
from linkprob.prediction.stack.features.spectral import LowRankMatrix
from linkprob.prediction.stack.shared_columns import sum_shared_columns
from linkprob.serialization.json_tensor import decode_json, encode_json

RANK = 16
EPSILON = 1e-3


class WeightedPaths(StateModule):
    """Strengths, two-step paths and a low-rank approximation, under several named weightings of the edges."""

    encoded_names: Tensor
    entry_weights: Tensor  # [entry_count, name_count], in the order of the graph's adjacency matrix
    strengths: Tensor  # [node_count, name_count]
    factors: Tensor  # [name_count, node_count, RANK]
    signs: Tensor  # [name_count, RANK]

    def __init__(self) -> None:
        super().__init__()
        self.declare("encoded_names", "entry_weights", "strengths", "factors", "signs")

    def fit(self, context: FitContext, weightings: Mapping[str, np.ndarray]) -> None:
        """Take arrays [edge_count] in the order of the network's edges. Each is scaled to a mean of 1."""
        adjacency = context.graph.adjacency
        edges = context.network.edge_index.to(context.device)
        weights = torch.as_tensor(np.column_stack(list(weightings.values())), device=context.device).float()
        weights = weights / weights.mean(0).clamp(min=torch.finfo().tiny)
        entries, _ = search_sorted_keys(adjacency.keys, adjacency.compute_keys(*torch.cat([edges, edges.flip(0)], 1)))
        self.clear_cache()
        self.encoded_names = encode_json(list(weightings), context.device)
        self.entry_weights = scatter_sum(entries.long(), weights.repeat(2, 1), len(adjacency.columns))
        self.strengths = scatter_sum(adjacency.get_entry_rows(), self.entry_weights, adjacency.row_count)
        matrices = [adjacency.with_values(values.contiguous()) for values in self.entry_weights.T]
        approximations = [LowRankMatrix().fit(matrix, RANK, context.generator) for matrix in matrices]
        self.factors = torch.stack([approximation.factors for approximation in approximations])
        self.signs = torch.stack([approximation.signs for approximation in approximations])

    @cached_property
    def _approximations(self) -> list[LowRankMatrix]:
        return list(map(LowRankMatrix.from_tensors, self.factors, self.signs, strict=True))

    def forward(self, inputs: PairBatch, group: str) -> Features:
        graph = inputs.graph

        def weigh_paths(left_entries: Tensor, right_entries: Tensor) -> Tensor:
            neighbors = graph.adjacency.columns[left_entries]
            left = self.entry_weights[left_entries]
            right = self.entry_weights[right_entries]
            products = left * right / (self.strengths[neighbors] + EPSILON)
            return torch.stack([products, (left + right) / graph.degrees[neighbors, None]], 1)

        log_products, log_sums = (
            (sum_shared_columns(graph.adjacency, inputs.pairs, weigh_paths) + EPSILON).log().unbind(1)
        )
        log_strengths = (self.strengths[inputs.pairs] + EPSILON).log()
        features = {}
        for index, name in enumerate(decode_json(self.encoded_names)):
            entries, cosines = self._approximations[index](inputs.pairs)
            features[f"{group}.{name}_log_path_product"] = log_products[:, index]
            features[f"{group}.{name}_log_path_sum"] = log_sums[:, index]
            features[f"{group}.{name}_spectral_entry"] = entries[-1]
            features[f"{group}.{name}_spectral_cosine"] = cosines[-1]
            for end, values in zip(ENDS, log_strengths, strict=True):
                features[f"{group}.{name}_{end}_log_strength"] = values[:, index]
        return features


class WeightFeatures(PairFeatureExtractor):
    """`WeightedPaths` under the weights and under their logarithms. Their unit has no effect."""

    group = "weight"

    def __init__(self) -> None:
        super().__init__()
        self.paths = WeightedPaths()

    @classmethod
    def is_applicable(cls, context: FitContext) -> bool:
        return context.network.weights is not None

    def fit(self, context: FitContext) -> None:
        weights = context.network.weights
        assert weights is not None
        relative_weights = weights / np.median(weights) if len(weights) else weights
        self.paths.fit(context, {"linear": relative_weights, "log": np.log1p(relative_weights)})

    def forward(self, inputs: PairBatch) -> Features:
        return self.paths(inputs, self.group)
