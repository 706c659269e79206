"""Features from random projections of walks, whose cost is linear in the edges."""

import torch
from torch import Tensor
from torch.nn.functional import normalize

from linkprob.core.features import Features
from linkprob.prediction.stack.features.base import FitContext, PairBatch, PairFeatureExtractor

STEP_COUNTS = (2, 6, 20)
SELF_LOOP_WEIGHT = 0.3
CHUNK_SIZE = 16_384


class SketchFeatures(PairFeatureExtractor):
    """The approximate cosine between two nodes' rows of (Â + SELF_LOOP_WEIGHT × I)^steps.

    The stationary direction, to which all walks converge, is projected out.
    """

    group = "sketch"

    step_counts: Tensor
    sketches: Tensor  # float16 [node_count, len(step_counts), sketch_size], of unit length

    def __init__(self) -> None:
        super().__init__()
        self.declare("step_counts", "sketches")

    def fit(self, context: FitContext) -> None:
        graph = context.graph
        sketch = graph.degrees.new_empty(graph.node_count, context.sketch_size).normal_(generator=context.generator)
        stationary_direction = normalize(graph.degrees.sqrt(), dim=0)[:, None]
        sketches = []
        for step in range(1, max(STEP_COUNTS) + 1):
            sketch = graph.normalized_adjacency.matmul(sketch).add_(sketch, alpha=SELF_LOOP_WEIGHT)
            sketch -= stationary_direction * (stationary_direction.T @ sketch)
            if step in STEP_COUNTS:
                sketches.append(normalize(sketch, dim=1))
        self.step_counts = torch.tensor(STEP_COUNTS, device=context.device)
        self.sketches = torch.stack(sketches, 1).half()

    def forward(self, inputs: PairBatch) -> Features:
        chunks = inputs.pairs.split(CHUNK_SIZE, 1)
        cosines = torch.cat([torch.einsum("psw,psw->ps", *self.sketches[chunk].float()) for chunk in chunks])
        names = [f"sketch.cosine_{step_count}" for step_count in self.step_counts.tolist()]
        return dict(zip(names, cosines.T, strict=True))
