"""Co-occurrence matrices, and the models that sum their rows."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import torch
from torch import Tensor
lazy from scipy import sparse

from linkprob.completion.base import Completer
from linkprob.completion.pruned_topk import find_filtered_topk
from linkprob.completion.queries import Queries
from linkprob.completion.tensor_base import SPARSE_ENTRY_COST, concatenate_topk
from linkprob.data.linkset import LinkSet
from linkprob.ops.csr import CSRMatrix
from linkprob.ops.device import get_chunk_size
from linkprob.ops.segments import partition_by_cost
from linkprob.ops.topk import TopK
from linkprob.training.progress import ProgressCallback

BLOCK_PAIR_COUNT = 1_000_000
MAX_DENSE_CHUNK_FRACTION = 1 / 8  # up to this many scores, pruning costs more than it saves


def compute_cooccurrence(links: LinkSet, link_weights: np.ndarray | None = None) -> sparse.csr_array:
    """Sum `link_weights`, by default 1, over the links that contain both of two entities.

    Returns:
        A symmetric float32 matrix [entity_count, entity_count] with sorted rows and an empty diagonal.
    """
    links.validate_pair_count()
    incidence = links.to_scipy()
    links_by_entity = incidence.T.tocsr()
    if link_weights is not None:
        links_by_entity.data = link_weights.astype(np.float32)[links_by_entity.indices]

    def compute_block(row_range: tuple[int, int]) -> sparse.csr_array:
        start, stop = row_range
        block = (links_by_entity[start:stop] @ incidence).tocsc().tocsr()  # the fastest way to sort each row
        rows = np.flatnonzero(np.diff(block.indptr))
        block[rows, rows + start] = 0
        block.eliminate_zeros()
        return block

    pair_counts = torch.from_numpy(links.sum_link_sizes()).long()
    row_ranges = partition_by_cost(pair_counts, BLOCK_PAIR_COUNT + 4 * len(pair_counts))
    with ThreadPoolExecutor(torch.get_num_threads()) as executor:
        return sparse.vstack(list(executor.map(compute_block, row_ranges)), format="csr")


class RowSumCompleter(Completer):
    """score(a) = Σ over b in q of weight(b, q) × pairs[b, a], for a symmetric matrix without negative entries."""

    reads_context = False

    def __init__(self, seed: int = 0, device: str | torch.device = "auto") -> None:
        super().__init__(seed, device)
        self.pairs = CSRMatrix()

    def compute_member_weights(self, queries: Queries) -> Tensor:
        """Return weight(b, q) as Tensor[member_count]."""
        return torch.ones_like(queries.members, dtype=torch.float32)

    def _estimate_costs(self, queries: Queries) -> Tensor:
        entry_counts = queries.compute_sum(self.pairs.get_row_sizes(queries.members)) + queries.sizes.square()
        return self.entity_count + SPARSE_ENTRY_COST * entry_counts

    def forward(self, queries: Queries) -> Tensor:
        scores = self._create_zero_scores(queries)
        return self.pairs.add_rows(scores, queries.query_index, queries.members, self.compute_member_weights(queries))

    def _find_topk(self, queries: Queries, k: int) -> TopK:
        chunk_size = get_chunk_size(self.device)
        is_small = queries.query_count * self.entity_count <= MAX_DENSE_CHUNK_FRACTION * chunk_size
        overrides_forward = type(self).forward is not RowSumCompleter.forward
        if is_small or overrides_forward:
            return self._find_dense_topk(queries, k)
        chunks = queries.split(partition_by_cost(SPARSE_ENTRY_COST * (queries.sizes + k), 4 * chunk_size))
        return concatenate_topk(
            find_filtered_topk(self.pairs, chunk, self.compute_member_weights(chunk), k) for chunk in chunks
        )


class Counting(RowSumCompleter, registry_name="counting"):
    """score(a) = Σ over b in q of the number of links that contain a and b (Goldenberg et al. 2003, equation 2)."""

    def _fit(self, links: LinkSet, progress: ProgressCallback) -> None:
        self.pairs = CSRMatrix.from_scipy(compute_cooccurrence(links), self.device)
