"""The coefficients' posterior variances by linear response (Giordano, Broderick and Jordan 2015).

A mean-field factor has the variance of a coefficient with everything else held fixed. The inverse of the ELBO's Hessian
lets the positions, the degree effects and the groups respond. The Hessian is taken in its Gauss-Newton form, which is
positive definite, and is inverted by conjugate gradients at a cost linear in the edges.
"""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import pad

from linkprob.data.network import Network
from linkprob.ops.conjugate_gradients import solve_conjugate_gradients
from linkprob.ops.device import get_chunk_size
from linkprob.prediction.covariates import CovariateEncoder
from linkprob.prediction.lpcm.inference.pair_information import PairInformation, PairSample
from linkprob.prediction.lpcm.mixture import PRIOR_CENTER_VARIANCE, PRIOR_SHAPE
from linkprob.prediction.lpcm.posterior import LatentValues, Posterior

MAX_SYSTEM_COUNT = 16  # solved at once
MAX_ITERATION_COUNT = 100
TOLERANCE = 0.02  # of the residual; the error in a variance is of second order
LOG_STD_PRIOR_PRECISION = 4 * PRIOR_SHAPE  # the curvature of the inverse gamma prior at its mode


class Changes(NamedTuple):
    """Changes of the variational means. The first dimension runs over the linear systems."""

    coefficients: Tensor  # [system_count, 1 + term_count, 1]
    effects: Tensor  # [system_count, effect_count, node_count]
    positions: Tensor  # [system_count, dim, node_count]
    centers: Tensor  # [system_count, dim, group_count]
    log_stds: Tensor  # [system_count, 1, group_count], of the groups


class ELBOHessian:
    """The Hessian of the negative ELBO by the variational means of `posterior`, which has one fit to `network`.

    Attributes:
        inverse_diagonal: Tensor[1, parameter_count], the mean-field variances.
    """

    def __init__(
        self, posterior: Posterior, encoder: CovariateEncoder, network: Network, generator: torch.Generator
    ) -> None:
        self._posterior = posterior
        sample = PairSample(network, generator)
        system_count = min(encoder.term_count, MAX_SYSTEM_COUNT)
        chunk_size = get_chunk_size(generator.device) // (system_count * (posterior.dim + encoder.term_count))
        self._information = [
            PairInformation(posterior, encoder, sample, pairs, generator) for pairs in sample.pairs.split(chunk_size, 1)
        ]
        mixture = posterior.mixture
        weighted_precisions = mixture.memberships * mixture.precision
        self._group_fractions = weighted_precisions / weighted_precisions.sum(1, keepdim=True)
        variances = Changes(
            coefficients=posterior.coefficients.variance,
            effects=posterior.effects.variance,
            positions=posterior.positions.variance.expand_as(posterior.positions.mean),
            centers=mixture.center_variance.expand_as(mixture.centers).mT,
            log_stds=1 / (2 * mixture.shape.mT),
        )
        self.inverse_diagonal = torch.cat([block.flatten(1) for block in variances], 1)
        self._shapes = [block.shape[1:] for block in variances]

    def _unflatten(self, vectors: Tensor) -> Changes:
        blocks = zip(vectors.split([shape.numel() for shape in self._shapes], 1), self._shapes, strict=True)
        return Changes(*(block.view(len(vectors), *shape) for block, shape in blocks))

    def _compute_prior_quadratic_form(self, changes: Changes) -> Tensor:
        posterior = self._posterior
        # The prior charges a position only for what its group's shift and spread do not explain.
        group_shifts = changes.centers - changes.log_stds * posterior.mixture.centers.mT
        explained = group_shifts @ self._group_fractions
        explained = explained + (changes.log_stds @ self._group_fractions) * posterior.positions.mean
        terms = [
            posterior.coefficients.prior_precision * changes.coefficients.square(),
            posterior.effects.prior_precision * changes.effects.square(),
            posterior.positions.prior_precision * (changes.positions - explained).square(),
            changes.centers.square() / PRIOR_CENTER_VARIANCE,
            changes.log_stds.square() * LOG_STD_PRIOR_PRECISION,
        ]
        return torch.stack([values.sum() for values in terms]).sum()

    @torch.enable_grad()
    def multiply(self, vectors: Tensor) -> Tensor:
        """Return the product with each row of a Tensor[system_count, parameter_count]."""
        vectors = vectors.detach().requires_grad_()
        self._compute_prior_quadratic_form(self._unflatten(vectors)).backward(inputs=[vectors])
        for information in self._information:
            changes = self._unflatten(vectors)
            latent_changes = LatentValues(changes.coefficients, changes.effects, changes.positions)
            information.compute_quadratic_form(latent_changes).backward(inputs=[vectors])
        assert vectors.grad is not None
        return vectors.grad / 2


@torch.no_grad()
def compute_response_variances(
    posterior: Posterior, encoder: CovariateEncoder, network: Network, contrasts: Tensor, generator: torch.Generator
) -> Tensor:
    """Return the posterior variance of each of some linear combinations of the coefficients.

    Args:
        posterior: Has one fit to `network`.
        contrasts: Tensor[count, 1 + term_count], the weights of each combination.

    Returns:
        A float64 Tensor[count].
    """
    hessian = ELBOHessian(posterior, encoder, network, generator)
    parameter_count = hessian.inverse_diagonal.shape[1]
    norms = contrasts.norm(dim=1, keepdim=True)  # a covariate's unit may be beyond float32's range
    variances = []
    for chunk in (contrasts / norms).float().split(MAX_SYSTEM_COUNT):
        solutions = solve_conjugate_gradients(
            hessian.multiply,
            pad(chunk, (0, parameter_count - chunk.shape[1])),
            compute_dot_products=lambda first, second: (first * second).sum(1, keepdim=True),
            max_steps=MAX_ITERATION_COUNT,
            preconditioner=hessian.inverse_diagonal,
            tolerance=TOLERANCE,
        )
        variances.append((chunk * solutions[:, : chunk.shape[1]]).sum(1))
    return torch.cat(variances).double() * norms[:, 0].square()
