"""Features from exact walks: the entries of the powers of Â = D^-½ A D^-½."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor
lazy from scipy import sparse

from linkprob.core.features import Features
from linkprob.data.network import Network
from linkprob.ops.device import CPU_CHUNK_SIZE
from linkprob.ops.segments import partition_by_cost
from linkprob.prediction.neighbors import count_two_step_walks
from linkprob.prediction.stack.features.base import ENDS, FitContext, PairBatch, PairFeatureExtractor
from linkprob.prediction.stack.graph import Graph
from linkprob.prediction.walks import build_one_hot_columns, compute_symmetric_values

SHORT_WALK_LENGTH = 8  # up to here, each length is a feature
LONG_WALK_LENGTH = 24
LENGTHS_PER_BAND = 4  # longer walks are summed in bands
MAX_LENGTH_CHOICES = (0, *range(SHORT_WALK_LENGTH, LONG_WALK_LENGTH + 1, LENGTHS_PER_BAND))
MAX_SHORT_WALK_COST = 8_000_000_000  # node_count × edge_count
MAX_LONG_WALK_COST = 100_000_000
MAX_SPARSE_MEAN_DEGREE = 5
EPSILON = 1e-7


def select_max_length(network: Network) -> int:
    """Return the length of the exact walks, or 0 if they cost too much. Detours are long in a sparse network."""
    node_count = len(network.vocabulary)
    cost = node_count * network.edge_count
    is_sparse = 2 * network.edge_count < MAX_SPARSE_MEAN_DEGREE * node_count
    if is_sparse and cost <= MAX_LONG_WALK_COST:
        return LONG_WALK_LENGTH
    return SHORT_WALK_LENGTH if cost <= MAX_SHORT_WALK_COST else 0


def _iterate_powers(graph: Graph, sources: Tensor, max_length: int) -> Iterator[Tensor]:
    """Yield the sources' columns Tensor[node_count, source_count] of Â, Â², ..., Â^max_length."""
    columns = build_one_hot_columns(sources, graph.node_count)
    for _ in range(max_length):
        columns = graph.normalized_adjacency.matmul(columns)
        yield columns


def _compute_returns(context: FitContext) -> Tensor:
    """Return Tensor[3, node_count] with the diagonals of Â², Â³ and Â⁴, from sparse blocks of the rows of Â²."""
    adjacency = context.graph.normalized_adjacency
    arrays = tuple(tensor.cpu().numpy() for tensor in (adjacency.values, adjacency.columns, adjacency.offsets))
    matrix = sparse.csr_array(arrays, shape=(adjacency.row_count, adjacency.row_count))
    entry_bounds = count_two_step_walks(adjacency).clamp(max=adjacency.row_count)
    blocks = []
    for start, stop in partition_by_cost(entry_bounds + 1, CPU_CHUNK_SIZE):
        one_step = matrix[start:stop]
        two_steps = one_step @ matrix
        products = [one_step.power(2), one_step * two_steps, two_steps.power(2)]
        blocks.append([product.sum(1) for product in products])
    return torch.as_tensor(np.hstack(blocks), device=context.device)


class WalkFeatures(PairFeatureExtractor):
    """The weight of the walks of each length between two nodes, and of those that return to each."""

    group = "walk"

    max_length: Tensor
    return_2: Tensor  # [node_count]: the diagonal of Â²
    return_3: Tensor
    return_4: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.declare("max_length", "return_2", "return_3", "return_4")

    @classmethod
    def is_applicable(cls, context: FitContext) -> bool:
        return context.walk_steps > 0

    def fit(self, context: FitContext) -> None:
        self.max_length = torch.tensor(context.walk_steps, device=context.device)
        self.return_2, self.return_3, self.return_4 = (diagonal.clone() for diagonal in _compute_returns(context))

    def _compute_walks(self, inputs: PairBatch, max_length: int) -> dict[int, Tensor]:
        """Return the pairs' entries of Â^length by length, from 2."""

        def compute_block(sources: Tensor, targets: Tensor, source_indices: Tensor) -> Tensor:
            powers = _iterate_powers(inputs.graph, sources, max_length)
            next(powers)  # length 1 is the pair's own edge
            return torch.stack([columns[targets, source_indices] for columns in powers], 1)

        walks = compute_symmetric_values(inputs.pairs, inputs.graph.node_count, compute_block)
        return dict(enumerate(walks.T.contiguous(), 2))

    def forward(self, inputs: PairBatch) -> Features:
        max_length = int(self.max_length)
        walks = self._compute_walks(inputs, max_length)
        diagonals = {2: self.return_2, 3: self.return_3, 4: self.return_4}
        returns = {length: diagonal[inputs.pairs] + EPSILON for length, diagonal in diagonals.items()}

        features = {}
        for length in range(2, SHORT_WALK_LENGTH + 1):
            features[f"walk.log_length_{length}"] = (walks[length] + EPSILON).log()
        for first_length in range(SHORT_WALK_LENGTH + 1, max_length, LENGTHS_PER_BAND):
            lengths = range(first_length, first_length + LENGTHS_PER_BAND)
            band_sums = torch.stack([walks[length] for length in lengths], 1).sum(1)
            features[f"walk.log_lengths_{first_length}_to_{lengths[-1]}"] = (band_sums + EPSILON).log()
        for length in (2, 3, 4):
            features[f"walk.sqrt_length_{length}"] = walks[length].sqrt()
        for length in (1, 2):  # the dot product of two rows of Â^length is an entry of its square
            features[f"walk.cosine_{length}"] = walks[2 * length] / returns[2 * length].prod(0).sqrt()
        # This is log(distance − 1) for a pair that is no edge, up to log(max_length).
        is_unreached = torch.stack(list(walks.values())).cumsum(0) == 0
        features["walk.log_distance"] = is_unreached.sum(0).float().log1p()
        for end_index, end in enumerate(ENDS):
            for length, values in returns.items():
                features[f"walk.{end}_sqrt_return_{length}"] = values[end_index].sqrt()
        return features
