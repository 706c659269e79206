"""Preconditioned nonlinear conjugate gradients for many independent L2 logistic regressions at once."""

from typing import Literal, NamedTuple, Protocol

import torch
from torch import Tensor
from torch.nn.functional import softplus

MAX_STEPS = 500
PRECONDITIONER_INTERVAL = 4  # steps; the first ones change the curvature most, and each refreshes it
MAX_WEIGHT_CHANGE = 5.0  # in one step
MAX_LINE_SEARCH_STEPS = 12
MAX_SLOPE_FRACTION = 0.5  # of the initial slope, at which a line search ends
NEGLIGIBLE_FRACTION = 0.1  # of the stopping threshold
MIN_TOLERANCE = 1e-7  # of the float32 loss
EPSILON = 1e-30


class RegressionBlock(Protocol):
    """A block of regressions. Weights, which include the intercepts, and logits each have their own layout.

    A logit may stand for several links, and counts that many times in `multiply_transposed` and `sum_logits`.

    Attributes:
        initial_weights: In the weights' layout.
        penalties: In the weights' layout: the curvature of the L2 penalty.
        positive_counts: In the weights' layout: Σ y x.
    """

    initial_weights: Tensor
    penalties: Tensor
    positive_counts: Tensor

    @property
    def intercept_indices(self) -> Tensor | int:
        """Selects Tensor[regression_count] from the weights' layout."""

    def compute_logits(self, weights: Tensor) -> Tensor:
        """Return X w."""

    def multiply_transposed(self, values: Tensor) -> Tensor:
        """Return Xᵀ values, with 0 for the weights that are fixed at 0."""

    def sum_logits(self, values: Tensor) -> Tensor:
        """Sum from the logits' layout to Tensor[regression_count]."""

    def reduce_weights(self, values: Tensor, reduction: Literal["sum", "max"] = "sum") -> Tensor:
        """Reduce from the weights' layout to Tensor[regression_count]."""

    def broadcast_to_weights(self, values: Tensor) -> Tensor:
        """Map Tensor[regression_count] to the weights' layout."""

    def broadcast_to_logits(self, values: Tensor) -> Tensor:
        """Map Tensor[regression_count] to the logits' layout."""

    def unpack_weights(self, weights: Tensor) -> tuple[Tensor, Tensor]:
        """Return the pairs' weights, by target and then by feature, and the intercepts."""


class _Preconditioner(NamedTuple):
    """The Hessian's diagonal after centering the features, which decouples the weights from their intercept."""

    feature_means: Tensor
    inverse_diagonal: Tensor


def _build_preconditioner(block: RegressionBlock, curvature: Tensor) -> _Preconditioner:
    diagonal = block.multiply_transposed(curvature)  # features are 0 or 1, so x² = x
    total_curvature = block.broadcast_to_weights(diagonal[block.intercept_indices] + EPSILON)
    feature_means = (diagonal / total_curvature).clamp_(max=1)
    feature_means[block.intercept_indices] = 0
    return _Preconditioner(feature_means, 1 / (diagonal * (1 - feature_means) + block.penalties))


def _precondition_gradient(block: RegressionBlock, preconditioner: _Preconditioner, gradient: Tensor) -> Tensor:
    intercept_gradient = block.broadcast_to_weights(gradient[block.intercept_indices])
    result = gradient.addcmul(preconditioner.feature_means, intercept_gradient, value=-1)
    result *= preconditioner.inverse_diagonal
    result[block.intercept_indices] -= block.reduce_weights(preconditioner.feature_means * result)
    return result


