"""The exact log posterior density of the LPCM over unconstrained parameters, with the memberships summed out."""

from typing import NamedTuple

import torch
from torch import Tensor

from linkprob.data.network import Network
from linkprob.prediction.covariates import CovariateEncoder
from linkprob.prediction.lpcm.dense_likelihood import DenseLikelihood
from linkprob.prediction.lpcm.geometry import compute_squared_center_distances
from linkprob.prediction.lpcm.membership import PRIOR_COEFFICIENT_VARIANCE
from linkprob.prediction.lpcm.mixture import PRIOR_CENTER_VARIANCE, PRIOR_CONCENTRATION, PRIOR_RATE, PRIOR_SHAPE
from linkprob.prediction.lpcm.observations import Observations
from linkprob.prediction.lpcm.posterior import LatentValues, Posterior


class Parameters(NamedTuple):
    """The views of a Tensor[chain_count, parameter_count]. The effects' variances are integrated out."""

    points: Tensor  # [chain_count, dim, node_count + group_count]: the positions, then the groups' centers
    coefficients: Tensor  # [chain_count, 1 + term_count, 1]
    effects: Tensor  # [chain_count, effect_count, node_count]
    log_variances: Tensor  # [chain_count, group_count, 1]
    # [chain_count, group_count, feature_count]: the membership prior's coefficients, or without covariates the
    # logarithms of the gamma variables whose normalized values are the Dirichlet weights.
    logits: Tensor

    @property
    def positions(self) -> Tensor:
        return self.points[..., : self.effects.shape[2]]

    @property
    def centers(self) -> Tensor:
        """Tensor[chain_count, dim, group_count]."""
        return self.points[..., self.effects.shape[2] :]

    @property
    def latent_values(self) -> LatentValues:
        return LatentValues(self.coefficients, self.effects, self.positions)

    def flatten(self) -> Tensor:
        return torch.cat([values.flatten(1) for values in self], 1)


