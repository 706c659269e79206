"""Conjugate gradients for many independent symmetric positive definite systems at once."""

from collections.abc import Callable

import torch
from torch import Tensor

EPSILON = 1e-30


def solve_conjugate_gradients(
    multiply: Callable[[Tensor], Tensor],
    right_hand_side: Tensor,
    *,
    compute_dot_products: Callable[[Tensor, Tensor], Tensor],
    max_steps: int,
    preconditioner: Tensor | None = None,
    tolerance: float | None = None,
) -> Tensor:
    """Solve A x = b, starting from x = 0. All systems' vectors share one tensor of any layout.

    Args:
        multiply: Returns A times its argument.
        right_hand_side: b, which is overwritten with the residual.
        compute_dot_products: Returns each system's dot product of its two arguments, in a shape that broadcasts.
        max_steps: The limit on iterations.
        preconditioner: The inverse of A's diagonal, or an approximation of it.
        tolerance: The residual norm, relative to b's, at which a system stops. With None, all steps run and none
            waits for the device.
    """

    def precondition(vector: Tensor) -> Tensor:
        return vector if preconditioner is None else vector * preconditioner

    residual = right_hand_side
    solution = torch.zeros_like(residual)
    direction = precondition(residual).clone()
    squared_norms = compute_dot_products(residual, direction)
    thresholds = None if tolerance is None else squared_norms * tolerance**2
    for step in range(max_steps):
        product = multiply(direction)
        step_sizes = squared_norms / (compute_dot_products(direction, product) + EPSILON)
        if thresholds is not None:
            step_sizes = torch.where(squared_norms > thresholds, step_sizes, 0)
        solution.addcmul_(step_sizes, direction)
        residual.addcmul_(step_sizes, product, value=-1)

        preconditioned = precondition(residual)
        previous_norms = squared_norms
        squared_norms = compute_dot_products(residual, preconditioned)
        momentum = squared_norms / (previous_norms + EPSILON)
        torch.addcmul(preconditioned, momentum, direction, out=direction)
        # The check waits for the device, so it runs on every second step.
        if thresholds is not None and step % 2 and (squared_norms <= thresholds).all():
            break
    return solution
