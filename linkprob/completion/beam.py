"""Beam search for several missing members."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from linkprob.completion.queries import Queries
from linkprob.ops.topk import find_topk

MIN_BEAM_WIDTH = 30
MAX_SCORE = 1e30  # keeps a row's sum finite
SMOOTHING_DIVISOR = 100  # a score of 0 or below counts as the row's mean divided by this
EPSILON = 1e-30

# Maps each set of added entity indices, in ascending order, to its log-probability. The best set comes first.
type Beam = dict[tuple[int, ...], float]


def normalize_scores(scores: Tensor, log_scores: bool) -> Tensor:
    """Turn each row of Tensor[query_count, entity_count] into log-probabilities. A score of -inf stays -inf."""
    logits = scores.clamp(max=MAX_SCORE)
    if not log_scores:
        weights = logits.clamp(min=0)
        logits = (weights + weights.mean(1, keepdim=True) / SMOOTHING_DIVISOR + EPSILON).log()
        logits.masked_fill_(scores.isneginf(), -torch.inf)
    return logits.log_softmax(1).masked_fill_(scores.isneginf(), -torch.inf)


def _extend_beam(beam: Beam, log_probability_chunks: Iterator[Tensor], beam_width: int) -> Beam:
    """Add one entity to each set of `beam`. The chunks have a row for each set."""
    tops = [find_topk(chunk, beam_width) for chunk in log_probability_chunks]
    entity_rows = torch.cat([top.columns for top in tops]).tolist()
    log_probability_rows = torch.cat([top.scores for top in tops]).tolist()
    extended_beam: Beam = {}
    for members, entities, log_probabilities in zip(beam, entity_rows, log_probability_rows, strict=True):
        for entity, log_probability in zip(entities, log_probabilities, strict=True):
            if log_probability == -np.inf:
                continue
            key = tuple(sorted((*members, entity)))
            extended_beam[key] = float(np.logaddexp(extended_beam.get(key, -np.inf), beam[members] + log_probability))
    return dict(sorted(extended_beam.items(), key=lambda item: -item[1])[:beam_width])


def search_member_sets(
    iterate_scores: Callable[[Queries], Iterator[Tensor]],
    query: Queries,
    *,
    k: int,
    missing_count: int,
    log_scores: bool,
) -> Beam:
    """Return the `k` best sets of `missing_count` entities.

    A set's probability is the sum, over the orders in which the search reached it, of the product of its members'
    normalized scores.

    Args:
        iterate_scores: The completer's method of that name.
        query: One query. Its filter applies to every added entity, after the scores are normalized.
        log_scores: Whether the scores are on a log scale.
    """
    beam_width = max(2 * k, MIN_BEAM_WIDTH)
    beam: Beam = {(): 0.0}
    for added_count in range(missing_count):
        if not beam:
            break
        added_members = query.members.new_tensor(list(beam)).view(len(beam), added_count)
        queries = Queries.from_matrix(torch.cat([query.members.expand(len(beam), -1), added_members], 1))
        queries = replace(queries, context=query.select(query.members.new_zeros(len(beam))).context)
        chunks = (query.apply_filter(normalize_scores(scores, log_scores)) for scores in iterate_scores(queries))
        beam = _extend_beam(beam, chunks, beam_width)
    return dict(list(beam.items())[:k])