class PosteriorDensity:
    """The density that `posterior`, which has one fit, approximates on `network`.

    The value comes from the likelihood that the fit uses. The gradient is written out, which makes it several times
    faster; it only steers proposals, so an error in it could not bias a sample.

    Attributes:
        mean: The variational fit, as the parameters of one chain.
        variance: Its variances.
    """

    def __init__(
        self, posterior: Posterior, encoder: CovariateEncoder, network: Network, generator: torch.Generator
    ) -> None:
        self._posterior = posterior
        self._observations = Observations(
            [network], encoder, generator, poisson=posterior.poisson, max_control_count=network.non_link_count
        )
        self.likelihood = DenseLikelihood(posterior, [network], encoder)
        self._coefficient_precision = posterior.coefficients.prior_precision
        mixture = posterior.mixture
        prior = mixture.membership_prior
        self._has_membership_covariates = prior.has_covariates
        self._features = prior.design.features if prior.has_covariates else torch.ones_like(mixture.memberships[0, :1])

        groups = mixture.is_active[0, :, 0]
        logits = prior.coefficients if prior.has_covariates else mixture.concentration.log()
        self.mean = Parameters(
            points=torch.cat([posterior.positions.mean, mixture.centers[:, groups].mT], 2),
            coefficients=posterior.coefficients.mean,
            effects=posterior.effects.mean,
            log_variances=-mixture.precision[:, groups].log(),
            logits=logits[:, groups],
        )
        point_variances = torch.cat([posterior.positions.variance, mixture.center_variance[:, groups].mT], 2)
        self.variance = Parameters(
            points=point_variances.expand_as(self.mean.points),
            coefficients=posterior.coefficients.variance,
            effects=posterior.effects.variance,
            log_variances=1 / mixture.shape[:, groups],
            logits=(1 / mixture.concentration[:, groups]).expand_as(self.mean.logits),
        )
        self._sizes = [values.numel() for values in self.mean]
        self._shapes = [values.shape[1:] for values in self.mean]

    def unflatten(self, state: Tensor) -> Parameters:
        blocks = zip(state.split(self._sizes, 1), self._shapes, strict=True)
        return Parameters(*(block.view(len(state), *shape) for block, shape in blocks))

    def compute_log_weights(self, parameters: Parameters) -> Tensor:
        """Return Tensor[chain_count, group_count, node_count] with each node's prior log-probability of each group."""
        return (parameters.logits @ self._features).log_softmax(1)

    def compute_group_log_joint(self, parameters: Parameters) -> Tensor:
        """Return Tensor[chain_count, group_count, node_count] with log p(z, group), up to a constant."""
        dim = parameters.points.shape[1]
        squared_distances = compute_squared_center_distances(parameters.positions, parameters.centers.mT)
        log_weights = self.compute_log_weights(parameters)
        return log_weights - (dim * parameters.log_variances + squared_distances / parameters.log_variances.exp()) / 2

    def _compute_effect_variance_posterior(self, effects: Tensor) -> tuple[float, Tensor]:
        """Return the shape and the rate of the inverse gamma distribution of each effect's variance."""
        return PRIOR_SHAPE + effects.shape[2] / 2, PRIOR_RATE + effects.square().sum(2, keepdim=True) / 2

    def compute_log_density(self, state: Tensor) -> Tensor:
        """Return Tensor[chain_count], up to a constant."""
        parameters = self.unflatten(state)
        logits = parameters.logits
        if self._has_membership_covariates:
            logit_terms = -logits.square() / (2 * PRIOR_COEFFICIENT_VARIANCE)
        else:
            logit_terms = PRIOR_CONCENTRATION * logits - logits.exp()
        effect_shape, effect_rate = self._compute_effect_variance_posterior(parameters.effects)
        prior_terms = [
            self.compute_group_log_joint(parameters).logsumexp(1, keepdim=True),
            -parameters.centers.square() / (2 * PRIOR_CENTER_VARIANCE),
            -PRIOR_SHAPE * parameters.log_variances - PRIOR_RATE / parameters.log_variances.exp(),
            logit_terms,
            -effect_shape * effect_rate.log(),
            -self._coefficient_precision * parameters.coefficients.square() / 2,
        ]
        log_prior = torch.cat([terms.flatten(1) for terms in prior_terms], 1).sum(1)
        return log_prior + self._posterior.compute_log_likelihood(parameters.latent_values, self._observations)

    def compute_gradient(self, state: Tensor) -> Tensor:
        """Return the gradient of `compute_log_density`, in the shape of `state`."""
        parameters = self.unflatten(state)
        values = parameters.latent_values
        centers = parameters.centers
        gradients = self.likelihood.compute_gradients(values)
        gradients.coefficients.addcmul_(self._coefficient_precision, values.coefficients, value=-1)
        if self._posterior.effect_names:
            effect_shape, effect_rate = self._compute_effect_variance_posterior(values.effects)
            gradients.effects.addcdiv_(values.effects, effect_rate, value=-effect_shape)

        half_dim = centers.shape[1] / 2
        precisions = parameters.log_variances.neg().exp_()
        displacements = values.positions[:, None] - centers.mT[..., None]
        forces = displacements * precisions[..., None]
        energies = (displacements * forces).sum(2).mul_(0.5)
        node_logits = parameters.logits @ self._features
        memberships = (node_logits - energies).sub_(parameters.log_variances, alpha=half_dim).softmax(1)
        forces *= memberships[:, :, None]
        position_gradient = gradients.positions.sub_(forces.sum(1))
        center_gradient = forces.sum(3).mT.sub_(centers, alpha=1 / PRIOR_CENTER_VARIANCE)
        variance_gradient = energies.sub_(half_dim).mul_(memberships).sum(2, keepdim=True)
        variance_gradient.add_(precisions, alpha=PRIOR_RATE).sub_(PRIOR_SHAPE)

        logit_gradient = memberships.sub_(node_logits.softmax(1)) @ self._features.T
        if self._has_membership_covariates:
            logit_gradient.sub_(parameters.logits, alpha=1 / PRIOR_COEFFICIENT_VARIANCE)
        else:
            logit_gradient.sub_(parameters.logits.exp()).add_(PRIOR_CONCENTRATION)
        point_gradient = torch.cat([position_gradient, center_gradient], 2)
        return Parameters(
            point_gradient, gradients.coefficients, gradients.effects, variance_gradient, logit_gradient
        ).flatten()
