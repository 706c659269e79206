"""Training batches for completers: links with one member hidden."""

from typing import NamedTuple

import torch
from torch import Tensor

from linkprob.completion.queries import Queries


class CompletionBatch(NamedTuple):
    """A query for each link of the batch.

    Attributes:
        queries: The given members, and each link's context.
        hidden: Tensor[query_count], the entity that each query lacks.
        candidates: For a sampled loss, the sorted Tensor[candidate_count] of the entities to score, which include
            `hidden`. None stands for all entities.
        log_probabilities: With `candidates`, the log-probability that each is in a batch's sample.
    """

    queries: Queries
    hidden: Tensor
    candidates: Tensor | None = None
    log_probabilities: Tensor | None = None


def hide_random_members(links: Queries, generator: torch.Generator) -> CompletionBatch:
    """Hide one uniformly drawn member of each link."""
    ranks = torch.randint(2**40, links.sizes.shape, generator=generator, device=links.device) % links.sizes
    hidden_entries = links.offsets[:-1] + ranks
    is_given = torch.ones_like(links.members, dtype=torch.bool).index_fill_(0, hidden_entries, False)
    return CompletionBatch(links.select_members(is_given), links.members[hidden_entries])


class CandidateSampler:
    """Draws the negatives that a batch shares, in proportion to the square root of their frequency."""

    def __init__(self, counts: Tensor, sample_count: int) -> None:
        self._sample_count = sample_count
        self._frequencies = counts.double() / counts.sum()
        weights = (counts + 1).double().sqrt()
        self._probabilities = weights / weights.sum()
        self._cumulative_probabilities = self._probabilities.cumsum(0)

    def add_candidates(self, batch: CompletionBatch, generator: torch.Generator) -> CompletionBatch:
        uniforms = torch.rand(self._sample_count, generator=generator, device=generator.device, dtype=torch.float64)
        negatives = torch.searchsorted(self._cumulative_probabilities[:-1], uniforms)
        candidates = torch.cat([batch.hidden, negatives]).unique()
        # The other queries' answers are negatives too, and occur about as often as in the links.
        expected_counts = self._sample_count * self._probabilities[candidates]
        expected_counts += len(batch.hidden) * self._frequencies[candidates]
        log_probabilities = (-torch.expm1(-expected_counts)).log().float()
        return batch._replace(candidates=candidates, log_probabilities=log_probabilities)