class _Iterate:
    """The weights and what follows from them. The tensors of logits are large, so they are updated in place."""

    def __init__(self, block: RegressionBlock) -> None:
        self._block = block
        self.weights = block.initial_weights.clone()
        self._logits = block.compute_logits(self.weights)
        self._probabilities = self._logits.sigmoid()
        self._workspace = torch.empty_like(self._logits)

    def compute_losses(self) -> Tensor:
        block = self._block
        weight_terms = (block.penalties * self.weights / 2 - block.positive_counts) * self.weights
        return block.sum_logits(softplus(self._logits)) + block.reduce_weights(weight_terms)

    def compute_curvature(self) -> Tensor:
        """Return p (1 − p) for each logit, in the workspace."""
        probabilities = self._probabilities
        return torch.addcmul(probabilities, probabilities, probabilities, value=-1, out=self._workspace)

    def _compute_weight_gradient(self) -> Tensor:
        return (self._block.penalties * self.weights).sub_(self._block.positive_counts)

    def compute_gradient(self) -> Tensor:
        return self._block.multiply_transposed(self._probabilities).add_(self._compute_weight_gradient())

    def search_line(self, direction: Tensor, initial_slopes: Tensor, negligible_losses: Tensor) -> Tensor:
        """Move near each loss's minimum along `direction`, by bracketed Newton steps on its slope.

        Returns:
            The step sizes.
        """
        block = self._block
        logit_direction = block.compute_logits(direction)
        weight_slopes = block.reduce_weights(self._compute_weight_gradient().mul_(direction))
        weight_curvatures = block.reduce_weights(direction.square().mul_(block.penalties)) + EPSILON
        max_step_sizes = MAX_WEIGHT_CHANGE / (block.reduce_weights(direction.abs(), "max") + EPSILON)

        slopes = initial_slopes
        step_sizes = lower_bounds = torch.zeros_like(slopes)
        upper_bounds = torch.full_like(slopes, torch.inf)
        is_done = slopes >= 0
        for _ in range(MAX_LINE_SEARCH_STEPS):
            curvatures = block.sum_logits(self.compute_curvature().mul_(logit_direction).mul_(logit_direction))
            proposals = (step_sizes - slopes / (curvatures + weight_curvatures)).minimum(max_step_sizes)
            # Far past the minimum the loss is exponential or linear, and bisection returns faster.
            is_useful = (proposals > lower_bounds) & (proposals < upper_bounds) & (slopes < -initial_slopes)
            proposals = torch.where(is_useful, proposals, (lower_bounds + upper_bounds.minimum(max_step_sizes)) / 2)
            changes = (proposals - step_sizes).masked_fill_(is_done, 0)
            step_sizes = step_sizes + changes
            self._logits.addcmul_(logit_direction, block.broadcast_to_logits(changes))
            torch.sigmoid(self._logits, out=self._probabilities)

            slopes = block.sum_logits(torch.mul(self._probabilities, logit_direction, out=self._workspace))
            slopes += weight_slopes + step_sizes * weight_curvatures
            lower_bounds = torch.where(slopes < 0, step_sizes, lower_bounds)
            upper_bounds = torch.where(slopes < 0, upper_bounds, step_sizes)
            is_done |= slopes.abs() <= -MAX_SLOPE_FRACTION * initial_slopes
            is_done |= slopes.abs() * step_sizes <= negligible_losses
            is_done |= lower_bounds >= max_step_sizes
            if is_done.all():
                break
        self.weights.addcmul_(direction, block.broadcast_to_weights(step_sizes))
        return step_sizes


def _conjugate_direction(
    block: RegressionBlock, preconditioned: Tensor, gradient: Tensor, previous_gradient: Tensor, direction: Tensor
) -> Tensor:
    """Return Hestenes and Stiefel's direction, or the preconditioned steepest descent where that would ascend."""
    change = gradient - previous_gradient
    momentum = block.reduce_weights(preconditioned * change) / block.reduce_weights(direction * change)
    momentum = momentum.nan_to_num_(nan=0, posinf=0).clamp_(min=0)
    descends = momentum * block.reduce_weights(direction * gradient) < block.reduce_weights(preconditioned * gradient)
    return direction.mul_(block.broadcast_to_weights(momentum * descends)).sub_(preconditioned)


def solve_regressions(block: RegressionBlock, tolerance: float, *, record_losses: bool) -> tuple[Tensor, list[float]]:
    """Minimize the losses, until no step's first-order decrease exceeds `tolerance` times its regression's loss.

    Returns:
        The weights, and the mean loss at the start and at the end, or with `record_losses` after each step.
    """
    iterate = _Iterate(block)
    losses = iterate.compute_losses()
    mean_losses = [losses.mean()]
    tolerance = max(tolerance, MIN_TOLERANCE)
    direction = gradient = torch.zeros_like(iterate.weights)
    for step in range(MAX_STEPS):
        if step < PRECONDITIONER_INTERVAL or step % PRECONDITIONER_INTERVAL == 0:
            preconditioner = _build_preconditioner(block, iterate.compute_curvature())
        previous_gradient = gradient
        gradient = iterate.compute_gradient()
        preconditioned = _precondition_gradient(block, preconditioner, gradient)
        direction = _conjugate_direction(block, preconditioned, gradient, previous_gradient, direction)
        slopes = block.reduce_weights(gradient * direction)
        thresholds = tolerance * (losses.abs() + 1)
        decreases = -slopes * iterate.search_line(direction, slopes, NEGLIGIBLE_FRACTION * thresholds)
        if record_losses:
            mean_losses.append(iterate.compute_losses().mean())
        # A loss costs as much as half a step, so an earlier one bounds it until the end is near.
        if (decreases <= thresholds).all():
            losses = iterate.compute_losses()
            if (decreases <= tolerance * (losses.abs() + 1)).all():
                break
    if not record_losses:
        mean_losses.append(losses.mean())
    return iterate.weights, torch.stack(mean_losses).tolist()
