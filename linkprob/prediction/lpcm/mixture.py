"""The variational mixture of spherical Gaussians from which positions are drawn."""

import math
from collections.abc import Sequence
from typing import ClassVar

import torch
from torch import Tensor
from torch.special import digamma, gammaln

from linkprob.ops.module import State, StateModule, rename_keys
from linkprob.prediction.lpcm.geometry import compute_squared_center_distances
from linkprob.prediction.lpcm.kmeans import cluster_points
from linkprob.prediction.lpcm.membership import MembershipDesign, MembershipPrior

# Distances are in log-odds, so the priors mean the same on every network.
PRIOR_CONCENTRATION = 3.0  # weights ~ Dirichlet
PRIOR_CENTER_VARIANCE = 50.0  # centers ~ normal
PRIOR_SHAPE = 2.0  # variances ~ inverse gamma
PRIOR_RATE = 1.0
MIN_CENTER_SEPARATION = 1.0  # of distinct groups, in standard deviations
# Ascent steps on the membership prior's coefficients.
INITIAL_LOGIT_ITERATION_COUNT = 50
LOGIT_ITERATION_COUNT = 3


def compute_inverse_gamma_kl(shape: Tensor, rate: Tensor) -> Tensor:
    """Return the elementwise KL divergence of inverse gamma factors from the prior on variances."""
    log_normalizer_ratio = math.lgamma(PRIOR_SHAPE) - gammaln(shape) + PRIOR_SHAPE * (rate / PRIOR_RATE).log()
    return (shape - PRIOR_SHAPE) * digamma(shape) + log_normalizer_ratio + shape * (PRIOR_RATE - rate) / rate


def compute_position_entropy(variance: Tensor, dim: int) -> Tensor:
    """Return Tensor[fit_count] for spherical normal factors with the variances Tensor[fit_count, 1, node_count]."""
    return dim / 2 * (2 * math.pi * math.e * variance).log().sum((1, 2))


def _migrate_to_version_3(state: State) -> State:
    """Add a membership prior without covariates."""
    prior = MembershipPrior()
    if state["is_active"].dim() > 1:  # unlike an unfitted mixture
        prior.reset_parameters(state["is_active"])
    return state | prior.state_dict(prefix="membership_prior.")


