"""Bernoulli naive Bayes for each entity: section 4.8 of Goldenberg, Kubica and Komarek (2003)."""

from typing import ClassVar, NamedTuple

import torch
from torch import Tensor, nn

from linkprob.completion.cooccurrence import compute_cooccurrence
from linkprob.completion.linear import LinearCompleter
from linkprob.completion.queries import Queries
from linkprob.completion.tuning import create_refit_factory, tune_hyperparameter
from linkprob.data.linkset import LinkSet
from linkprob.ops.csr import CSRMatrix
from linkprob.ops.device import get_chunk_size
from linkprob.ops.module import create_empty_parameter, rename_keys
from linkprob.ops.segments import scatter_sum
from linkprob.training.progress import ProgressCallback
from linkprob.validation import Auto, validate_choice, validate_positive, validate_unless_auto

STRENGTH_GRID = (0.3, 1.0, 3.0, 10.0, 30.0, 100.0, 300.0, 1000.0, 3000.0)


class _Evidence(NamedTuple):
    """What a feature b contributes to the log-odds of a target a."""

    weights: Tensor  # added when b is present
    bias_terms: Tensor  # the log-likelihood ratio of b's absence


class NaiveBayes(LinearCompleter, registry_name="naive_bayes"):
    """P(b | a) = (C_ab + α f_b) / (n_a + α), and likewise without a. Absent features count too.

    For a pair that never co-occurred, the weight depends only on n_a and n_b. So the weights are a small table over
    the distinct counts, `background`, plus a sparse correction.

    Args:
        smoothing: "frequency" takes f_b as b's own frequency. "laplace" takes f_b = 1/2, which with strength=2 is
            scikit-learn's BernoulliNB, and is at chance when there are many entities.
        strength: α, in pseudo-links, or "auto" to choose by validation.
        refine_steps: The gradient steps on the completion loss after the closed-form fit.
    """

    state_migrations: ClassVar = {2: rename_keys({"level": "count_indices"})}

    count_indices: Tensor  # [entity_count]: the index of each entity's count among the distinct counts

    def __init__(
        self,
        smoothing: str = "frequency",
        strength: float | Auto = "auto",
        refine_steps: int = 0,
        seed: int = 0,
        device: str | torch.device = "auto",
    ) -> None:
        super().__init__(refine_steps, seed, device)
        self.smoothing = validate_choice("smoothing", smoothing, ["frequency", "laplace"])
        self.strength = validate_unless_auto(validate_positive, "strength", strength)
        self.background = create_empty_parameter()
        self.declare("count_indices")

    def _choose_strength(self, links: LinkSet, progress: ProgressCallback) -> float:
        if self.strength != "auto":
            return self.strength
        return tune_hyperparameter(
            self,
            links,
            "strength",
            STRENGTH_GRID,
            progress,
            create_trial=create_refit_factory(self, "strength", refine_steps=0),
        )

    def _compute_evidence(
        self, feature_counts: Tensor, target_counts: Tensor, pair_counts: Tensor | int, link_count: int, strength: float
    ) -> _Evidence:
        """The counts n_b, n_a and C_ab broadcast together."""
        frequencies = 0.5 if self.smoothing == "laplace" else (feature_counts + 0.5) / (link_count + 1)
        prior_counts = strength * frequencies
        neither_counts = (link_count - target_counts - feature_counts + pair_counts).clamp(min=0)
        absent_numerators = target_counts - pair_counts + strength - prior_counts
        log_absent_ratios = (absent_numerators / (neither_counts + strength - prior_counts)).log()
        log_present_ratios = ((pair_counts + prior_counts) / (feature_counts - pair_counts + prior_counts)).log()
        log_normalizers = ((link_count - target_counts + strength) / (target_counts + strength)).log()
        return _Evidence(log_present_ratios - log_absent_ratios, log_absent_ratios + log_normalizers)

    def _fit(self, links: LinkSet, progress: ProgressCallback) -> None:
        strength = self._choose_strength(links, progress)
        link_count = len(links)
        counts = self.counts.double()
        pairs = CSRMatrix.from_scipy(compute_cooccurrence(links), self.device)

        distinct_counts, self.count_indices, multiplicities = counts.unique(return_inverse=True, return_counts=True)
        background = self._compute_evidence(distinct_counts[:, None], distinct_counts, 0, link_count, strength)
        # An entity is not a feature of its own classifier.
        background_bias = multiplicities.double() @ background.bias_terms - background.bias_terms.diagonal()
        bias = (counts / (link_count - counts).clamp(min=0.5)).log() + background_bias[self.count_indices]

        chunk_size = get_chunk_size(self.device)
        chunks = [tensor.split(chunk_size) for tensor in (pairs.get_entry_rows(), pairs.columns, pairs.values)]
        corrections = []
        for features, targets, pair_counts in zip(*chunks, strict=True):
            evidence = self._compute_evidence(counts[features], counts[targets], pair_counts, link_count, strength)
            cells = (self.count_indices[features], self.count_indices[targets])
            corrections.append((evidence.weights - background.weights[cells]).float())
            bias += scatter_sum(targets, evidence.bias_terms - background.bias_terms[cells], self.entity_count)

        self._set_weights(pairs, torch.cat(corrections), bias)
        self.background = nn.Parameter(background.weights.float())
        self.set_fit_metadata(strength=strength)
        self._refine_weights(links, progress)

    def forward(self, queries: Queries) -> Tensor:
        sums_by_count = queries.compute_sum(self.background[self.count_indices[queries.members]])
        background_scores = sums_by_count.gather(1, self.count_indices.expand(queries.query_count, -1))
        return super().forward(queries).add_(background_scores)
