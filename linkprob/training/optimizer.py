"""Optimizers behind one interface: the fused AdamW of the built-in models, and any class of torch.optim."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.optim.adam import adam

DEFAULT_BETAS = (0.9, 0.99)

# Returns an objective, and the gradient of each parameter.
type GradientFunction = Callable[[], tuple[Tensor, Sequence[Tensor]]]


class FusedAdam:
    """torch's fused AdamW. `learning_rate` is a tensor, so a captured CUDA graph can follow a schedule.

    This calls the functional form, because the class imports the compiler, which takes longer than a small fit.
    """

    def __init__(
        self,
        parameters: Sequence[Tensor],
        learning_rate: float,
        betas: tuple[float, float] = DEFAULT_BETAS,
        weight_decay: float = 0.0,
    ) -> None:
        self.parameters = list(parameters)
        self.learning_rate = torch.tensor(learning_rate, dtype=torch.float32, device=parameters[0].device)
        self._betas = betas
        self._weight_decay = weight_decay
        self._first_moments = [torch.zeros_like(parameter) for parameter in parameters]
        self._second_moments = [torch.zeros_like(parameter) for parameter in parameters]
        self._step_counts = [torch.zeros_like(self.learning_rate) for _ in parameters]

    @torch.no_grad()
    def step(self, gradients: Sequence[Tensor]) -> None:
        adam(
            params=self.parameters,
            grads=[gradient.to_dense().contiguous() for gradient in gradients],
            exp_avgs=self._first_moments,
            exp_avg_sqs=self._second_moments,
            max_exp_avg_sqs=[],
            state_steps=self._step_counts,
            fused=True,
            amsgrad=False,
            maximize=False,
            lr=self.learning_rate,
            beta1=self._betas[0],
            beta2=self._betas[1],
            weight_decay=self._weight_decay,
            decoupled_weight_decay=True,
            eps=1e-8,
        )

    def minimize(self, compute_gradients: GradientFunction) -> Tensor:
        """Take one step, and return the objective before it."""
        objective, gradients = compute_gradients()
        self.step(gradients)
        return objective

    def set_learning_rate(self, learning_rate: float) -> None:
        self.learning_rate.fill_(learning_rate)

    def get_learning_rate(self) -> float:
        return float(self.learning_rate)

    def state_dict(self) -> dict[str, Tensor]:
        tensors = [self.learning_rate, *self._first_moments, *self._second_moments, *self._step_counts]
        return {str(index): tensor for index, tensor in enumerate(tensors)}

    def load_state_dict(self, state: dict[str, Tensor]) -> None:
        for key, tensor in self.state_dict().items():
            tensor.copy_(state[key])


class TorchOptimizer:
    """Gives an optimizer of torch.optim the interface of `FusedAdam`."""

    def __init__(self, optimizer: torch.optim.Optimizer, parameters: Sequence[Tensor]) -> None:
        self.optimizer = optimizer
        self.parameters = list(parameters)

    def minimize(self, compute_gradients: GradientFunction) -> Tensor:
        """Take one step, and return the objective before it. Its first element must be the loss."""
        objectives = []

        def compute_loss() -> float:
            objective, gradients = compute_gradients()
            objectives.append(objective)
            for parameter, gradient in zip(self.parameters, gradients, strict=True):
                parameter.grad = gradient if gradient.is_sparse else gradient.contiguous()
            return objective.flatten()[0]  # type: ignore[return-value]  # as torch's own examples do

        self.optimizer.step(compute_loss)  # LBFGS calls it several times
        self.optimizer.zero_grad()
        return objectives[0]

    def set_learning_rate(self, learning_rate: float) -> None:
        for group in self.optimizer.param_groups:
            group["lr"] = learning_rate

    def get_learning_rate(self) -> float:
        return float(self.optimizer.param_groups[0]["lr"])

    def state_dict(self) -> dict[str, Any]:
        return self.optimizer.state_dict()

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.optimizer.load_state_dict(state)
