"""Features of directed networks."""

from itertools import product

import torch

from linkprob.core.features import Features
from linkprob.ops.csr import CSRMatrix
from linkprob.prediction.neighbors import sum_common_neighbors
from linkprob.prediction.stack.features.base import FitContext, PairBatch, PairFeatureExtractor


class DirectionFeatures(PairFeatureExtractor):
    """Whether the reverse edge exists, and common neighbors by direction.

    "log_out_in" is log(1 + the nodes that are both an out-neighbor of the source and an in-neighbor of the target).
    """

    group = "direction"

    def __init__(self) -> None:
        super().__init__()
        self.outgoing = CSRMatrix()
        self.incoming = CSRMatrix()

    @classmethod
    def is_applicable(cls, context: FitContext) -> bool:
        return context.network.directed

    def fit(self, context: FitContext) -> None:
        matrix = context.network.to_scipy()
        self.outgoing = CSRMatrix.from_scipy(matrix, context.device)
        self.incoming = CSRMatrix.from_scipy(matrix.T.tocsr(), context.device)

    def forward(self, inputs: PairBatch) -> Features:
        ones = torch.ones_like(inputs.graph.degrees)
        matrices = {"out": self.outgoing, "in": self.incoming}
        features = {}
        for source_side, target_side in product(matrices, repeat=2):
            counts = sum_common_neighbors(matrices[source_side], matrices[target_side], inputs.pairs, ones)
            features[f"direction.log_{source_side}_{target_side}"] = counts.log1p()
        features["direction.is_reciprocal"] = self.incoming.get_values(*inputs.pairs)
        return features
