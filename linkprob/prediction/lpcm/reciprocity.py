"""Reciprocity: the two pairs of a dyad have P(y_ab, y_ba) ∝ exp(η_ab y_ab + η_ba y_ba + ρ y_ab y_ba).

This is the p1 model of Holland and Leinhardt (1981). Given y_ba, the log-odds of y_ab is η_ab + ρ y_ba, so a query
reads ρ as the coefficient of one more term. A fit cannot, since it would count each dyad twice.
"""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import softplus

from linkprob.data.network import Network
from linkprob.ops.segments import search_sorted_keys
from linkprob.prediction.covariates import CovariateEncoder

QUADRATURE_POINT_COUNT = 16


class ReversePairs:
    """The reverse of each observed pair, as each network of a batch records it.

    Attributes:
        covariates: Tensor[network_count, term_count, pair_count].
        is_linked: Tensor[network_count, pair_count].
        is_unknown: Tensor[network_count, pair_count].
    """

    def __init__(self, networks: Sequence[Network], covariate_encoder: CovariateEncoder, pairs: Tensor) -> None:
        self._space = networks[0].space
        self._covariate_encoder = covariate_encoder
        self._edge_ids = [network.edge_ids.to(pairs.device) for network in networks]
        self._unknown_ids = [network.unknown_ids.to(pairs.device) for network in networks]
        network_count, _, pair_count = pairs.shape
        self.covariates = pairs.new_empty(network_count, covariate_encoder.term_count, pair_count, dtype=torch.float32)
        self.is_linked = pairs.new_empty(network_count, pair_count, dtype=torch.bool)
        self.is_unknown = torch.empty_like(self.is_linked)
        self.update(pairs)

    def update(self, pairs: Tensor) -> None:
        """Describe the reverse of a Tensor[network_count, 2, pair_count] in place, since a CUDA graph reads it."""
        reverse_pairs = pairs.flip(1).long()
        self.covariates.copy_(self._covariate_encoder.encode_batch(reverse_pairs))
        for index, pair_ids in enumerate(map(self._space.encode, reverse_pairs)):
            _, self.is_linked[index] = search_sorted_keys(self._edge_ids[index], pair_ids)
            _, self.is_unknown[index] = search_sorted_keys(self._unknown_ids[index], pair_ids)


class Dyads(NamedTuple):
    """The parameters of dyads. The tensors broadcast."""

    eta: Tensor  # the log-odds of a → b, if b → a is a non-link
    reverse_eta: Tensor
    reciprocity: Tensor  # ρ

    def compute_marginal_eta(self) -> Tensor:
        """Return the log-odds of a → b, with b → a summed out."""
        return self.eta + softplus(self.reverse_eta + self.reciprocity) - softplus(self.reverse_eta)

    def compute_log_likelihoods(self, outcomes: Tensor, reverse: ReversePairs) -> Tensor:
        """Return each pair's part of its dyad's log-likelihood.

        A dyad with one link belongs wholly to that link, since a sample of the non-links seldom holds its other pair.
        """
        reverse_outcomes = reverse.is_linked.to(outcomes.dtype)
        conditional_eta = self.reverse_eta + self.reciprocity * outcomes
        reverse_terms = torch.where(reverse.is_unknown, softplus(conditional_eta), reverse_outcomes * conditional_eta)
        log_partition = softplus(self.reverse_eta) + softplus(self.compute_marginal_eta())
        fractions = torch.where(reverse.is_unknown, 1, (1 + outcomes - reverse_outcomes) / 2)
        return fractions * (outcomes * self.eta + reverse_terms - log_partition)

    def sample(self, generator: torch.Generator) -> tuple[Tensor, Tensor]:
        """Return a joint draw of y_ab and y_ba."""
        outcomes = torch.bernoulli(self.compute_marginal_eta().sigmoid(), generator=generator)
        reverse_probabilities = (self.reverse_eta + self.reciprocity * outcomes).sigmoid()
        return outcomes, torch.bernoulli(reverse_probabilities, generator=generator)


def impute_reverse_outcomes(reverse_eta: Tensor, reciprocity: Tensor) -> Tensor:
    """Return the x for which η + ρx is the marginal log-odds: the mean of sigmoid(reverse_eta + tρ) over 0 < t < 1."""
    steps = torch.arange(QUADRATURE_POINT_COUNT, dtype=reverse_eta.dtype, device=reverse_eta.device)
    return (reverse_eta[..., None] + reciprocity * (steps + 0.5) / QUADRATURE_POINT_COUNT).sigmoid().mean(-1)
