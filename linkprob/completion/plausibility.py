"""How plausible whole links are, and which member of each fits worst.

A member's lift is the log of its probability given the other members, less that of drawing it by mistake. Models tell
unconnected entities apart poorly, so the lift also grows if the member is of the others' community. A link's score is
its lowest lift.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from linkprob.completion import communities
from linkprob.completion.beam import normalize_scores
from linkprob.completion.queries import Queries
from linkprob.completion.tensor_base import TensorCompleter
from linkprob.data.linkset import LinkSet
from linkprob.errors import LinkprobError, TooLargeError
from linkprob.ops.device import get_chunk_size
from linkprob.ops.segments import partition_by_cost
from linkprob.training.progress import ProgressCallback, ProgressEvent
from linkprob.validation import validate_integer

MAX_SCORE_COUNT = 30_000_000_000
SCORES_PER_GIVEN_MEMBER = 100  # the cost of one member of a query
MISTAKE_EXPONENT = 0.75  # of the counts: between a uniform draw and one by popularity
POPULARITY_STRENGTH = 0.5  # against the square root of the given members' total count
COMMUNITY_WEIGHT = 4.0
MIN_LOG_PROBABILITY = -100.0


class LinkScores(NamedTuple):
    """Arrays [link_count]. A link with fewer than two known members has NaN and None."""

    scores: np.ndarray
    worst_members: np.ndarray  # of names

    @classmethod
    def create_unscored(cls, link_count: int) -> LinkScores:
        return cls(np.full(link_count, np.nan, dtype=np.float32), np.full(link_count, None, dtype=object))

    def set_rows(self, rows: np.ndarray, results: LinkScores) -> None:
        self.scores[rows] = results.scores
        self.worst_members[rows] = results.worst_members


def _validate_link_cost(links: LinkSet, entity_count: int) -> None:
    score_count = len(links.members) * entity_count + SCORES_PER_GIVEN_MEMBER * int((links.sizes**2).sum())
    if score_count > MAX_SCORE_COUNT:
        raise TooLargeError(
            f"Scoring every member of every link needs {score_count:,} scores, which exceeds the limit of "
            f"{MAX_SCORE_COUNT:,}."
        )


def _compute_lifts(model: TensorCompleter, links: Queries) -> Tensor:
    """Return Tensor[member_count]. Each link has at least two members."""
    queries = links.select(links.query_index)
    queries = queries.select_members(queries.members != links.members[queries.query_index])
    chunks = []
    start = 0
    for scores in model.iterate_scores(queries):
        answers = links.members[start : start + len(scores), None]
        chunks.append(normalize_scores(scores, model.has_log_scale).gather(1, answers)[:, 0])
        start += len(scores)
    log_probabilities = torch.cat(chunks).clamp(min=MIN_LOG_PROBABILITY)
    counts = model.counts.float()
    member_counts = counts[links.members]
    if not model.has_log_scale:
        # Such a model gives 0 to most entities, which says little if the given members are rare.
        evidence = queries.compute_sum(counts[queries.members]).sqrt()
        smoothed = evidence * log_probabilities.exp() + POPULARITY_STRENGTH * member_counts / counts.sum()
        log_probabilities = (smoothed / (evidence + POPULARITY_STRENGTH)).log()
    return log_probabilities - (member_counts**MISTAKE_EXPONENT / (counts**MISTAKE_EXPONENT).sum()).log()


def _compute_mean_similarities(vectors: Tensor, links: Queries) -> Tensor:
    """Return the mean dot product of each member's row of `vectors` with those of its link's other members."""
    other_sums = links.compute_sum(vectors)[links.query_index] - vectors
    return (vectors * other_sums).sum(1) / (links.sizes[links.query_index] - 1)


def _score_chunk(model: TensorCompleter, links: Queries) -> LinkScores:
    lifts = _compute_lifts(model, links)
    if model.community_vectors is not None:
        lifts += COMMUNITY_WEIGHT * _compute_mean_similarities(model.community_vectors[links.members], links)
    scores = links.reduce_members(lifts[:, None], "amin")[:, 0]
    is_worst = lifts == scores[links.query_index]
    worst_members = links.reduce_members((links.members * is_worst)[:, None], "amax")[:, 0]
    return LinkScores(scores.cpu().numpy(), model.vocabulary.decode(worst_members.cpu().numpy()))


def _score_new_links(model: TensorCompleter, links: LinkSet) -> LinkScores:
    """Score `links` by `model` as it is. Members that are in none of its training links are left out."""
    results = LinkScores.create_unscored(len(links))
    encoded_links = model.encode(links, "ignore")
    encoded_links = encoded_links.select_members(model.counts[encoded_links.members] > 0)
    rows = (encoded_links.sizes > 1).nonzero()[:, 0]
    sizes = encoded_links.sizes[rows]
    costs = sizes * (sizes + communities.DIM)
    for start, stop in partition_by_cost(costs, get_chunk_size(rows.device)):
        chunk_rows = rows[start:stop]
        results.set_rows(chunk_rows.cpu().numpy(), _score_chunk(model, encoded_links.select(chunk_rows)))
    return results


def _score_out_of_fold(
    fit_model: Callable[[LinkSet], TensorCompleter],
    training_links: LinkSet,
    links: LinkSet,
    training_rows: np.ndarray,
    *,
    fold_count: int,
    seed: int,
    progress: ProgressCallback,
) -> LinkScores:
    """Score each link by a model that is fitted without it.

    Args:
        training_rows: [len(links)], each link's row in `training_links`.
        fold_count: The number of fits if all training links are scored. Fewer links need fewer.
    """
    results = LinkScores.create_unscored(len(links))
    distinct_rows = np.random.default_rng(seed).permutation(np.unique(training_rows))
    fit_count = min(-(-len(distinct_rows) * fold_count // len(training_links)), len(distinct_rows))
    for fold, held_out_rows in enumerate(np.array_split(distinct_rows, fit_count)):
        progress(ProgressEvent("scoring links out of fold", fold, fit_count))
        fold_links = training_links.select(np.setdiff1d(np.arange(len(training_links)), held_out_rows))
        rows = np.flatnonzero(np.isin(training_rows, held_out_rows))
        if len(fold_links.members):
            results.set_rows(rows, _score_new_links(fit_model(fold_links), links.select(rows)))
    return results


def compute_link_scores(
    model: TensorCompleter, links: LinkSet, folds: int | None, progress: ProgressCallback
) -> LinkScores:
    """Score `links`, out of fold if `model` was fitted on them or is unfitted. See `Completer.score_links`."""
    _validate_link_cost(links, model.entity_count or len(links.vocabulary))
    if folds is None:
        return _score_new_links(model, links)
    score_held_out_links = partial(
        _score_out_of_fold,
        lambda training_links: model.clone().fit(training_links),
        fold_count=validate_integer("folds", folds, minimum=2),
        seed=model.seed,
        progress=progress,
    )
    if not model.training_links.link_count:
        if len(links) < 2:
            raise LinkprobError(f"Without training links, links must have at least 2 links; got {len(links)}.")
        return score_held_out_links(links, links, np.arange(len(links)))
    match_counts, training_rows = model.training_links.find_rows(links, model.vocabulary)
    # A set that recurs often keeps most of its count without one link, as it would in a fold.
    is_held_out = (match_counts > 0) & (match_counts < folds) & (links.sizes > 1)
    results = LinkScores.create_unscored(len(links))
    results.set_rows(np.flatnonzero(~is_held_out), _score_new_links(model, links[~is_held_out]))
    if is_held_out.any():
        rows = np.flatnonzero(is_held_out)
        training_links = model.restore_training_links()
        if training_links.attributes is not None and links.attributes is not None:
            training_links.attributes = links.attributes  # the saved ones lack embeddings
        results.set_rows(rows, score_held_out_links(training_links, links.select(rows), training_rows[rows]))
    return results