class Mixture(StateModule):
    """The factors of memberships, weights, centers and variances. All updates are closed-form.

    Methods take the positions' `mean`, Tensor[fit_count, dim, node_count], and their `variance`,
    Tensor[fit_count, 1, node_count].

    Args:
        membership_design: With covariates, `membership_prior` replaces the Dirichlet weights. `concentration` then
            gives only the weights of a node whose covariates are unknown.
    """

    state_migrations: ClassVar = {
        2: rename_keys({"centres": "centers", "centre_variance": "center_variance", "active": "is_active"}),
        3: _migrate_to_version_3,
    }

    memberships: Tensor  # [fit_count, group_count, node_count]
    centers: Tensor  # [fit_count, group_count, dim]
    # The remaining tensors are [fit_count, group_count, 1].
    is_active: Tensor  # fits in one batch may have different group counts
    concentration: Tensor
    center_variance: Tensor
    shape: Tensor
    rate: Tensor

    def __init__(self, membership_design: MembershipDesign | None = None) -> None:
        super().__init__()
        self.declare("memberships", "centers", "is_active", "concentration", "center_variance", "shape", "rate")
        self.membership_prior = MembershipPrior(membership_design)

    @torch.no_grad()
    def reset_parameters(
        self,
        mean: Tensor,
        variance: Tensor,
        group_counts: Sequence[int],
        generator: torch.Generator,
        memberships: Tensor | None = None,
    ) -> None:
        """Start from `memberships` or else from k-means, with each fit's own number of groups."""
        group_indices = torch.arange(max(group_counts), device=mean.device)
        self.is_active = (group_indices < torch.tensor(group_counts, device=mean.device)[:, None])[..., None]
        self.memberships = cluster_points(mean, self.is_active, generator) if memberships is None else memberships
        self.centers = mean.new_zeros(*self.is_active.shape[:2], mean.shape[1])
        for name in ("concentration", "center_variance", "shape", "rate"):
            setattr(self, name, torch.ones_like(self.is_active, dtype=mean.dtype))
        self.membership_prior.reset_parameters(self.is_active)
        self._update_groups(mean, variance, INITIAL_LOGIT_ITERATION_COUNT)

    @property
    def group_count(self) -> int:
        """The largest among the fits."""
        return self.is_active.shape[1]

    @property
    def group_counts(self) -> list[int]:
        """That of each fit."""
        return self.is_active.sum((1, 2)).tolist()

    @property
    def precision(self) -> Tensor:
        """The expected precision of each group."""
        return self.shape / self.rate

    def count_distinct_groups(self) -> int:
        """Return how many groups of the first fit are some node's likeliest. Coincident groups count once."""
        groups = self.memberships[0].argmax(0).unique()
        centers = self.centers[0, groups]
        stds = self.precision[0, groups].rsqrt()
        is_coincident = torch.cdist(centers, centers) < MIN_CENTER_SEPARATION * stds.minimum(stds.T)
        return int((~is_coincident.tril(-1).any(1)).sum())

    def update(self, mean: Tensor, variance: Tensor) -> None:
        """Run one round of coordinate ascent, in place."""
        self.memberships.copy_(self.compute_log_joint(mean, variance).softmax(1))
        self._update_groups(mean, variance, LOGIT_ITERATION_COUNT)

    def _update_groups(self, mean: Tensor, variance: Tensor, logit_iteration_count: int) -> None:
        if self.membership_prior.has_covariates:
            self.membership_prior.update(self.memberships, self.is_active, logit_iteration_count)
        group_sizes = self.memberships.sum(2, keepdim=True)
        self.concentration.copy_(PRIOR_CONCENTRATION + group_sizes)
        self.center_variance.copy_(1 / (1 / PRIOR_CENTER_VARIANCE + self.precision * group_sizes))
        self.centers.copy_(self.center_variance * self.precision * (self.memberships @ mean.mT))
        squared_distances = self._compute_expected_squared_distances(mean, variance)
        self.shape.copy_(PRIOR_SHAPE + mean.shape[1] * group_sizes / 2)
        self.rate.copy_(PRIOR_RATE + (self.memberships * squared_distances).sum(2, keepdim=True) / 2)

    def _compute_expected_squared_distances(self, mean: Tensor, variance: Tensor) -> Tensor:
        """Return Tensor[fit_count, group_count, node_count] with E‖z − μ‖²."""
        dim = mean.shape[1]
        return compute_squared_center_distances(mean, self.centers) + dim * (variance + self.center_variance)

    def _compute_expected_log_weights(self) -> Tensor:
        if self.membership_prior.has_covariates:
            return self.membership_prior.compute_log_weights(self.is_active)
        return digamma(self.concentration) - digamma((self.concentration * self.is_active).sum(1, keepdim=True))

    def compute_log_joint(self, mean: Tensor, variance: Tensor) -> Tensor:
        """Return Tensor[fit_count, group_count, node_count] with E log p(z, group)."""
        log_normalizers = mean.shape[1] * (digamma(self.shape) - (2 * math.pi * self.rate).log()) / 2
        constants = (self._compute_expected_log_weights() + log_normalizers).masked_fill(~self.is_active, -torch.inf)
        return constants - self.precision / 2 * self._compute_expected_squared_distances(mean, variance)

    def compute_position_prior(self) -> tuple[Tensor, Tensor]:
        """Return the mean and the precision of the normal prior that the groups imply for each position."""
        weighted_precisions = self.memberships * self.precision
        precision = weighted_precisions.sum(1, keepdim=True)
        return self.centers.mT @ weighted_precisions / precision, precision

    def compute_log_density(self, mean: Tensor, variance: Tensor | float) -> Tensor:
        """Return Tensor[fit_count] with E log p(z), at point estimates of the weights, centers and variances."""
        dim = mean.shape[1]
        log_weights = self.memberships.mean(2, keepdim=True).log()
        if self.membership_prior.has_covariates:
            log_weights = self.membership_prior.compute_log_weights(self.is_active)
        squared_distances = compute_squared_center_distances(mean, self.centers) + dim * variance
        constants = log_weights + dim / 2 * (self.precision / (2 * math.pi)).log()
        return (constants - self.precision / 2 * squared_distances).logsumexp(1).sum(1)

    def compute_kl(self, mean: Tensor, variance: Tensor) -> Tensor:
        """Return Tensor[fit_count] with the KL divergence of the positions and the mixture, at optimal memberships."""
        dim = mean.shape[1]
        expected_log_prior = self.compute_log_joint(mean, variance).logsumexp(1).sum(1)
        position_kl = -expected_log_prior - compute_position_entropy(variance, dim)

        variance_ratio = self.center_variance / PRIOR_CENTER_VARIANCE
        squared_norms = self.centers.square().sum(2, keepdim=True)
        center_kl = (dim * (variance_ratio - 1 - variance_ratio.log()) + squared_norms / PRIOR_CENTER_VARIANCE) / 2
        variance_kl = compute_inverse_gamma_kl(self.shape, self.rate)
        group_kl = ((center_kl + variance_kl) * self.is_active).sum((1, 2))
        return position_kl + group_kl + self._compute_weight_kl()

    def _compute_weight_kl(self) -> Tensor:
        if self.membership_prior.has_covariates:
            return self.membership_prior.compute_kl(self.is_active)
        group_terms = (self.concentration - PRIOR_CONCENTRATION) * self._compute_expected_log_weights()
        group_terms = group_terms + math.lgamma(PRIOR_CONCENTRATION) - gammaln(self.concentration)
        total_concentration = (self.concentration * self.is_active).sum((1, 2))
        total_prior_concentration = PRIOR_CONCENTRATION * self.is_active.sum((1, 2), dtype=self.concentration.dtype)
        total_terms = gammaln(total_concentration) - gammaln(total_prior_concentration)
        return (group_terms * self.is_active).sum((1, 2)) + total_terms
