"""The minibatch training loop."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from linkprob.errors import LinkprobError, format_setting
from linkprob.ops.seeding import get_default_generators
from linkprob.serialization.checkpoint import Checkpoint
from linkprob.training.config import TrainerConfig
from linkprob.training.descent import GradientDescent
from linkprob.training.early_stopping import EarlyStopping, Validation
from linkprob.training.optimizer import FusedAdam
from linkprob.training.progress import ProgressCallback, ProgressEvent, ignore_progress
from linkprob.training.schedule import Schedule, validate_class_names


@dataclass(frozen=True, kw_only=True)
class TrainerJob:
    """What a `Trainer` trains.

    Attributes:
        stage: Names the progress events and the checkpoint's entry.
        module: Its parameters that require gradients are trained in place.
        compute_loss: Maps a step, counted from 1, to its batch's loss: a scalar, or Tensor[member_count] for an
            ensemble. For a fit to resume exactly, it draws only from `generator` and torch's global generators.
        step_count: The steps to take, unless training stops early.
        report_interval: The steps between progress events, validations and checkpoints.
        steps_per_epoch: For schedulers that step once an epoch.
        validation: With one, the module ends with its best weights.
        is_capturable: Whether a step can be captured as a CUDA graph; see `GradientDescent`.
    """

    stage: str
    module: nn.Module
    compute_loss: Callable[[int], Tensor]
    step_count: int
    report_interval: int
    generator: torch.Generator
    steps_per_epoch: int = 1
    validation: Validation | None = None
    is_capturable: bool = False


class TrainerResult(NamedTuple):
    step_count: int
    best_step: int | None = None  # these two need a validation
    best_value: float | None = None


class _Gradients:
    """Computes the current step's (loss, gradient norm) and its clipped gradients."""

    def __init__(self, config: TrainerConfig, job: TrainerJob) -> None:
        self._config = config
        self._job = job
        self.parameters = [parameter for parameter in job.module.parameters() if parameter.requires_grad]
        self.step = 0
        if not self.parameters:
            raise LinkprobError(f"{type(job.module).__name__} has no parameter to train.")

    def __call__(self) -> tuple[Tensor, Sequence[Tensor]]:
        device = self._job.generator.device
        with torch.autocast("cuda", torch.bfloat16, enabled=self._config.mixed_precision and device.type == "cuda"):
            losses = self._job.compute_loss(self.step)
        if not isinstance(losses, Tensor) or not losses.requires_grad:
            raise LinkprobError(f"The loss of {type(self._job.module).__name__} does not depend on any parameter.")
        gradients = torch.autograd.grad(losses.sum(), self.parameters, materialize_grads=True)
        dense_values = [gradient.coalesce().values() if gradient.is_sparse else gradient for gradient in gradients]
        norm = nn.utils.get_total_norm(dense_values)
        if self._config.max_gradient_norm is not None:
            scale = (self._config.max_gradient_norm / norm).clamp(max=1)
            gradients = tuple(gradient * scale for gradient in gradients)
        return torch.stack([losses.detach().float().mean(), norm.float()]), gradients


