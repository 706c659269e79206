"""Posterior-predictive link probabilities, by Gaussian quadrature."""

from functools import cache
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import logsigmoid

from linkprob.ops.device import get_chunk_size

MIN_PROBABILITY = 1e-37
MAX_PROBABILITY = 1 - 1e-7
ELEMENTS_PER_PAIR = 512  # the quadrature's temporary values


class PairMoments(NamedTuple):
    """The posterior of η = offset − ‖displacement‖, where both terms are normal. The tensors broadcast."""

    offset: Tensor
    offset_variance: Tensor
    squared_distance: Tensor  # between the mean positions
    displacement_variance: Tensor  # along each axis


class QuadratureRule(NamedTuple):
    points: np.ndarray
    weights: np.ndarray


def _build_gauss_rule(diagonal: np.ndarray, off_diagonal: np.ndarray) -> QuadratureRule:
    """Solve the recurrence of a distribution's orthogonal polynomials (Golub and Welsch)."""
    eigenvalues, eigenvectors = np.linalg.eigh(np.diag(diagonal) + np.diag(off_diagonal, -1))
    return QuadratureRule(eigenvalues, eigenvectors[0] ** 2)


@cache
def _build_normal_rule(point_count: int) -> QuadratureRule:
    return _build_gauss_rule(np.zeros(point_count), np.sqrt(np.arange(1, point_count)))


@cache
def _build_chi_square_rule(point_count: int, degrees_of_freedom: int) -> QuadratureRule:
    if not degrees_of_freedom:
        return QuadratureRule(np.zeros(1), np.ones(1))
    orders = np.arange(point_count)
    off_diagonal = np.sqrt(2 * orders * (2 * orders + degrees_of_freedom - 2))[1:]
    return _build_gauss_rule(4.0 * orders + degrees_of_freedom, off_diagonal)


def compute_link_probabilities(eta: Tensor, poisson: bool) -> Tensor:
    """Map η to the probability of a link, which under the Poisson likelihood is a count above 0."""
    return -(-eta.exp()).expm1() if poisson else eta.sigmoid()


def compute_predictive_log_odds(
    moments: PairMoments, dim: int, poisson: bool, *, counterfactual: bool = False, power: float = 1.0
) -> Tensor:
    """Return logit E[p] in the broadcast shape of `moments`.

    In any dimension the integral has three variables: the displacement's noise along its mean, the squared length of
    its noise across that, and the offset's noise.

    Args:
        counterfactual: For pairs that were fitted as links, whether to reweight the posterior by (1 − p) / p. That is
            the posterior had each been recorded as a non-link.
        power: The exponent of that weight.
    """
    offset = moments.offset

    def to_tensors(rule: QuadratureRule) -> list[Tensor]:
        return [torch.as_tensor(values, device=offset.device).to(offset.dtype) for values in rule]

    parallel_points, parallel_weights = to_tensors(_build_normal_rule(8 if dim > 1 else 24))
    orthogonal_points, orthogonal_weights = to_tensors(_build_chi_square_rule(3, dim - 1))
    offset_points, offset_weights = to_tensors(_build_normal_rule(3))
    weights = (offset_weights[:, None, None] * orthogonal_weights[:, None] * parallel_weights).flatten()

    def integrate(offset_mean: Tensor, offset_std: Tensor, distance: Tensor, displacement_std: Tensor) -> Tensor:
        squared_parallel = (distance + parallel_points[:, None] * displacement_std).square()
        squared_orthogonal = orthogonal_points[:, None, None] * displacement_std.square()
        offsets = offset_mean + offset_points[:, None] * offset_std
        eta = offsets[:, None, None] - (squared_parallel + squared_orthogonal).sqrt()
        probabilities = compute_link_probabilities(eta, poisson).flatten(0, 2)
        point_weights = weights[:, None].double()
        if counterfactual:
            probabilities = probabilities.clamp(MIN_PROBABILITY, MAX_PROBABILITY)
            point_weights = (point_weights.log() - power * probabilities.double().logit()).softmax(0)
        # Not a matrix product, whose rounding would depend on a pair's index in the batch.
        return (point_weights * probabilities).sum(0)

    inputs = torch.broadcast_tensors(
        offset, moments.offset_variance.sqrt(), moments.squared_distance.sqrt(), moments.displacement_variance.sqrt()
    )
    chunk_size = get_chunk_size(offset.device) // ELEMENTS_PER_PAIR
    chunks = zip(*(values.flatten().split(chunk_size) for values in inputs), strict=True)
    probabilities = torch.cat([integrate(*chunk) for chunk in chunks]).clamp(MIN_PROBABILITY, MAX_PROBABILITY)
    return probabilities.logit().to(offset.dtype).view(inputs[0].shape)


def average_log_odds(log_odds: Tensor) -> Tensor:
    """Return the log-odds of the mean probability over the first dimension."""
    return logsigmoid(log_odds).logsumexp(0) - logsigmoid(-log_odds).logsumexp(0)
