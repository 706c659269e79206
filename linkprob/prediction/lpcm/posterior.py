"""The variational posterior of the LPCM, for a batch of fits."""

from functools import cached_property
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import softplus

from linkprob.ops.module import StateModule
from linkprob.prediction.lpcm.gaussian import Gaussian
from linkprob.prediction.lpcm.geometry import compute_distances, compute_squared_distances, gather_nodes
from linkprob.prediction.lpcm.membership import MembershipDesign
from linkprob.prediction.lpcm.mixture import PRIOR_RATE, PRIOR_SHAPE, Mixture, compute_inverse_gamma_kl
from linkprob.prediction.lpcm.observations import Observations
from linkprob.prediction.lpcm.predictive import PairMoments, compute_predictive_log_odds
from linkprob.prediction.lpcm.reciprocity import Dyads

SOURCE = 0
TARGET = 1
# The ends of a pair at which each node effect acts.
EFFECT_ENDS = {"sociality": (SOURCE, TARGET), "sender": (SOURCE,), "receiver": (TARGET,)}
# The effects that each value of `degree_effects` has. The state holds an index into this.
EFFECT_KINDS: dict[str, tuple[str, ...]] = {
    "none": (),
    "sociality": ("sociality",),
    "sender": ("sender",),
    "receiver": ("receiver",),
    "sender_receiver": ("sender", "receiver"),
}
DISTANCE_EPSILON = 1e-8  # added under the square root, whose gradient at 0 is infinite
MAX_LOG_RATE = 30  # keeps a Poisson rate finite
SHARED_KEY_PREFIXES = ("effect_kind", "mixture.membership_prior.design.")  # of the tensors that all fits share


class LatentValues(NamedTuple):
    """One value of each latent variable, in the shapes of the factors' means."""

    coefficients: Tensor
    effects: Tensor
    positions: Tensor


