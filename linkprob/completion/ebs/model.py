"""Empirical Bayes screening (DuMouchel and Pregibon 2001), as in section 4.7 of Goldenberg et al. (2003)."""

from functools import partial
from itertools import combinations
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor

from linkprob.completion.cooccurrence import compute_cooccurrence
from linkprob.completion.ebs.loglinear import compute_expected_counts
from linkprob.completion.ebs.prior import GammaPrior, fit_prior, sample_itemsets
from linkprob.completion.link_index import LinkIndex
from linkprob.completion.queries import Queries
from linkprob.completion.sparse_terms import ScoreTerms, SparseTermCompleter
from linkprob.completion.tensor_base import SPARSE_ENTRY_COST
from linkprob.data.linkset import LinkSet
from linkprob.ops.csr import CSRMatrix
from linkprob.ops.device import get_chunk_size
from linkprob.ops.module import rename_keys
from linkprob.ops.segments import coalesce_entries, lookup_values, partition_by_cost, scatter_sum
from linkprob.training.progress import ProgressCallback, ProgressEvent
from linkprob.validation import validate_choice

PRIOR_ITEMSET_COUNT = 2000


class EBS(SparseTermCompleter, registry_name="ebs"):
    """score(a) = exp ψ(α + n) / (β + e), for the itemset q ∪ {a}.

    n is the number of links that contain the itemset, and e the number expected from its pairs alone.

    Args:
        max_size: Of an itemset. A longer query is truncated to its max_size − 1 rarest members.
        rank_by: "ratio" is the score above. "count" is the posterior expected count, e (α + n) / (β + e).
    """

    scores_empty_queries = True
    state_migrations: ClassVar = {2: rename_keys({"total": "link_count"})}

    priors: Tensor  # float64 [max_size + 1, 2]: α and β for each itemset size
    link_count: Tensor  # int64 []

    def __init__(
        self, max_size: int = 6, rank_by: str = "ratio", seed: int = 0, device: str | torch.device = "auto"
    ) -> None:
        super().__init__(seed, device)
        self.max_size = int(validate_choice("max_size", max_size, range(2, 11)))
        self.rank_by = validate_choice("rank_by", rank_by, ["ratio", "count"])
        self.index = LinkIndex()
        self.pairs = CSRMatrix()
        self.declare("priors", "link_count")

    def _fit(self, links: LinkSet, progress: ProgressCallback) -> None:
        self.pairs = CSRMatrix.from_scipy(compute_cooccurrence(links), self.device)
        self.link_count = self.tensor(len(links))
        self.index.build_index(links, self.device)
        rng = np.random.default_rng(self.seed)
        priors = {}
        for size in range(2, self.max_size + 1):
            progress(ProgressEvent("ebs priors", size, self.max_size))
            priors[size] = self._fit_prior(self.tensor(sample_itemsets(links, size, PRIOR_ITEMSET_COUNT, rng)))
        self.priors = self.tensor([priors.get(size, GammaPrior()) for size in range(self.max_size + 1)], torch.float64)
        self.set_fit_metadata(priors=priors)

    def _fit_prior(self, itemsets: Tensor) -> GammaPrior:
        """Fit to Tensor[itemset_count, size], which was sampled in proportion to the observed counts."""
        queries = Queries.from_matrix(itemsets)
        chunks = queries.split(partition_by_cost(self._estimate_term_costs(queries), get_chunk_size(self.device)))
        observed_counts = torch.cat([self._count_supersets(chunk) for chunk in chunks]).double().cpu().numpy()
        expected_counts = compute_expected_counts(
            self.counts[itemsets.T], self._get_pair_counts(itemsets.T), int(self.link_count)
        )
        return fit_prior(observed_counts, expected_counts.cpu().numpy(), weights=1 / observed_counts)

    def _count_supersets(self, itemsets: Queries) -> Tensor:
        query_index, link_index = self.index.find_supersets(itemsets)
        return scatter_sum(query_index, self.index.repeat_counts[link_index], itemsets.query_count)

    def _get_pair_counts(self, itemsets: Tensor) -> Tensor:
        """Map Tensor[size, itemset_count] to Tensor[pair_count, itemset_count]."""
        return torch.stack([self.pairs.get_values(first, second) for first, second in combinations(itemsets, 2)])

    def _estimate_term_costs(self, queries: Queries) -> Tensor:
        rarest = queries.select_rarest(1)
        link_counts = rarest.compute_sum(self.counts[rarest.members])
        return SPARSE_ENTRY_COST * self.max_size * link_counts

    def _compute_posterior(self, size: Tensor | int, observed_counts: Tensor, expected_counts: Tensor) -> Tensor:
        alpha, beta = self.priors[size].unbind(-1)
        if self.rank_by == "ratio":
            numerators = (alpha + observed_counts).digamma().exp()
        else:
            numerators = expected_counts * (alpha + observed_counts)
        return (numerators / (beta + expected_counts)).float()

    def _find_possible_itemsets(self, members: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Extend Tensor[query_count, size] to the itemsets in which every pair has co-occurred.

        Returns:
            Each itemset's row of `members`, its added entity, and its expected count.
        """
        rows, candidates, _ = self.pairs.gather_rows(members[:, 0])
        for column in members.T[1:]:
            has_cooccurred = self.pairs.get_values(column[rows], candidates) > 0
            rows = rows[has_cooccurred]
            candidates = candidates[has_cooccurred]
        itemsets = torch.cat([members[rows].T, candidates[None]])
        pair_counts = self._get_pair_counts(itemsets)
        is_possible = pair_counts.all(0)
        expected_counts = compute_expected_counts(
            self.counts[itemsets[:, is_possible]], pair_counts[:, is_possible], int(self.link_count)
        )
        return rows[is_possible], candidates[is_possible], expected_counts

    def _count_extended_supersets(self, queries: Queries) -> tuple[Tensor, Tensor]:
        """Return sorted keys query × entity_count + entity, and the number of links that contain both."""
        query_index, link_index = self.index.find_supersets(queries)
        superset_indices, entities, _ = self.index.members.gather_rows(link_index)
        keys = query_index[superset_indices] * self.entity_count + entities
        return coalesce_entries(keys, self.index.repeat_counts[link_index][superset_indices])

    def _compute_unobserved_scores(self, queries: Queries, query_index: Tensor, entities: Tensor) -> Tensor:
        """Score the itemsets with a pair that never co-occurred. From three entities up, that makes e zero too."""
        member_fractions = queries.compute_sum(self.counts[queries.members]).double() / self.link_count
        expected_counts = (member_fractions * (queries.sizes == 1))[query_index] * self.counts[entities]
        sizes = queries.sizes[query_index]
        scores = self._compute_posterior(sizes + 1, expected_counts.new_zeros(()), expected_counts)
        return torch.where(sizes == 0, self.counts[entities], scores)

    def _compute_terms(self, queries: Queries) -> ScoreTerms:
        queries = queries.select_rarest(self.max_size - 1)
        cells = [(queries.members[:0], queries.members[:0], self.priors.new_empty(0))]
        for size in queries.sizes[queries.sizes > 0].unique().tolist():
            rows = (queries.sizes == size).nonzero()[:, 0]
            members = queries.select(rows).members.view(len(rows), size)
            itemset_rows, candidates, expected_counts = self._find_possible_itemsets(members)
            cells.append((rows[itemset_rows], candidates, expected_counts))
        query_index, entities, expected_counts = map(torch.cat, zip(*cells, strict=True))
        keys = query_index * self.entity_count + entities
        observed_counts = lookup_values(*self._count_extended_supersets(queries), keys)

        # By query size: popularity, then the effect of the candidate's count on e, then none.
        counts = self.counts.float()
        rankings = torch.stack([counts, -counts if self.rank_by == "ratio" else counts, torch.zeros_like(counts)])
        return ScoreTerms(
            compute_defaults=partial(self._compute_unobserved_scores, queries),
            rankings=rankings,
            ranking_index=queries.sizes.clamp(max=2),
            query_index=query_index,
            entities=entities,
            values=self._compute_posterior(queries.sizes[query_index] + 1, observed_counts, expected_counts),
            replaces_defaults=True,
        )
