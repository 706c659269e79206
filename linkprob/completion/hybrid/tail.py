"""The probabilities of the tail: the entities outside a query's shortlist.

The head, the shortlist's best candidates, always outranks the tail, so that a short list needs no dense scores. The
lowest probability in the head is therefore a ceiling on each probability in the tail.
"""

import math
from collections.abc import Mapping
from typing import NamedTuple, Self

import torch
from torch import Tensor

from linkprob.completion.hybrid.named_columns import NamedColumns
from linkprob.completion.hybrid.sources import Sources
from linkprob.completion.hybrid.walks import compute_walks
from linkprob.completion.queries import Queries
from linkprob.ops.segments import scatter_sum
from linkprob.ops.topk import find_topk

COMPONENT_NAMES = ("cgraph", "two_steps", "three_steps", "popularity", "trend", "uniform")
ITERATION_COUNT = 100
PRIOR_COUNT = 0.5
LOG_MARGIN = 0.1  # probabilities within this of the ceiling are compressed; saved models' answers depend on it
MAX_RELATIVE_CEILING = 2.0  # any value above exp(LOG_MARGIN) is never reached
EPSILON = 1e-30


class TailComponents:
    """The distributions that the mixture combines, for one batch of queries."""

    def __init__(self, sources: Sources, queries: Queries) -> None:
        self._cgraph = sources.cgraph
        self._queries = queries
        _, two_step_walk, three_step_walk = compute_walks(sources, queries, step_count=3)
        self._walks = {"two_steps": two_step_walk, "three_steps": three_step_walk}
        shared_counts = sources.log_statistics["shared_count"].expm1()
        trends = sources.log_statistics["recent_count_long"].expm1() if sources.has_times else shared_counts**2
        entity_weights = {"popularity": shared_counts, "trend": trends, "uniform": sources.counts.sign()}
        self._vectors = {name: weights / weights.sum().clamp(min=EPSILON) for name, weights in entity_weights.items()}

    def mix_shared(self, weights: Mapping[str, Tensor | float]) -> Tensor:
        """Return the part of `mix` that all queries share, Tensor[entity_count]."""
        return torch.stack([vector * weights.get(name, 0) for name, vector in self._vectors.items()]).sum(0)

    def list_entries(self, weights: Mapping[str, Tensor]) -> list[tuple[Tensor, Tensor]]:
        """Return the rest of `mix` as (keys, values) of sparse scores. Keys repeat."""
        queries = self._queries
        pairs = self._cgraph.pairs
        member_indices, entities, pair_weights = pairs.gather_rows(queries.members)
        member_weights = self._cgraph.compute_member_weights(queries) * weights["cgraph"]
        keys = (queries.query_index * pairs.row_count).index_select(0, member_indices).add_(entities)
        walk_entries = [(walk.keys, walk.values * weights[name]) for name, walk in self._walks.items()]
        return [*walk_entries, (keys, pair_weights * member_weights.index_select(0, member_indices))]

    def mix(self, weights: Mapping[str, Tensor | float]) -> Tensor:
        """Return the sum of the components that have `weights`, a new Tensor[query_count, entity_count]."""
        queries = self._queries
        mixture = self.mix_shared(weights).repeat(queries.query_count, 1)
        for name, walk in self._walks.items():
            if name in weights:
                mixture.view(-1).scatter_add_(0, walk.keys, walk.values * weights[name])
        if "cgraph" not in weights:
            return mixture
        member_weights = self._cgraph.compute_member_weights(queries) * weights["cgraph"]
        return self._cgraph.pairs.add_rows(mixture, queries.query_index, queries.members, member_weights)


def zero_outside_tail(values: Tensor, queries: Queries, candidates: Tensor, is_valid: Tensor) -> Tensor:
    """Set Tensor[query_count, entity_count] to 0 for the given members and the shortlist, in place."""
    values[queries.query_index, queries.members] = 0
    query_index, slots = is_valid.nonzero().T
    values[query_index, candidates[query_index, slots]] = 0
    return values


