"""An optimizer with its learning rate schedule, built from the trainer's settings."""

import math
from collections.abc import Mapping, Sequence
from types import ModuleType
from typing import Any

import torch
from torch import Tensor
from torch.optim.lr_scheduler import LRScheduler, ReduceLROnPlateau

from linkprob.errors import LinkprobError, format_setting
from linkprob.training.config import TrainerConfig
from linkprob.training.early_stopping import Validation
from linkprob.training.optimizer import DEFAULT_BETAS, FusedAdam, TorchOptimizer
from linkprob.validation import validate_choice

BUILT_IN_SCHEDULERS = ("cosine", "constant")


def _list_subclasses(module: ModuleType, base: type) -> list[str]:
    members = vars(module).items()
    classes = {name: member for name, member in members if isinstance(member, type) and not name.startswith("_")}
    return sorted(name for name, member in classes.items() if issubclass(member, base) and member is not base)


def validate_class_names(config: TrainerConfig) -> None:
    validate_choice("trainer.optimizer", config.optimizer, _list_subclasses(torch.optim, torch.optim.Optimizer))
    scheduler_names = [*BUILT_IN_SCHEDULERS, *_list_subclasses(torch.optim.lr_scheduler, LRScheduler)]
    validate_choice("trainer.scheduler", config.scheduler, scheduler_names)
    if config.scheduler in BUILT_IN_SCHEDULERS and config.scheduler_settings:
        raise LinkprobError(
            f"{format_setting('trainer.scheduler', config.scheduler)} takes no "
            f"{format_setting('trainer.scheduler_settings')}."
        )


def _construct(module: ModuleType, setting: str, class_name: str, target: object, settings: Mapping[str, Any]) -> Any:
    try:
        return getattr(module, class_name)(target, **settings)
    except (TypeError, ValueError) as error:
        raise LinkprobError(f"Cannot construct {format_setting(setting, class_name)}: {error}") from error


def _create_torch_optimizer(config: TrainerConfig, parameters: Sequence[Tensor]) -> TorchOptimizer:
    settings: dict[str, Any] = {"lr": config.learning_rate}
    if config.optimizer == "AdamW":  # the same defaults as the fused form
        settings |= {"betas": DEFAULT_BETAS, "weight_decay": 0.0}
    if config.weight_decay:
        settings["weight_decay"] = config.weight_decay
    settings |= config.optimizer_settings or {}
    return TorchOptimizer(
        _construct(torch.optim, "trainer.optimizer", config.optimizer, parameters, settings), parameters
    )


class Schedule:
    """Owns the optimizer and sets its learning rate. Steps count from 1."""

    optimizer: FusedAdam | TorchOptimizer

    def __init__(
        self,
        config: TrainerConfig,
        parameters: Sequence[Tensor],
        step_count: int,
        steps_per_epoch: int,
        validation: Validation | None,
    ) -> None:
        self._config = config
        self._step_count = step_count
        self._interval = steps_per_epoch if config.scheduler_interval == "epoch" else 1
        self._scheduler: LRScheduler | None = None
        is_built_in = config.scheduler in BUILT_IN_SCHEDULERS
        if is_built_in and config.optimizer == "AdamW" and not config.optimizer_settings:
            self.optimizer = FusedAdam(parameters, config.learning_rate, weight_decay=config.weight_decay)
            return
        self.optimizer = _create_torch_optimizer(config, parameters)
        if is_built_in:
            return
        settings = dict(config.scheduler_settings or {})
        if config.scheduler == ReduceLROnPlateau.__name__:
            settings.setdefault("mode", "max" if validation and validation.higher_is_better else "min")
        self._scheduler = _construct(
            torch.optim.lr_scheduler, "trainer.scheduler", config.scheduler, self.optimizer.optimizer, settings
        )

    def start_step(self, step: int) -> None:
        if self._scheduler is None:
            self.optimizer.set_learning_rate(self._compute_learning_rate(step))
        elif step > 1 and (step - 1) % self._interval == 0 and not isinstance(self._scheduler, ReduceLROnPlateau):
            self._scheduler.step()

    def observe_metric(self, value: float) -> None:
        """Pass on the validation metric, or the training loss if there is no validation."""
        if isinstance(self._scheduler, ReduceLROnPlateau):
            self._scheduler.step(value)

    def _compute_learning_rate(self, step: int) -> float:
        learning_rate = self._config.learning_rate * min(step / max(self._config.warmup_steps, 1), 1)
        if self._config.scheduler == "constant":
            return learning_rate
        return learning_rate * (1 + math.cos(math.pi * (step - 1) / self._step_count)) / 2

    def state_dict(self) -> dict[str, Any]:
        scheduler_state = None if self._scheduler is None else self._scheduler.state_dict()
        return {"optimizer": self.optimizer.state_dict(), "scheduler": scheduler_state}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.optimizer.load_state_dict(state["optimizer"])
        if self._scheduler is not None:
            self._scheduler.load_state_dict(state["scheduler"])
