"""The odds that the missing member is an entity that has attributes and no link.

Such an entity is described by its most similar entities alone. A linked entity can be described in the same way, so
ordinary training queries show how those features translate into a lift over the average entity.
"""

import math
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import softplus

from linkprob.completion.hybrid.listwise import RankerSettings
from linkprob.completion.hybrid.shortlist import Shortlist
from linkprob.completion.hybrid.sparse_scores import SparseScores
from linkprob.completion.hybrid.unlinked.features import describe_as_unlinked
from linkprob.core.features import stack_features
from linkprob.core.ranker import Ranker, train_ranker
from linkprob.ops.module import StateModule
from linkprob.serialization.checkpoint import Checkpoint
from linkprob.serialization.json_tensor import decode_json, encode_json
from linkprob.training.progress import ProgressCallback

TRAINING_WIDTH = 48  # the hidden member, and entities drawn at random
MAX_SAMPLE_SIZE = 400  # queries, for standardization
UNTRAINED_FEATURE = "members.power_2"
# Features of a candidate alone could identify it, so the network is small and its weight decay strong.
HIDDEN_SIZE = 16
MEMBER_COUNT = 2
WEIGHT_DECAY = 1.0
# Saved models' answers depend on these.
REMAINDER_MARGIN = 0.1  # the log-odds by which the entities that are not scored follow the last that is
MAX_LOG_LIFT = 15.0


class UnlinkedOdds(NamedTuple):
    """Log-odds against all linked entities together."""

    candidates: Tensor  # [query_count, width], ascending
    candidate_logits: Tensor  # of the same shape, -inf for a given member
    remainder_logits: Tensor  # [query_count, 1], of each unlinked entity that is neither given nor a candidate
    log_totals: Tensor  # [query_count, 1], log(1 + the sum of all odds)


class UnlinkedRanker(StateModule):
    """An unlinked entity's odds are a rate that all share, times its lift for the query.

    Without feature names, every lift is 1.
    """

    encoded_names: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.ranker = Ranker()
        self.declare("encoded_names")

    @cached_property
    def names(self) -> list[str]:
        return decode_json(self.encoded_names) if len(self.encoded_names) else []

    def _reset_parameters(self, names: list[str], sample: Tensor, generator: torch.Generator) -> None:
        self.clear_cache()
        self.encoded_names = encode_json(names, sample.device)
        self.ranker.reset_parameters(sample, MEMBER_COUNT, HIDDEN_SIZE, generator)

    def set_linear_weights(self, generator: torch.Generator) -> None:
        """Instead of a fit, make the lift grow with the similarity to the given members."""
        sample = torch.zeros(1, 1, dtype=torch.float32, device=generator.device)
        self._reset_parameters([UNTRAINED_FEATURE], sample, generator)
        self.ranker.standardizer.inverse_std.fill_(1)
        self.ranker.linear.data.fill_(0.5)

    def fit(
        self,
        names: list[str],
        features: Tensor,
        is_held_out: Tensor,
        settings: RankerSettings,
        generator: torch.Generator,
        progress: ProgressCallback,
        checkpoint: Checkpoint,
    ) -> None:
        """Learn the log-lift by noise-contrastive estimation.

        Args:
            features: Tensor[query_count, TRAINING_WIDTH, len(names)], with the hidden member first.
        """
        stride = max(len(features) // MAX_SAMPLE_SIZE, 1)
        self._reset_parameters(names, features[::stride].flatten(0, 1).float(), generator)

        def compute_loss(rows: Tensor) -> Tensor:
            logits = self.ranker(self.ranker.standardize(features[rows].float())) - math.log(TRAINING_WIDTH - 1)
            return (softplus(logits).sum(2) - logits[..., 0]).mean(1)

        schedule = replace(settings.create_schedule(len(features)), weight_decay=WEIGHT_DECAY)
        train_ranker(
            self, compute_loss, is_held_out, schedule, generator, progress, checkpoint, stage="unlinked ranker"
        )

    def _select_candidates(self, shortlist: Shortlist, unlinked_entities: Tensor, width: int) -> Tensor:
        """Return all unlinked entities if they fit. Otherwise those most similar to the members, then the first."""
        sources = shortlist.sources
        queries = shortlist.given_queries
        first_entities = unlinked_entities[:width].expand(queries.query_count, -1)
        if len(unlinked_entities) <= width or not self.names:
            return first_entities
        member_indices, entities, similarities = sources.unlinked_neighbors.gather_rows(queries.members)
        query_offsets = torch.arange(queries.query_count, device=sources.device) * sources.entity_count
        member_keys = query_offsets[queries.query_index[member_indices]] + entities
        scores = SparseScores.from_entries(
            torch.cat([member_keys, (query_offsets[:, None] + first_entities).flatten()]),
            torch.cat([similarities, similarities.new_zeros(first_entities.numel())]),
            queries.query_count * sources.entity_count,
        )
        return scores.find_topk(queries.query_count, sources.entity_count, width).columns.sort(1).values

    def compute_log_lifts(self, shortlist: Shortlist, candidates: Tensor) -> Tensor:
        if not self.names:
            return torch.zeros_like(candidates, dtype=torch.float32)
        features = stack_features(describe_as_unlinked(shortlist, candidates), self.names)
        return self.ranker(self.ranker.standardize(features)).mean(0).clamp(-MAX_LOG_LIFT, MAX_LOG_LIFT)

    def forward(self, shortlist: Shortlist, width: int) -> UnlinkedOdds:
        """Score up to `width` unlinked entities for each query. There must be at least one."""
        sources = shortlist.sources
        queries = shortlist.given_queries
        unlinked_entities = sources.unlinked_entities
        unlinked_count = len(unlinked_entities)
        candidates = self._select_candidates(shortlist, unlinked_entities, width)
        # Good and Turing's rate of new entities, but for each at most that of an entity that occurred once.
        rate = ((sources.counts == 1).sum() + 1).clamp(max=unlinked_count) / unlinked_count / sources.counts.sum()
        logits = self.compute_log_lifts(shortlist, candidates) + rate.log()
        remainder_logits = logits.amin(1, keepdim=True) - (REMAINDER_MARGIN if self.names else 0)

        is_given = shortlist.find_given(candidates)
        logits = logits.masked_fill(is_given, -torch.inf)
        remainder_sizes = unlinked_count - (~is_given).sum(1) - (queries.sizes - shortlist.queries.sizes)
        linked_logits = torch.where(shortlist.is_valid.any(1, keepdim=True), 0.0, -torch.inf)
        all_logits = torch.cat([linked_logits, logits, remainder_logits + remainder_sizes[:, None].log()], 1)
        log_totals = all_logits.logsumexp(1, keepdim=True).nan_to_num(neginf=0)
        return UnlinkedOdds(candidates, logits, remainder_logits, log_totals)
