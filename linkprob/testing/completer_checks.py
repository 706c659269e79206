"""Checks for completion models."""

from itertools import combinations
from typing import Any

import numpy as np
import torch

from linkprob.completion.base import Completer
from linkprob.data.linkset import LinkSet
from linkprob.testing.model_checks import BATCH_TOLERANCE
from linkprob.testing.subject import CONTEXT, LINKS, PARTIAL_LINKS, Subject, add_context, require

DEGENERATE_LINKS = [[[1, 2, 3], [1, 2], [], [7]], [[1]], [[1], [2]], [[1, 2]] * 40]


def check_only_given_members_are_excluded(subject: Subject[Completer]) -> None:
    """Every training entity has a finite score, unless it is given."""
    entities = subject.model.entities
    require(set(entities) == set(LINKS.entities), "the entities of the training links")
    is_given = torch.tensor([[entity in partial for entity in entities] for partial in PARTIAL_LINKS])
    require(torch.equal(~subject.scores.isfinite(), is_given), "-inf for the given members, and for no other entity")


def check_top_k_matches_the_scores(subject: Subject[Completer]) -> None:
    """`complete_many` lists the best entities of `score`, for any k."""
    model = subject.model
    for k in (0, 3, 1000):
        table = model.complete_many(PARTIAL_LINKS, k)
        for query, (partial, scores) in enumerate(zip(PARTIAL_LINKS, subject.scores.numpy(), strict=True)):
            rows = table[table["query"] == query]
            row_count = min(k, len(scores) - len(partial))
            require(rows["rank"].tolist() == list(range(1, row_count + 1)), f"the ranks 1 to {row_count}")
            np.testing.assert_allclose(rows.score, np.sort(scores)[::-1][:row_count], rtol=1e-4, atol=1e-4)
            entity_indices = model.vocabulary.encode(rows.entity.tolist())
            np.testing.assert_allclose(rows.score, scores[entity_indices], rtol=1e-4, atol=1e-4)


def check_filters_are_exact(subject: Subject[Completer]) -> None:
    """Under a filter, the lists have the best allowed entities of `score`, with the same scores."""
    model = subject.model
    names = np.array(model.entities)
    rng = np.random.default_rng(0)
    is_candidate, is_excluded = rng.random((2, len(PARTIAL_LINKS), len(names))) < 0.3
    filters: list[tuple[dict[str, Any], np.ndarray]] = [
        ({"candidates": names[is_candidate[0]]}, is_candidate[0]),
        ({"exclude": [names[row] for row in is_excluded]}, ~is_excluded),
        (
            {"candidates": [names[row] for row in is_candidate], "exclude": names[:9]},
            is_candidate & ~np.isin(names, names[:9]),
        ),
    ]
    for arguments, is_allowed in filters:
        scores = np.where(is_allowed, subject.scores.numpy(), -np.inf)
        np.testing.assert_allclose(model.score(PARTIAL_LINKS, **arguments).cpu(), scores, rtol=1e-4, atol=1e-4)
        table = model.complete_many(PARTIAL_LINKS, 8, **arguments)
        best_scores = -np.sort(-scores)[:, :8]
        np.testing.assert_allclose(table.score, best_scores[np.isfinite(best_scores)], rtol=1e-4, atol=1e-4)
        entity_indices = model.vocabulary.encode(table.entity.tolist())
        np.testing.assert_allclose(table.score, scores[table["query"], entity_indices], rtol=1e-4, atol=1e-4)
    pairs = model.complete(names[:1], missing=2, candidates=names[-3:]).entity
    require(set(map(frozenset, pairs)) == set(map(frozenset, combinations(names[-3:], 2))), "all pairs of candidates")


def check_context_is_optional(subject: Subject[Completer]) -> None:
    """A query may give any of the context or none, and its scores do not depend on the other queries' context."""
    context = CONTEXT if subject.context is None else subject.context
    model = subject.fit(add_context(LINKS, context))
    context = context.head(len(PARTIAL_LINKS))
    partials = PARTIAL_LINKS[: len(context)]
    scores = model.score(partials, context=context)
    bare_scores = model.score(partials)
    for values in (scores, bare_scores):
        require(values.isinf().sum() == sum(map(len, partials)), "finite scores, except for the given members")
    for row, partial in enumerate(partials):
        row_scores = model.score([partial], context=context.iloc[row].dropna().to_dict())
        torch.testing.assert_close(row_scores[0], scores[row], atol=BATCH_TOLERANCE, rtol=1e-4)
    unseen_context = dict.fromkeys(model.context_encoder.categories, "unseen category")
    torch.testing.assert_close(model.score(partials, context=unseen_context), bare_scores, atol=1e-3, rtol=1e-3)
    best_scores = model.complete_many(partials, 1, context=context).score
    np.testing.assert_allclose(best_scores, scores.amax(1).cpu(), atol=1e-4, rtol=1e-4)


def check_query_is_a_set(subject: Subject[Completer]) -> None:
    """The order and repetition of the given members do not matter."""
    first, second, third = LINKS.entities[:3]
    scores = subject.model.score([[first, second, third], [third, first, second, first]])
    torch.testing.assert_close(scores[0], scores[1], atol=BATCH_TOLERANCE, rtol=1e-4)


def check_probabilities_sum_to_one(subject: Subject[Completer]) -> None:
    """If the model gives probabilities, each query's sum to 1."""
    if subject.model.gives_probabilities:
        np.testing.assert_allclose(subject.scores.exp().sum(1), 1, atol=1e-3)


def check_empty_queries(subject: Subject[Completer]) -> None:
    """A query may have no member or every entity, and a batch may have no query."""
    model = subject.model
    require(len(model.complete([], 4)) == 4, "four answers to an empty query")
    require(model.complete_many([]).empty, "no answer to an empty batch")
    require(model.score([]).shape == (0, len(model.entities)), "no row of scores for an empty batch")
    require(model.complete(model.entities).empty, "no answer when every entity is given")


def check_several_missing_members(subject: Subject[Completer]) -> None:
    """`missing=2` lists distinct pairs of new members, best first."""
    given = LINKS[0][:1]
    table = subject.model.complete(given, k=4, missing=2)
    require(len(set(map(frozenset, table.entity))) == 4, "four distinct pairs")
    require(all(len({*pair, *given}) == 3 for pair in table.entity), "two new members in each pair")
    require(table.score.is_monotonic_decreasing, "descending scores")


def check_degenerate_links(subject: Subject[Completer]) -> None:
    """The model fits tiny data with integer names, empty links and lone members."""
    for links in DEGENERATE_LINKS:
        table = subject.fit(LinkSet(links)).complete([1])
        candidates = {member for link in links for member in link} - {1}
        require(set(table.entity) == candidates, f"the candidates {candidates}")
        require(np.isfinite(table.score).all(), f"finite scores after a fit on {links[:4]}")


COMPLETER_CHECKS = [
    check_only_given_members_are_excluded,
    check_top_k_matches_the_scores,
    check_filters_are_exact,
    check_context_is_optional,
    check_query_is_a_set,
    check_probabilities_sum_to_one,
    check_empty_queries,
    check_several_missing_members,
    check_degenerate_links,
]