class Posterior(StateModule):
    """η_ab = β + x_ab·γ + s_a + r_b − ‖z_a − z_b‖ is the log-odds of a link, or the log of its expected count.

    An unshared tensor's first dimension runs over independent fits. Methods take `pairs` as
    Tensor[fit_count or 1, 2, pair_count], and `covariates` as Tensor[fit_count or 1, term_count, pair_count].
    """

    effect_kind: Tensor

    def __init__(
        self, effect_kind: str = "none", poisson: bool = False, membership_design: MembershipDesign | None = None
    ) -> None:
        super().__init__()
        self.poisson = poisson
        self.register_buffer("effect_kind", torch.tensor(list(EFFECT_KINDS).index(effect_kind), device="cpu"))
        self.positions = Gaussian()  # [fit_count, dim, node_count]
        self.effects = Gaussian()  # [fit_count, effect_count, node_count]
        self.coefficients = Gaussian()  # [fit_count, 1 + term_count, 1]: β, then γ
        self.mixture = Mixture(membership_design)

    @property
    def fit_count(self) -> int:
        return self.positions.mean.shape[0]

    @property
    def dim(self) -> int:
        return self.positions.mean.shape[1]

    @property
    def effect_kind_name(self) -> str:
        """The key of EFFECT_KINDS that these fits have."""
        return list(EFFECT_KINDS)[int(self.effect_kind)]

    @cached_property
    def effect_names(self) -> tuple[str, ...]:
        """The name of each row of `effects`."""
        return EFFECT_KINDS[self.effect_kind_name]

    @property
    def factors(self) -> list[Gaussian]:
        """The factors that gradient steps train, in the order of `LatentValues`."""
        return [factor for factor in (self.coefficients, self.effects, self.positions) if factor.mean.numel()]

    @property
    def means(self) -> LatentValues:
        return LatentValues(self.coefficients.mean, self.effects.mean, self.positions.mean)

    def sum_effects(self, values: Tensor, end: int) -> Tensor:
        """Sum the rows of a Tensor[effect_count, node_count] that act at `end`, which is SOURCE or TARGET."""
        rows = [row for row, name in enumerate(self.effect_names) if end in EFFECT_ENDS[name]]
        return values[rows].sum(0)

    def compute_offsets(self, coefficients: Tensor, effects: Tensor, pairs: Tensor, covariates: Tensor) -> Tensor:
        offsets = coefficients[:, 0]
        if covariates.shape[1]:
            offsets = offsets + (coefficients[:, 1:] * covariates).sum(1)
        for row, name in enumerate(self.effect_names):
            for end in EFFECT_ENDS[name]:
                offsets = offsets + gather_nodes(effects[:, row : row + 1], pairs[:, end]).squeeze(1)
        return offsets

    def compute_offset_moments(self, pairs: Tensor, covariates: Tensor) -> tuple[Tensor, Tensor]:
        """Return the mean and the variance of η without the distance, each Tensor[fit_count, pair_count or 1]."""
        mean = self.compute_offsets(self.coefficients.mean, self.effects.mean, pairs, covariates)
        variance = self.compute_offsets(self.coefficients.variance, self.effects.variance, pairs, covariates.square())
        return mean, variance

    def compute_displacement_moments(self, pairs: Tensor) -> tuple[Tensor, Tensor]:
        """Return ‖z̃_a − z̃_b‖² and the variance of z_a − z_b along each axis, each Tensor[fit_count, pair_count]."""
        variance = self.positions.variance
        squared_distances = compute_squared_distances(self.positions.mean, pairs)
        displacement_variance = gather_nodes(variance, pairs[:, SOURCE]) + gather_nodes(variance, pairs[:, TARGET])
        return squared_distances, displacement_variance[:, 0]

    def compute_pair_moments(self, pairs: Tensor, covariates: Tensor) -> PairMoments:
        return PairMoments(*self.compute_offset_moments(pairs, covariates), *self.compute_displacement_moments(pairs))

    def predict_log_odds(self, pairs: Tensor, covariates: Tensor) -> Tensor:
        """Return Tensor[fit_count, pair_count] with the log-odds of the posterior-predictive probability of a link."""
        return compute_predictive_log_odds(self.compute_pair_moments(pairs, covariates), self.dim, self.poisson)

    def sample(self, generator: torch.Generator) -> LatentValues:
        """Return one reparameterized draw for each fit."""
        effects = self.effects.sample(generator) if self.effect_names else self.effects.mean
        return LatentValues(self.coefficients.sample(generator), effects, self.positions.sample(generator))

    def compute_eta(
        self, values: LatentValues, pairs: Tensor, covariates: Tensor, distance_epsilon: float = DISTANCE_EPSILON
    ) -> Tensor:
        """Return Tensor[fit_count, pair_count] with η at `values`."""
        offsets = self.compute_offsets(values.coefficients, values.effects, pairs, covariates)
        return offsets - compute_distances(values.positions, pairs, distance_epsilon)

    def compute_dyads(
        self,
        values: LatentValues,
        pairs: Tensor,
        covariates: Tensor,
        reverse_covariates: Tensor,
        distance_epsilon: float = DISTANCE_EPSILON,
    ) -> Dyads:
        """Return the dyads of `pairs` at `values`, in a model whose last term is reciprocity."""
        coefficients = values.coefficients[:, :-1]
        distances = compute_distances(values.positions, pairs, distance_epsilon)
        offsets = self.compute_offsets(coefficients, values.effects, pairs, covariates[:, :-1])
        reverse_offsets = self.compute_offsets(coefficients, values.effects, pairs.flip(1), reverse_covariates[:, :-1])
        return Dyads(offsets - distances, reverse_offsets - distances, values.coefficients[:, -1])

    def compute_log_partition(self, eta: Tensor) -> Tensor:
        """Return −log P(outcome = 0), elementwise: log(1 + exp η), or exp η for counts."""
        return eta.clamp(max=MAX_LOG_RATE).exp() if self.poisson else softplus(eta)

    def _sum_log_likelihood(self, observations: Observations, eta: Tensor, partition_eta: Tensor) -> Tensor:
        log_partition = self.compute_log_partition(partition_eta)
        return (observations.outcomes * eta - observations.weights * log_partition).sum(1)

    def compute_log_likelihood(
        self, values: LatentValues, observations: Observations, distance_epsilon: float = DISTANCE_EPSILON
    ) -> Tensor:
        """Return Tensor[fit_count] with the log-likelihood at `values`."""
        if (reverse := observations.reverse) is not None:
            pairs = observations.pairs
            dyads = self.compute_dyads(values, pairs, observations.covariates, reverse.covariates, distance_epsilon)
            return (observations.weights * dyads.compute_log_likelihoods(observations.outcomes, reverse)).sum(1)
        eta = self.compute_eta(values, observations.pairs, observations.covariates, distance_epsilon)
        return self._sum_log_likelihood(observations, eta, eta)

    def compute_sampled_log_likelihood(self, observations: Observations, generator: torch.Generator) -> Tensor:
        """Return Tensor[fit_count], an unbiased estimate of the expected log-likelihood."""
        return self.compute_log_likelihood(self.sample(generator), observations)

    def compute_paper_log_likelihood(self, observations: Observations) -> Tensor:
        """Return Tensor[fit_count] with the paper's closed form, Σ y (ξ̃ − D) − log(1 + exp(ξ̃ − D + ψ̃²/2))."""
        moments = self.compute_pair_moments(observations.pairs, observations.covariates)
        eta = moments.offset - (moments.squared_distance + self.dim * moments.displacement_variance).sqrt()
        return self._sum_log_likelihood(observations, eta, eta + moments.offset_variance / 2)

    def compute_plug_in_log_likelihood(
        self, observations: Observations, distance_epsilon: float = DISTANCE_EPSILON
    ) -> Tensor:
        """Return Tensor[fit_count] with the log-likelihood at the posterior means."""
        return self.compute_log_likelihood(self.means, observations, distance_epsilon)

    def _compute_effect_variance_factor(self) -> tuple[Tensor, Tensor]:
        """Return the shape and the rate of the inverse gamma factor of each effect's variance."""
        node_count = self.effects.mean.shape[2]
        rate = PRIOR_RATE + (self.effects.mean.square() + self.effects.variance).sum(2, keepdim=True) / 2
        return torch.full_like(rate, PRIOR_SHAPE + node_count / 2), rate

    @torch.no_grad()
    def update_priors(self) -> None:
        """Run the closed-form updates, and set the priors that they imply for the positions and effects."""
        self.mixture.update(self.positions.mean, self.positions.variance)
        mean, precision = self.mixture.compute_position_prior()
        self.positions.prior_mean.copy_(mean)
        self.positions.prior_precision.copy_(precision)
        if self.effect_names:
            shape, rate = self._compute_effect_variance_factor()
            self.effects.prior_precision.copy_(shape / rate)

    @torch.no_grad()
    def compute_kl(self) -> Tensor:
        """Return Tensor[fit_count] with KL(q ‖ prior). The ELBO is the expected log-likelihood minus this."""
        kl = self.mixture.compute_kl(self.positions.mean, self.positions.variance) + self.coefficients.compute_kl()
        if self.effect_names:
            node_count = self.effects.mean.shape[2]
            shape, rate = self._compute_effect_variance_factor()
            jensen_gap = node_count * (shape.log() - shape.digamma()) / 2
            kl += self.effects.compute_kl() + (compute_inverse_gamma_kl(shape, rate) + jensen_gap).sum((1, 2))
        return kl

    def select_fits(self, fits: Tensor | int) -> Posterior:
        """Return a copy with only the fits at the given indices, in that order."""
        indices = [fits] if isinstance(fits, int) else fits
        state = {
            key: tensor if key.startswith(SHARED_KEY_PREFIXES) else tensor[indices]
            for key, tensor in self.state_dict().items()
        }
        selected = Posterior(poisson=self.poisson).to(self.positions.mean.device)
        selected.load_state_dict(state)
        return selected
