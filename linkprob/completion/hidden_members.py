"""The ranks that a fitted completer gives to hidden members."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from linkprob.completion.base import Completer
from linkprob.completion.queries import Queries
from linkprob.data.splits import LinkSplit
from linkprob.metrics.ranking import Ranks


class LabeledQueries(NamedTuple):
    """Some of a split's queries, with their links' context and times.

    Attributes:
        answers: Tensor[query_count], the hidden entities.
        rows: [query_count], the queries' rows in the split.
    """

    queries: Queries
    answers: Tensor
    rows: np.ndarray

    def select(self, mask: Tensor) -> LabeledQueries:
        indices = mask.nonzero()[:, 0]
        return LabeledQueries(self.queries.select(indices), self.answers[indices], self.rows[indices.cpu().numpy()])

    def iterate_scores(self, model: Completer) -> Iterator[tuple[Tensor, Queries, Tensor]]:
        """Yield chunks of scores, each with its queries and answers."""
        start = 0
        for scores in model.iterate_scores(self.queries):
            rows = torch.arange(start, start + len(scores), device=scores.device)
            yield scores, self.queries.select(rows), self.answers[rows]
            start += len(scores)


def encode_test_queries(model: Completer, split: LinkSplit) -> LabeledQueries:
    """Return the queries whose hidden member the model knows, and which give a member that is in a training link."""
    queries = model.encode(split.given, "ignore")
    if split.test is not None:
        queries = replace(queries, context=model.context_encoder.encode_links(split.test, model.device))
    answers = model.tensor(model.vocabulary.lookup(split.hidden))
    has_linked_member = queries.compute_sum(model.counts[queries.members]) > 0
    return LabeledQueries(queries, answers, np.arange(len(answers))).select((answers >= 0) & has_linked_member)


def count_linked_entities(model: Completer) -> int:
    """Return the number of entities that are in a training link. The others come last in the vocabulary."""
    return int(model.counts.count_nonzero()) if model.ranks_unlinked_entities else model.entity_count


def rank_hidden_members(model: Completer, split: LinkSplit) -> tuple[Ranks, np.ndarray]:
    """Rank the hidden member of each answerable query among the entities that are in a training link.

    A query is answerable if its hidden member and some given member are such entities.

    Returns:
        The ranks, and the rows of those queries in `split`.
    """
    linked_count = count_linked_entities(model)
    test = encode_test_queries(model, split)
    test = test.select(test.answers < linked_count)
    chunks = [Ranks.from_scores(scores[:, :linked_count], answers) for scores, _, answers in test.iterate_scores(model)]
    return Ranks.concatenate(chunks), test.rows
