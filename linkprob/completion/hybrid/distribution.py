"""A batch of queries' probabilities for all entities, held without a dense row."""

from typing import NamedTuple

import torch
from torch import Tensor

from linkprob.completion.hybrid import tail
from linkprob.completion.hybrid.shortlist import Shortlist
from linkprob.completion.hybrid.sparse_tail import reduce_tail
from linkprob.completion.hybrid.unlinked.ranker import UnlinkedOdds
from linkprob.completion.queries import Queries
from linkprob.completion.tensor_base import concatenate_topk
from linkprob.ops.device import get_chunk_size
from linkprob.ops.topk import TopK, find_topk

SPARSE_TAIL_COST = 3  # of a row's padded entry, in dense entries
WALK_ENTRY_COUNT = 3000  # about, for a query


def _mask_disallowed(queries: Queries, entities: Tensor, scores: Tensor) -> Tensor:
    """Return `scores` with -inf where the filter forbids `entities`. Both are Tensor[query_count, width]."""
    if queries.entity_filter is None:
        return scores
    query_index = torch.arange(queries.query_count, device=queries.device)[:, None]
    return scores.masked_fill(~queries.entity_filter.is_allowed(query_index, entities), -torch.inf)


def _select_topk(entities: Tensor, scores: Tensor, k: int) -> TopK:
    """Return the best `k` of each row, padded with -inf. The lower entity index wins a tie."""
    padding = (0, max(k - entities.shape[1], 0))
    entities, order = torch.nn.functional.pad(entities, padding).sort(1)
    top = find_topk(torch.nn.functional.pad(scores, padding, value=-torch.inf).gather(1, order), k)
    return TopK(entities.gather(1, top.columns), top.scores)


