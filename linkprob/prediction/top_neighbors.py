"""Each source's best targets, from scores of listed pairs or of dense rows. The lower target wins a tie."""

from collections.abc import Callable, Iterable, Iterator

import torch
from torch import Tensor

from linkprob.errors import TooLargeError
from linkprob.ops.device import get_chunk_size
from linkprob.ops.segments import compute_segment_ranks
from linkprob.ops.topk import TopK, find_sparse_topk, find_topk
from linkprob.prediction.allowed_pairs import AllowedPairs
from linkprob.prediction.walks import get_block_size
from linkprob.training.progress import ProgressCallback, ProgressEvent, ignore_progress

MAX_ROW_COUNT = 100_000_000  # of a result
MAX_DENSE_CELL_COUNT = 20_000_000_000  # source_count × node_count
ELEMENTS_PER_ENTRY = 8  # the temporary values of one listed pair

type PairFunction = Callable[[Tensor], Tensor]  # maps Tensor[2, pair_count] to Tensor[pair_count]
type RowFunction = Callable[[Tensor], Tensor]  # maps Tensor[source_count] to Tensor[source_count, node_count]


def validate_cost(formula: str, cost: int, max_cost: int) -> None:
    """Refuse a query whose `cost`, which `formula` describes, exceeds `max_cost`."""
    if cost > max_cost:
        raise TooLargeError(f"{formula} = {cost:,} exceeds the limit of {max_cost:,}. Query fewer nodes at a time.")


def limit_list_size(k: int, allowed: AllowedPairs) -> int:
    """Return `k`, or the longest possible list if that is shorter."""
    k = min(k, int(allowed.targets.sizes.max())) if allowed.query_count else 0
    validate_cost("source_count × k", allowed.query_count * k, MAX_ROW_COUNT)
    return k


def score_entries(
    allowed: AllowedPairs, query_indices: Tensor, targets: Tensor, k: int, score_pairs: PairFunction
) -> TopK:
    """Score the sorted, distinct entries (query index, target), and return each query's best `k`."""
    scores = score_pairs(torch.stack([allowed.sources[query_indices], targets]))
    return find_sparse_topk(query_indices, targets, scores, allowed.query_count, k)


def scan_pairs(allowed: AllowedPairs, k: int, score_pairs: PairFunction) -> Iterator[TopK]:
    """Score every allowed pair, and yield the best `k` for consecutive chunks of the sources."""
    max_cost = get_chunk_size(allowed.sources.device) // ELEMENTS_PER_ENTRY
    for chunk in allowed.split(allowed.targets.sizes + k, max_cost):
        yield score_entries(chunk, *chunk.get_entries(), k, score_pairs)


def split_dense_blocks(allowed: AllowedPairs, block_size: int | None = None) -> Iterator[AllowedPairs]:
    """Return chunks of the sources, by default of a size that suits products with a sparse matrix."""
    validate_cost("source_count × node_count", allowed.query_count * allowed.node_count, MAX_DENSE_CELL_COUNT)
    block_size = block_size or get_block_size(allowed.node_count, allowed.sources.device)
    return allowed.split(torch.ones_like(allowed.sources), block_size)


def scan_rows(allowed: AllowedPairs, k: int, compute_rows: RowFunction) -> Iterator[TopK]:
    """`scan_pairs` for a model that scores all targets of a source at once."""
    for block in split_dense_blocks(allowed):
        yield find_topk(compute_rows(block.sources).where(block.build_mask(), -torch.inf).contiguous(), k)


def rerank_shortlists(
    allowed: AllowedPairs, shortlists: Iterable[TopK], k: int, score_pairs: PairFunction
) -> Iterator[TopK]:
    """Yield the best `k` of the `shortlists`, which cover consecutive chunks of `allowed` and may repeat a target."""
    start = 0
    for shortlist in shortlists:
        chunk = allowed.select(slice(start, start + len(shortlist.columns)))
        rows, ranks = (shortlist.scores > -torch.inf).nonzero(as_tuple=True)
        keys = (rows * allowed.node_count + shortlist.columns[rows, ranks]).unique()
        yield score_entries(chunk, keys // allowed.node_count, keys % allowed.node_count, k, score_pairs)
        start += chunk.query_count


def collect_entries(
    chunks: Iterable[TopK], allowed: AllowedPairs, progress: ProgressCallback = ignore_progress
) -> tuple[Tensor, Tensor, Tensor]:
    """Return (query index, target, score) from the results for consecutive chunks of `allowed`, without padding."""
    empty = allowed.sources[:0]
    entries = [(empty, empty, empty.float())]
    finished_count = 0
    for top in chunks:
        rows, ranks = (top.scores > -torch.inf).nonzero(as_tuple=True)
        entries.append((rows + finished_count, top.columns[rows, ranks], top.scores[rows, ranks]))
        finished_count += len(top.scores)
        progress(ProgressEvent("predicting neighbors", finished_count, allowed.query_count))
    query_indices, targets, scores = map(torch.cat, zip(*entries, strict=True))
    return query_indices, targets, scores


def rank_entries(query_indices: Tensor, sort_keys: list[Tensor], k: int) -> tuple[Tensor, Tensor]:
    """Return the indices of each query's best `k` entries in order, and their ranks from 0.

    Args:
        sort_keys: Tensors in which higher is better. The last one decides, and the earlier ones break its ties.
    """
    order = torch.arange(len(query_indices), device=query_indices.device)
    for keys in [*sort_keys, -query_indices]:
        order = order[keys[order].argsort(descending=True, stable=True)]
    ranks = compute_segment_ranks(query_indices[order], 0)
    return order[ranks < k], ranks[ranks < k]
