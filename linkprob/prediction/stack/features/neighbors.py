"""Features from common neighbors."""

import torch

from linkprob.core.features import Features
from linkprob.prediction.neighbors import sum_common_neighbors
from linkprob.prediction.stack.features.base import PairBatch, PairFeatureExtractor

LOG_EPSILON = 1e-3


class NeighborFeatures(PairFeatureExtractor):
    """Sums over the common neighbors, weighted by functions of their degrees, and their fraction of all neighbors."""

    group = "neighbors"

    def forward(self, inputs: PairBatch) -> Features:
        graph = inputs.graph
        degrees = graph.degrees.clamp(min=2)
        weights = {
            "resource_allocation": 1 / degrees,
            "adamic_adar": 1 / degrees.log(),
            "inverse_square_degree": 1 / degrees**2,
            "count": torch.ones_like(degrees),
        }
        weight_matrix = torch.stack(list(weights.values()), 1)
        sum_matrix = sum_common_neighbors(graph.adjacency, graph.adjacency, inputs.pairs, weight_matrix)
        sums = dict(zip(weights, sum_matrix.T.contiguous(), strict=True))
        counts = sums["count"]
        source_degrees, target_degrees = graph.degrees[inputs.pairs]
        return {
            **{f"neighbors.sqrt_{name}": values.sqrt() for name, values in sums.items()},
            **{f"neighbors.log_{name}": (values + LOG_EPSILON).log() for name, values in sums.items()},
            "neighbors.jaccard": counts / (source_degrees + target_degrees - counts).clamp(min=1),
            "neighbors.source_overlap": counts / source_degrees.clamp(min=1),
            "neighbors.target_overlap": counts / target_degrees.clamp(min=1),
        }