class Distribution(NamedTuple):
    """Log-probabilities. Together the candidates, the tail and the other unlinked entities have probability 1."""

    shortlist: Shortlist
    mixture: tail.TailMixture
    candidates: Tensor  # [query_count, width]: the shortlist, then the unlinked entities that were scored
    candidate_scores: Tensor  # of the same shape, -inf for padding
    # The others are [query_count, 1].
    tail_scores: Tensor  # of the whole tail
    tail_sizes: Tensor
    log_ceilings: Tensor  # above every entity of the tail
    remainder_scores: Tensor  # of each other unlinked entity

    @classmethod
    def from_logits(
        cls,
        shortlist: Shortlist,
        logits: Tensor,
        unlinked_odds: UnlinkedOdds | None,
        mixture: tail.TailMixture,
        head_size: int,
    ) -> Distribution:
        """Normalize the ranker's `logits`, a Tensor[query_count, width + 1] with the tail's last."""
        linked_count = (shortlist.sources.counts > 0).sum()
        tail_sizes = (linked_count - shortlist.is_valid.sum(1) - shortlist.queries.sizes)[:, None].float()
        candidate_logits = logits[:, :-1].masked_fill(~shortlist.is_valid, -torch.inf)
        log_ceilings = tail.find_log_ceilings(candidate_logits, head_size)
        logits = torch.cat([candidate_logits, tail.limit_tail_logits(logits[:, -1:], log_ceilings, tail_sizes)], 1)
        scores = logits.log_softmax(1).masked_fill(logits.isneginf(), -torch.inf)  # a row may have no finite logit
        if unlinked_odds is not None:
            scores -= unlinked_odds.log_totals
        candidates = shortlist.candidates
        candidate_scores = scores[:, :-1]
        log_ceilings = tail.find_log_ceilings(candidate_scores, head_size)
        remainder_scores = torch.full_like(tail_sizes, -torch.inf)
        if unlinked_odds is not None:
            candidates = torch.cat([candidates, unlinked_odds.candidates], 1)
            candidate_scores = torch.cat(
                [candidate_scores, unlinked_odds.candidate_logits - unlinked_odds.log_totals], 1
            )
            if unlinked_odds.candidates.shape[1] < len(shortlist.sources.unlinked_entities):
                remainder_scores = unlinked_odds.remainder_logits - unlinked_odds.log_totals
        tail_scores = scores[:, -1:]
        return cls(
            shortlist, mixture, candidates, candidate_scores, tail_scores, tail_sizes, log_ceilings, remainder_scores
        )

    def _measure_tail(self, rows: Tensor, weights: Tensor, omitted_sums: Tensor | float = 0) -> tail.TailScale:
        relative_ceilings = (self.log_ceilings[rows] - self.tail_scores[rows]).exp()
        return tail.TailScale.from_weights(weights, relative_ceilings, self.tail_sizes[rows], omitted_sums)

    def _compute_tail_weights(self, rows: Tensor) -> tuple[Tensor, tail.TailScale]:
        """Return the mixture's weights Tensor[len(rows), entity_count], and what makes them fractions of the tail."""
        shortlist = self.shortlist
        queries = shortlist.queries.select(rows)
        weights = self.mixture(tail.TailComponents(shortlist.sources, queries))
        tail.zero_outside_tail(weights, queries, shortlist.candidates[rows], shortlist.is_valid[rows])
        return weights, self._measure_tail(rows, weights)

    def compute_dense_scores(self) -> Tensor:
        """Return Tensor[query_count, entity_count]. The scores of given members are arbitrary."""
        weights, scale = self._compute_tail_weights(torch.arange(len(self.candidates), device=self.candidates.device))
        scores = scale.compute_fractions(weights).log_().add_(self.tail_scores)
        scores[:, self.shortlist.sources.unlinked_entities] = self.remainder_scores
        query_index, slots = self.candidate_scores.isfinite().nonzero().T
        scores[query_index, self.candidates[query_index, slots]] = self.candidate_scores[query_index, slots]
        return scores

    def _split_dense_rows(self, rows: Tensor) -> tuple[Tensor, ...]:
        return rows.split(max(2 * get_chunk_size(rows.device) // self.shortlist.sources.entity_count, 1))

    def _score_tail_topk(self, rows: Tensor, weights: Tensor, scale: tail.TailScale, k: int) -> TopK:
        top = find_topk(weights, k)  # a probability rises with its weight
        return TopK(top.columns, scale.compute_fractions(top.scores.clamp(min=0)).log_().add_(self.tail_scores[rows]))

    def _find_dense_tail_topk(self, rows: Tensor, k: int) -> TopK:
        chunks = []
        for chunk_rows in self._split_dense_rows(rows):
            weights, scale = self._compute_tail_weights(chunk_rows)
            allowed_weights = self.shortlist.queries.select(chunk_rows).apply_filter(weights)
            chunks.append(self._score_tail_topk(chunk_rows, allowed_weights, scale, k))
        return concatenate_topk(chunks)

    def _find_tail_topk(self, rows: Tensor, k: int) -> TopK:
        """Return the best `k` allowed entities of the tail, for the queries at `rows`."""
        shortlist = self.shortlist
        sources = shortlist.sources
        queries = shortlist.queries.select(rows)
        entity_filter = queries.entity_filter
        skipped_counts = queries.sizes + shortlist.candidates.shape[1]
        if entity_filter is not None and entity_filter.excluded is not None:
            skipped_counts += entity_filter.excluded.sizes
        allowed_count = k + int(skipped_counts.max())
        neighbor_counts = queries.compute_sum(sources.cgraph.pairs.get_row_sizes(queries.members))
        if SPARSE_TAIL_COST * (allowed_count + int(neighbor_counts.max()) + WALK_ENTRY_COUNT) > sources.entity_count:
            return self._find_dense_tail_topk(rows, k)

        is_valid = shortlist.is_valid[rows]
        shortlisted = (is_valid.nonzero()[:, 0], shortlist.candidates[rows][is_valid])
        components = tail.TailComponents(sources, queries)
        reduced = reduce_tail(components, self.mixture.unbind(self.mixture.values), queries, shortlisted, allowed_count)
        scale = self._measure_tail(rows, reduced.weights, reduced.omitted_sums)
        top = self._score_tail_topk(rows, _mask_disallowed(queries, reduced.entities, reduced.weights), scale, k)
        top = TopK(reduced.entities.gather(1, top.columns), top.scores)
        is_inexact = (reduced.max_omitted_weight > tail.compute_thresholds(scale.totals, scale.ceilings))[:, 0]
        if is_inexact.any():
            top.columns[is_inexact], top.scores[is_inexact] = self._find_dense_tail_topk(rows[is_inexact], k)
        return top

    def _find_remainder_topk(self, rows: Tensor, k: int) -> TopK:
        """Return the first `k` allowed unlinked entities that were not scored."""
        sources = self.shortlist.sources
        queries = self.shortlist.given_queries.select(rows)
        is_remainder = (sources.counts == 0).float().repeat(len(rows), 1).scatter_(1, self.candidates[rows], 0)
        is_remainder[queries.query_index, queries.members] = 0
        top = find_topk(queries.apply_filter(is_remainder), k)
        return TopK(top.columns, torch.where(top.scores > 0, self.remainder_scores[rows], -torch.inf))

    def find_topk(self, k: int) -> TopK:
        """Return the exact best `k` that the queries' filter allows. Only rows that need the tail compute it."""
        scores = _mask_disallowed(self.shortlist.queries, self.candidates, self.candidate_scores)
        top = _select_topk(self.candidates, scores, k)
        bounds = self.log_ceilings.minimum(self.tail_scores).maximum(self.remainder_scores)
        rows = (top.scores[:, -1:] < bounds).nonzero()[:, 0]
        if not len(rows):
            return top
        parts = [TopK(top.columns[rows], top.scores[rows]), self._find_tail_topk(rows, k)]
        if self.remainder_scores[0].isfinite():
            parts.append(
                concatenate_topk(self._find_remainder_topk(chunk, k) for chunk in self._split_dense_rows(rows))
            )
        entities, scores = (torch.cat(tensors, 1) for tensors in zip(*parts, strict=True))
        top.columns[rows], top.scores[rows] = _select_topk(entities, scores, k)
        return top