class _TrainingRun:
    """The state of one call of `Trainer.fit`."""

    def __init__(self, config: TrainerConfig, job: TrainerJob) -> None:
        self._config = config
        self._job = job
        self._gradients = _Gradients(config, job)
        self._schedule = Schedule(
            config, self._gradients.parameters, job.step_count, job.steps_per_epoch, job.validation
        )
        is_captured = job.is_capturable and isinstance(self._schedule.optimizer, FusedAdam)
        generator = job.generator if is_captured else None
        self._descent = GradientDescent(self._schedule.optimizer, self._gradients, (2,), generator)
        self._early_stopping = EarlyStopping(job.module, job.validation) if job.validation else None
        self._generators = [job.generator, *get_default_generators(job.generator.device)]

    @property
    def step(self) -> int:
        return self._gradients.step

    @property
    def is_finished(self) -> bool:
        max_stalled_count = self._config.early_stopping_rounds or math.inf
        has_stalled = self._early_stopping is not None and self._early_stopping.stalled_count >= max_stalled_count
        return has_stalled or self.step >= self._job.step_count

    def train_until_report(self) -> dict[str, float]:
        """Take the steps up to the next report, and return its metrics. The last report falls on the last step."""
        remaining_count = self._job.step_count - self.step
        for _ in range((remaining_count - 1) % self._job.report_interval + 1):
            self._gradients.step += 1
            self._schedule.start_step(self.step)
            self._descent.step()
        loss, gradient_norm = self._descent.pop_mean_objective().tolist()
        self._require_finite(loss, gradient_norm)
        metrics = {"loss": loss}
        observed_value = loss
        if self._early_stopping and self._job.validation:
            observed_value = self._early_stopping.validate(self.step)
            metrics[f"validation_{self._job.validation.name}"] = observed_value
        metrics["learning_rate"] = self._schedule.optimizer.get_learning_rate()
        metrics["gradient_norm"] = gradient_norm
        self._schedule.observe_metric(observed_value)
        return metrics

    def _require_finite(self, loss: float, gradient_norm: float) -> None:
        if not math.isfinite(loss + gradient_norm):
            raise LinkprobError(
                f"The training of {type(self._job.module).__name__} diverged by step {self.step:,}: "
                f"the loss is {loss:g} and the gradient norm is {gradient_norm:g}. Lower the learning rate from "
                f"{self._config.learning_rate:g}, or set {format_setting('trainer.max_gradient_norm', 1)}."
            )

    def finish(self) -> TrainerResult:
        if self._early_stopping is None:
            return TrainerResult(self.step)
        self._early_stopping.restore_best_weights()
        return TrainerResult(self.step, self._early_stopping.best_step, float(self._early_stopping.best_values.mean()))

    def state_dict(self) -> dict[str, Any]:
        return {
            "step": self.step,
            "module": dict(self._job.module.state_dict()),
            "schedule": self._schedule.state_dict(),
            "early_stopping": self._early_stopping and self._early_stopping.state_dict(),
            "generators": [generator.get_state() for generator in self._generators],
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._gradients.step = state["step"]
        # In place, since the optimizer and the early stopping hold these tensors.
        for key, tensor in self._job.module.state_dict().items():
            tensor.copy_(state["module"][key])
        self._schedule.load_state_dict(state["schedule"])
        if self._early_stopping:
            self._early_stopping.load_state_dict(state["early_stopping"])
        for generator, generator_state in zip(self._generators, state["generators"], strict=True):
            generator.set_state(generator_state)


@dataclass(frozen=True, kw_only=True, repr=False)
class Trainer(TrainerConfig):
    """Trains a torch module by minibatch gradient descent. docs/training.md explains each setting.

    `fit` applies the optimization settings and early stopping. The other settings describe the job, which
    `NeuralCompleter` and `NeuralPredictor` build from them.
    """

    def __post_init__(self) -> None:
        super().__post_init__()
        validate_class_names(self)

    def __repr__(self) -> str:
        names = [field.name for field in fields(self) if getattr(self, field.name) != field.default]
        return f"Trainer({', '.join(f'{name}={getattr(self, name)!r}' for name in names)})"

    def fit(
        self, job: TrainerJob, progress: ProgressCallback = ignore_progress, checkpoint: Checkpoint | None = None
    ) -> TrainerResult:
        """Run `job`, resuming from `checkpoint` if it holds an interrupted run.

        Raises:
            LinkprobError: The loss or the gradient is not finite.
        """
        checkpoint = checkpoint or Checkpoint(None, job.generator.device)
        run = _TrainingRun(self, job)
        if state := checkpoint.load_object(job.stage):
            run.load_state_dict(state)
        while not run.is_finished:
            metrics = run.train_until_report()
            checkpoint.save_object_if_due(job.stage, run.state_dict)
            progress(ProgressEvent(job.stage, run.step, job.step_count, metrics))
        return run.finish()
