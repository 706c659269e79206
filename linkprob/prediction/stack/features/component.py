"""Features from connected components."""

import torch
from torch import Tensor
lazy from scipy.sparse.csgraph import connected_components

from linkprob.core.features import Features
from linkprob.prediction.stack.features.base import FitContext, PairBatch, PairFeatureExtractor


def compute_component_labels(context: FitContext) -> Tensor:
    """Return Tensor[node_count] with the index of each node's weakly connected component."""
    _, labels = connected_components(context.network.to_scipy(), directed=False)
    return torch.as_tensor(labels, dtype=torch.int64, device=context.device)


class ComponentFeatures(PairFeatureExtractor):
    """Whether a path joins the two nodes."""

    group = "component"

    labels: Tensor  # [node_count]

    def __init__(self) -> None:
        super().__init__()
        self.declare("labels")

    def fit(self, context: FitContext) -> None:
        self.labels = compute_component_labels(context)

    def forward(self, inputs: PairBatch) -> Features:
        source_labels, target_labels = self.labels[inputs.pairs]
        return {"component.is_same": source_labels == target_labels}
