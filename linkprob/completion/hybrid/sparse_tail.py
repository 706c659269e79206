"""The part of the tail that decides a short list, for vocabularies that are too large for dense rows.

An entity that no walk reaches has a weight that all queries share. Only the first few such entities can be near the
ceiling, and only the first few that a filter allows can be listed.
"""

from collections.abc import Mapping
from typing import NamedTuple

import torch
from torch import Tensor

from linkprob.completion.hybrid.sparse_scores import SparseScores
from linkprob.completion.hybrid.tail import TailComponents
from linkprob.completion.queries import Queries
from linkprob.core.filters import Filter
from linkprob.ops.segments import scatter_sum
from linkprob.ops.topk import find_sparse_topk, find_topk

PREFIX_SIZE = 256  # the entities with the highest shared weights, which every row includes


class ReducedTail(NamedTuple):
    entities: Tensor  # [query_count, width], ascending and then padded
    weights: Tensor  # of the same shape, 0 outside the tail
    omitted_sums: Tensor  # [query_count, 1]
    max_omitted_weight: Tensor  # []


def _list_allowed(entity_filter: Filter | None, shared_weights: Tensor, length: int) -> Tensor:
    """Return Tensor[1 or query_count, length], the allowed entities by weight. Per-query exclusions are ignored."""
    if entity_filter is not None:
        shared_weights = shared_weights * entity_filter.mask
    if entity_filter is None or entity_filter.candidates is None:
        return find_topk(shared_weights[None], length).columns
    distinct_rows, inverse = entity_filter.candidates.rows.unique(return_inverse=True)
    row_indices, entities, _ = entity_filter.candidates.matrix.gather_rows(distinct_rows)
    return find_sparse_topk(row_indices, entities, shared_weights[entities], len(distinct_rows), length).columns[
        inverse
    ]


def reduce_tail(
    components: TailComponents,
    mixture_weights: Mapping[str, Tensor],
    queries: Queries,
    shortlisted: tuple[Tensor, Tensor],
    allowed_count: int,
) -> ReducedTail:
    """Keep the entities that a walk reaches, a prefix of all, and the first `allowed_count` that the filter allows.

    Args:
        shortlisted: (query index, entity) for each candidate of the shortlists.
    """
    shared_weights = components.mix_shared(mixture_weights)
    entity_count = len(shared_weights)
    prefix = find_topk(shared_weights[None], PREFIX_SIZE)
    row_offsets = torch.arange(queries.query_count, device=queries.device)[:, None] * entity_count
    entries = components.list_entries(mixture_weights)
    for entities in (prefix.columns, _list_allowed(queries.entity_filter, shared_weights, allowed_count)):
        keys = (row_offsets + entities).flatten()
        entries.append((keys, shared_weights.new_zeros(len(keys))))
    for query_index, entities in (shortlisted, (queries.query_index, queries.members)):
        entries.append((query_index * entity_count + entities, shared_weights.new_full(entities.shape, -torch.inf)))

    all_keys, all_values = map(torch.cat, zip(*entries, strict=True))
    keys, values = SparseScores.from_entries(all_keys, all_values, queries.query_count * entity_count)
    rows = keys // entity_count
    included_weights = shared_weights.index_select(0, keys - rows * entity_count)
    omitted_sums = shared_weights.double().sum() - scatter_sum(rows, included_weights.double(), queries.query_count)
    entities, weights = SparseScores(keys, values + included_weights).pad_rows(
        queries.query_count, entity_count, allowed_count
    )
    return ReducedTail(
        entities, weights.clamp_(min=0), omitted_sums.float().clamp(min=0)[:, None], prefix.scores[0, -1]
    )
