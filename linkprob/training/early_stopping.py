"""Tracking the weights with the best validation metric."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn


@dataclass(frozen=True)
class Validation:
    """A metric on held-out examples. `compute` returns a scalar, or Tensor[member_count] for an ensemble."""

    name: str
    compute: Callable[[], Tensor]
    higher_is_better: bool = False


class EarlyStopping:
    """Keeps a copy of the best weights so far, starting with the initial ones.

    In an ensemble, each parameter's first dimension runs over the members, and each member has its own best.

    Attributes:
        best_values: The best metric, of the shape that `validation.compute` returns.
        best_step: The last step that improved on it.
        stalled_count: The validations since then.
    """

    def __init__(self, module: nn.Module, validation: Validation) -> None:
        self._validation = validation
        self.best_values = validation.compute()
        self.best_step = 0
        self.stalled_count = 0
        tensors: list[Tensor] = list(module.parameters())
        if not self.best_values.dim():  # such as the statistics of batch normalization
            tensors += [buffer for child in module.children() for buffer in child.buffers()]
        self._tensors = [tensor.detach() for tensor in tensors]
        self._best_tensors = [tensor.clone() for tensor in self._tensors]

    def validate(self, step: int) -> float:
        """Compute the metric, copy the weights that improve on it, and return its mean."""
        values = self._validation.compute()
        has_improved = values > self.best_values if self._validation.higher_is_better else values < self.best_values
        self.best_values = torch.where(has_improved, values, self.best_values)
        self.stalled_count += 1
        if has_improved.any():
            self.best_step = step
            self.stalled_count = 0
            for best_tensor, tensor in zip(self._best_tensors, self._tensors, strict=True):
                mask = has_improved.view(has_improved.shape + (1,) * (tensor.dim() - has_improved.dim()))
                torch.where(mask, tensor, best_tensor, out=best_tensor)
        return float(values.mean())

    def restore_best_weights(self) -> None:
        for best_tensor, tensor in zip(self._best_tensors, self._tensors, strict=True):
            tensor.copy_(best_tensor)

    def state_dict(self) -> dict[str, Any]:
        return {
            "best_values": self.best_values,
            "best_step": self.best_step,
            "stalled_count": self.stalled_count,
            "best_tensors": self._best_tensors,
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.best_values = state["best_values"].to(self.best_values.device)
        self.best_step = state["best_step"]
        self.stalled_count = state["stalled_count"]
        for best_tensor, saved_tensor in zip(self._best_tensors, state["best_tensors"], strict=True):
            best_tensor.copy_(saved_tensor)
