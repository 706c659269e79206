"""How well fitted completers rank hidden members."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from linkprob.completion.base import Completer
from linkprob.completion.hidden_members import LabeledQueries, count_linked_entities, encode_test_queries
from linkprob.completion.queries import Queries
from linkprob.data.linkset import LinkSet
from linkprob.data.splits import LinkSplit, build_too_little_data_error
from linkprob.evaluation.result import Evaluation, Facts
from linkprob.evaluation.supplied_links import count_training_occurrences
from linkprob.metrics.calibration import compute_calibration_error
from linkprob.metrics.intervals import compute_bootstrap_estimates
from linkprob.metrics.ranking import Ranks


class _UnlinkedResult(NamedTuple):
    """The test links whose hidden member has attributes and no training link. Each list has a chunk of their ranks."""

    test_link_count: int
    ranks: list[Ranks]  # among such entities
    overall_ranks: list[Ranks]  # among all entities


class _FoldResult(NamedTuple):
    """The arrays cover the fold's answerable queries."""

    ranks: Ranks
    is_seen: np.ndarray  # whether the whole test link is also a training link
    top_probabilities: np.ndarray | None
    test_link_count: int
    new_entity_count: int
    unlinked: _UnlinkedResult | None
    notes: list[str]


def _rank_within(scores: Tensor, queries: Queries, answers: Tensor, entities: range) -> Ranks:
    """Rank `answers` among `entities`, apart from the given members."""
    is_within = (queries.members >= entities.start) & (queries.members < entities.stop)
    candidate_counts = len(entities) - queries.compute_sum(is_within.long()).cpu().numpy()
    ranks = Ranks.from_scores(scores[:, entities.start : entities.stop], answers - entities.start)
    return ranks.with_candidate_counts(candidate_counts)


def _rank_unlinked_entities(model: Completer, split: LinkSplit, test: LabeledQueries) -> _UnlinkedResult | None:
    """`test` has the queries whose hidden member is in the model's vocabulary and in no training link."""
    if split.train.attributes is None:
        return None
    train = split.train.sort_by_frequency()
    names = split.train.attributes.index.tolist()
    unlinked_names = {name for name in names if name not in train.vocabulary}
    hidden_count = sum(name in unlinked_names for name in split.hidden)
    result = _UnlinkedResult(hidden_count, [], [])
    if len(test.rows):
        for scores, queries, answers in test.iterate_scores(model):
            unlinked_entities = range(len(train.vocabulary), model.entity_count)
            result.ranks.append(_rank_within(scores, queries, answers, unlinked_entities))
            result.overall_ranks.append(_rank_within(scores, queries, answers, range(model.entity_count)))
    return result


def _evaluate_fold(model: Completer, split: LinkSplit) -> _FoldResult:
    linked_count = count_linked_entities(model)
    all_queries = encode_test_queries(model, split)
    is_linked = all_queries.answers < linked_count
    test = all_queries.select(is_linked)
    ranks = []
    top_scores = []
    for scores, queries, answers in test.iterate_scores(model):
        ranks.append(_rank_within(scores, queries, answers, range(linked_count)))
        if model.gives_probabilities:
            if linked_count < model.entity_count:  # these queries are selected for having a linked answer
                scores = scores[:, :linked_count].log_softmax(1)
            top_scores.append(scores.amax(1))
    test_links = LinkSet(map(split.get_test_link, test.rows))
    hidden_members = model.vocabulary.lookup(split.hidden)
    return _FoldResult(
        ranks=Ranks.concatenate(ranks),
        is_seen=count_training_occurrences(split.train, test_links) > 0,
        top_probabilities=torch.cat(top_scores).exp().double().cpu().numpy() if top_scores else None,
        test_link_count=len(split.hidden),
        new_entity_count=int(((hidden_members < 0) | (hidden_members >= linked_count)).sum()),
        unlinked=_rank_unlinked_entities(model, split, all_queries.select(~is_linked)),
        notes=split.notes,
    )


def _summarize_ranks(ranks: Ranks) -> dict[str, float]:
    summary: dict[str, float] = {"queries": ranks.query_count}
    if ranks.query_count:
        summary |= {name: float(values.mean()) for name, values in ranks.compute_query_metrics().items()}
    return summary


def _summarize_unlinked_entities(results: list[_UnlinkedResult]) -> dict[str, float]:
    summary: dict[str, float] = {"test_links": sum(result.test_link_count for result in results), "queries": 0}
    if chunks := [ranks for result in results for ranks in result.ranks]:
        overall_ranks = Ranks.concatenate([ranks for result in results for ranks in result.overall_ranks])
        summary |= _summarize_ranks(Ranks.concatenate(chunks))
        summary["mrr_among_all"] = float(overall_ranks.compute_reciprocal_ranks().mean())
    return summary


def evaluate_completers(folds: Iterable[tuple[Completer, LinkSplit]]) -> Evaluation:
    """Pool the answerable queries of all `folds`, each a fitted model and the split that it was fitted on.

    Every model gets the same queries and candidates, so entities in no training link are reported separately.
    """
    results = [_evaluate_fold(model, split) for model, split in folds]
    ranks = Ranks.concatenate([result.ranks for result in results])
    test_link_count = sum(result.test_link_count for result in results)
    if not ranks.query_count:
        raise build_too_little_data_error(
            "test",
            f"none of the {test_link_count} test links has a hidden member and a given one that both occur in training",
        )
    is_seen = np.concatenate([result.is_seen for result in results])
    facts: Facts = {
        "queries": ranks.query_count,
        "unanswerable_share": 1 - ranks.query_count / test_link_count,
        "new_entity_share": sum(result.new_entity_count for result in results) / test_link_count,
        "list_for_50%": ranks.compute_list_length(0.5),
        "list_for_90%": ranks.compute_list_length(0.9),
        "seen_links": _summarize_ranks(ranks.select(is_seen)),
        "new_links": _summarize_ranks(ranks.select(~is_seen)),
    }
    if unlinked_results := [result.unlinked for result in results if result.unlinked is not None]:
        facts["unlinked_entities"] = _summarize_unlinked_entities(unlinked_results)
    notes = list(dict.fromkeys(note for result in results for note in result.notes))
    query_metrics = ranks.compute_query_metrics()
    evaluation = Evaluation(
        compute_bootstrap_estimates(query_metrics), facts, notes, ranks, samples=[query_metrics["mrr"]]
    )
    if top_probabilities := [result.top_probabilities for result in results if result.top_probabilities is not None]:
        evaluation.probabilities = np.concatenate(top_probabilities)
        evaluation.labels = ranks.compute_hits(1)
        facts["calibration_error"] = compute_calibration_error(evaluation.probabilities, evaluation.labels)
    return evaluation
