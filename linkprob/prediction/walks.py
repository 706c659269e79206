"""Walks on a graph: exact ones, propagated from a block of sources at a time, and random ones."""

from collections.abc import Callable

import torch
from torch import Tensor

from linkprob.ops.csr import CSRMatrix
from linkprob.ops.device import get_chunk_size

MIN_BLOCK_SIZE = 64
MATRICES_PER_BLOCK = 4  # the dense [node_count, block_size] matrices that are in use at once

# Maps (sources, targets, source_indices) to the values [len(targets), ...] from sources[source_indices] to targets.
type BlockFunction = Callable[[Tensor, Tensor, Tensor], Tensor]


def normalize_adjacency(adjacency: CSRMatrix) -> CSRMatrix:
    """Return D^-½ A D^-½ for the symmetric 0/1 matrix A with the degrees D."""
    scales = adjacency.offsets.diff().float().rsqrt()
    return adjacency.with_values(scales[adjacency.get_entry_rows()] * scales[adjacency.columns])


def get_block_size(node_count: int, device: torch.device) -> int:
    """Return the number of sources to propagate from at once, a multiple of MIN_BLOCK_SIZE."""
    max_block_size = get_chunk_size(device) // MATRICES_PER_BLOCK // node_count
    return max(max_block_size // MIN_BLOCK_SIZE, 1) * MIN_BLOCK_SIZE


def build_one_hot_columns(sources: Tensor, node_count: int) -> Tensor:
    """Return float32 Tensor[node_count, source_count] with a 1 in each source's row."""
    return sources.new_zeros(node_count, len(sources), dtype=torch.float32).scatter_(0, sources[None], 1.0)


def compute_symmetric_values(pairs: Tensor, node_count: int, compute_block: BlockFunction) -> Tensor:
    """Return Tensor[pair_count, ...] of a symmetric quantity, for a non-empty Tensor[2, pair_count].

    The cost grows with the distinct sources, so each pair's source is the end that occurs in more of the pairs.
    """
    occurrence_counts = pairs.flatten().bincount(minlength=node_count)[pairs]
    sources, targets = torch.where(occurrence_counts[0] < occurrence_counts[1], pairs.flip(0), pairs)
    sources, order = sources.sort(stable=True)
    distinct_sources, source_indices, pair_counts = sources.unique_consecutive(return_inverse=True, return_counts=True)
    block_size = get_block_size(node_count, pairs.device)
    block_pair_counts = [int(counts.sum()) for counts in pair_counts.cpu().split(block_size)]
    blocks = zip(
        distinct_sources.split(block_size),
        targets[order].split(block_pair_counts),
        (source_indices % block_size).split(block_pair_counts),
        strict=True,
    )
    sorted_values = torch.cat([compute_block(*block) for block in blocks])
    return torch.empty_like(sorted_values).index_copy_(0, order, sorted_values)


def sample_walks(
    adjacency: CSRMatrix, walk_count: int, step_count: int, generator: torch.Generator, is_start: Tensor | None = None
) -> Tensor:
    """Return the ends Tensor[2, walk_count] of random walks whose first step is a uniformly drawn edge.

    Args:
        is_start: bool Tensor[node_count], the nodes at which walks may start. If none has an edge, there is no walk.
    """
    entry_rows = adjacency.get_entry_rows()
    start_entries = (entry_rows >= 0 if is_start is None else is_start[entry_rows]).nonzero()[:, 0]
    if not len(start_entries):
        return start_entries.view(2, 0)

    def draw_integers(upper_bound: int) -> Tensor:
        return torch.randint(upper_bound, (walk_count,), generator=generator, device=generator.device)

    first_entries = start_entries[draw_integers(len(start_entries))]
    nodes = adjacency.columns[first_entries].long()
    for _ in range(step_count - 1):
        neighbor_ranks = draw_integers(2**40) % adjacency.get_row_sizes(nodes)
        nodes = adjacency.columns[adjacency.offsets[nodes] + neighbor_ranks].long()
    return torch.stack([entry_rows[first_entries], nodes])