class TailMixture(NamedColumns):
    """The weight of each component."""

    def reset_parameters(self, device: torch.device) -> None:
        """Give all components the same weight."""
        self.set_columns(dict.fromkeys(COMPONENT_NAMES, torch.ones((), dtype=torch.float32, device=device)))

    def fit(self, answer_values: Tensor, masses: Tensor) -> None:
        """Maximize Σ log (answer_values · w) / (masses · w) by minorization.

        Args:
            answer_values: Tensor[query_count, len(COMPONENT_NAMES)], each component at the hidden member.
            masses: Of the same shape, each component's sum over the tail.
        """
        weights = masses.new_ones(len(COMPONENT_NAMES))
        for _ in range(ITERATION_COUNT):
            responsibilities = weights * (answer_values / (answer_values @ weights)[:, None]).sum(0)
            exposures = (masses / (masses @ weights)[:, None]).sum(0)
            weights = (responsibilities + PRIOR_COUNT) / (exposures + PRIOR_COUNT / weights.mean())
            weights /= weights.mean()
        self.set_columns(dict(zip(COMPONENT_NAMES, weights, strict=True)))

    def forward(self, components: TailComponents) -> Tensor:
        """Return the weighted sum, a new Tensor[query_count, entity_count]."""
        return components.mix(self.unbind(self.values))


def find_log_ceilings(candidate_logits: Tensor, head_size: int) -> Tensor:
    """Return Tensor[query_count, 1], the lowest finite logit among each query's best `head_size`."""
    head_logits = find_topk(candidate_logits, head_size).scores
    return head_logits.nan_to_num(neginf=torch.finfo(head_logits.dtype).max).amin(1, keepdim=True)


def limit_tail_logits(tail_logits: Tensor, log_ceilings: Tensor, tail_sizes: Tensor) -> Tensor:
    """Limit the tail's total to what its entities can have below the ceiling. All are Tensor[query_count, 1]."""
    return tail_logits.minimum(log_ceilings + tail_sizes.log() - LOG_MARGIN)


def compute_thresholds(totals: Tensor, ceilings: Tensor) -> Tensor:
    """Return the weight above which a fraction is compressed."""
    return ceilings * math.exp(-LOG_MARGIN) * totals


def _find_large_fractions(weights: Tensor, totals: Tensor, ceilings: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Return (row, column, compressed fraction) for the few weights whose fraction is near or above the ceiling."""
    thresholds = compute_thresholds(totals, ceilings)
    large_rows = (weights.amax(1, keepdim=True) > thresholds).nonzero()[:, 0]
    row_indices, columns = (weights[large_rows] > thresholds[large_rows]).nonzero().T
    rows = large_rows[row_indices]
    # A soft minimum, so that they keep their order.
    log_excesses = (weights[rows, columns] / thresholds[rows, 0]).log()
    return rows, columns, ceilings[rows, 0] * (-LOG_MARGIN / (1 + log_excesses)).exp()


class TailScale(NamedTuple):
    """Turns each row's weights into fractions that sum to 1, stay below the row's ceiling and keep their order.

    Each field is Tensor[query_count, 1].
    """

    totals: Tensor
    ceilings: Tensor
    steps: Tensor

    @classmethod
    def from_weights(
        cls, weights: Tensor, ceilings: Tensor, tail_sizes: Tensor, omitted_sums: Tensor | float = 0
    ) -> Self:
        """Measure the whole tail.

        Args:
            weights: Tensor[query_count, entity_count], positive in the tail and 0 elsewhere.
            ceilings: Tensor[query_count, 1], each at least exp(LOG_MARGIN) / its tail size.
            tail_sizes: Tensor[query_count, 1].
            omitted_sums: Tensor[query_count, 1], of any weights that `weights` lacks. None may be near the ceiling.
        """
        totals = weights.sum(1, keepdim=True) + omitted_sums + EPSILON
        ceilings = ceilings.clamp(max=MAX_RELATIVE_CEILING)
        rows, columns, compressed_fractions = _find_large_fractions(weights, totals, ceilings)
        excesses = weights[rows, columns] / totals[rows, 0] - compressed_fractions
        # The removed mass goes back to the tail: every entity moves toward the ceiling by the same proportion.
        removed_masses = scatter_sum(rows, excesses, len(weights))[:, None]
        headrooms = tail_sizes * ceilings - (1 - removed_masses)
        return cls(totals, ceilings, removed_masses / headrooms)

    def compute_fractions(self, weights: Tensor) -> Tensor:
        """Map any columns of the measured weights, which are overwritten."""
        rows, columns, compressed_fractions = _find_large_fractions(weights, self.totals, self.ceilings)
        is_outside_tail = weights == 0
        fractions = weights.div_(self.totals).index_put_((rows, columns), compressed_fractions)
        return fractions.mul_(1 - self.steps).add_(self.steps * self.ceilings).masked_fill_(is_outside_tail, 0)
