"""The gradient step that every gradient loop runs."""

import torch
from torch import Tensor

from linkprob.ops.device import capture_cuda_graph
from linkprob.training.optimizer import FusedAdam, GradientFunction, TorchOptimizer


class GradientDescent[Optimizer: FusedAdam | TorchOptimizer]:
    """Takes optimizer steps and averages their objective on the device, so that no step waits for it.

    Args:
        optimizer: Holds the parameters.
        compute_gradients: Returns an objective of the shape `objective_shape`, and the gradients to descend.
        objective_shape: () for one objective, or (fit_count,) for a batch of independent fits.
        generator: With one, a step is captured as a CUDA graph on a GPU. `compute_gradients` must then use fixed
            shapes, draw from this generator alone, and never read a value back to the host.
    """

    def __init__(
        self,
        optimizer: Optimizer,
        compute_gradients: GradientFunction,
        objective_shape: tuple[int, ...] = (),
        generator: torch.Generator | None = None,
    ) -> None:
        self.optimizer = optimizer
        self._step_count = 0
        objective_sum = optimizer.parameters[0].new_zeros(objective_shape, dtype=torch.float64)
        self._objective_sum = objective_sum

        # A bound method would form a reference cycle, and a CUDA graph must not be collected during another's capture.
        @torch.enable_grad()
        def run_step() -> None:
            objective_sum.add_(optimizer.minimize(compute_gradients).detach())

        self._run_step = run_step if generator is None else capture_cuda_graph(run_step, generator)

    def step(self) -> None:
        self._step_count += 1
        self._run_step()

    def pop_mean_objective(self) -> Tensor:
        """Return the mean objective of the steps since the last call."""
        mean = self._objective_sum / self._step_count
        self._step_count = 0
        self._objective_sum.zero_()
        return mean
