"""The trainer's settings. This module imports no torch, so the command line can list them quickly."""

# ruff: noqa: RUF009 - _declare returns a dataclass field

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from linkprob.errors import LinkprobError, format_setting
from linkprob.validation import (
    Auto,
    validate_boolean,
    validate_choice,
    validate_fraction,
    validate_integer,
    validate_non_negative,
    validate_positive,
    validate_unless_auto,
)

LOSSES = ("softmax", "binary", "robust", "pairwise")
NEGATIVE_SAMPLINGS = ("uniform", "corrupt")


def _declare(default: Any, description: str) -> Any:
    return field(default=default, metadata={"help": description})


@dataclass(frozen=True, kw_only=True)
class TrainerConfig:
    """docs/training.md explains each setting."""

    # Optimization
    optimizer: str = _declare("AdamW", "A class of torch.optim.")
    learning_rate: float = _declare(0.01, "The highest learning rate.")
    weight_decay: float = _declare(0.0, "The optimizer's weight decay.")
    optimizer_settings: Mapping[str, Any] | None = _declare(None, "The optimizer's other arguments.")
    scheduler: str = _declare("cosine", "cosine, constant, or a class of torch.optim.lr_scheduler.")
    scheduler_settings: Mapping[str, Any] | None = _declare(None, "The scheduler class's arguments.")
    scheduler_interval: str = _declare("epoch", "How often the scheduler class steps: epoch or step.")
    warmup_steps: int = _declare(20, "The linear warm-up of cosine and constant.")
    max_gradient_norm: float | None = _declare(None, "Clips the norm of the gradients.")
    mixed_precision: bool = _declare(False, "bfloat16 forward passes on a GPU.")

    # Duration
    max_epochs: int | Auto = _declare("auto", "auto is 100 epochs, or 2,500 steps if those are fewer.")
    batch_size: int | Auto = _declare("auto", "auto is a tenth of the examples, from 32 up to the model's limit.")
    validation_fraction: float = _declare(0.1, "The fraction held out for early stopping; 0 trains on all.")
    early_stopping_rounds: int | None = _declare(10, "Validations without improvement before training stops.")

    # Objective
    loss: str = _declare("softmax", "softmax, binary, robust or pairwise.")
    negative_count: int | Auto = _declare("auto", "Negatives for each edge, or shared by a batch of links.")
    negative_sampling: str = _declare("uniform", "Networks: uniform non-links, or corrupt to replace one end.")
    mask_target_edges: bool = _declare(True, "Networks: leave the batch's edges out of model.graph.")
    embedding_std: float | None = _declare(0.1, "Rescales embeddings that have torch's N(0, 1) weights.")

    def __post_init__(self) -> None:
        validate_positive("trainer.learning_rate", self.learning_rate)
        validate_non_negative("trainer.weight_decay", self.weight_decay)
        validate_choice("trainer.scheduler_interval", self.scheduler_interval, ("epoch", "step"))
        validate_integer("trainer.warmup_steps", self.warmup_steps, minimum=0)
        validate_choice("trainer.loss", self.loss, LOSSES)
        validate_choice("trainer.negative_sampling", self.negative_sampling, NEGATIVE_SAMPLINGS)
        for name in ("max_epochs", "batch_size", "negative_count"):
            validate_unless_auto(validate_integer, f"trainer.{name}", getattr(self, name))
        for name in ("mixed_precision", "mask_target_edges"):
            validate_boolean(f"trainer.{name}", getattr(self, name))
        for name in ("max_gradient_norm", "embedding_std"):
            if getattr(self, name) is not None:
                validate_positive(f"trainer.{name}", getattr(self, name))
        for name in ("optimizer_settings", "scheduler_settings"):
            if not isinstance(getattr(self, name), Mapping | None):
                raise LinkprobError(f"{format_setting(f'trainer.{name}')} must be a dict; got {getattr(self, name)!r}.")
        validate_fraction("trainer.validation_fraction", self.validation_fraction)
        if self.early_stopping_rounds is not None:
            validate_integer("trainer.early_stopping_rounds", self.early_stopping_rounds)
