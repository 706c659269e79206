"""What `NeuralCompleter` and `NeuralPredictor` share: building modules, and training them."""

import dataclasses
from abc import abstractmethod
from collections.abc import Callable, Mapping
from typing import Any, ClassVar, Self

import torch
from torch import Tensor, nn

from linkprob.core.model import Model
from linkprob.core.warm_start import IndexMap, copy_parameters
from linkprob.errors import LinkprobError
from linkprob.ops.module import State
from linkprob.ops.seeding import use_global_seed
from linkprob.training.batches import BatchSampler
from linkprob.training.early_stopping import Validation
from linkprob.training.progress import ProgressCallback
from linkprob.training.trainer import Trainer, TrainerJob
from linkprob.validation import call_with_settings

type TrainerSettings = Mapping[str, Any] | Trainer | None

MIN_VALIDATION_SIZE = 20  # fewer examples would choose the weights by noise
NORMALITY_Z_SCORE = 5
WARM_START_STEP_FRACTION = 0.2  # of the steps of the last full fit
MIN_WARM_START_EPOCH_COUNT = 2
MAX_WARM_START_GROWTH = 2  # of the examples; beyond it, a warm start may train as long as a full fit


def _has_standard_normal_weights(weight: Tensor) -> bool:
    tolerance = NORMALITY_Z_SCORE / weight.numel() ** 0.5
    return abs(float(weight.mean())) < tolerance and abs(float(weight.std(correction=0)) - 1) < tolerance


class NeuralModel[Data, Batch](Model[Data]):
    """A model whose layers depend on the size of the vocabulary, and are trained by a `Trainer`.

    Args:
        trainer: A dict of the settings that differ from `default_trainer`, or a whole `Trainer`.

    Attributes:
        default_trainer: The trainer settings that suit this class.
        max_auto_batch_size: The limit of batch_size="auto".
    """

    default_trainer: ClassVar[Mapping[str, Any]] = {}
    max_auto_batch_size: ClassVar[int] = 1024

    def __init__(self, trainer: TrainerSettings = None, seed: int = 0, device: str | torch.device = "auto") -> None:
        super().__init__(seed, device)
        if isinstance(trainer, Trainer):
            trainer = dataclasses.asdict(trainer)
        if not isinstance(trainer, Mapping | None):
            raise LinkprobError(f"trainer must be a dict of settings or a Trainer; got {trainer!r}.")
        self.trainer = None if trainer is None else dict(trainer)
        self.trainer_config = call_with_settings(Trainer, {**self.default_trainer, **(trainer or {})}, "trainer")

    @abstractmethod
    def build_modules(self, count: int, /) -> None:
        """Create the layers for `count` entities or nodes. Both `fit` and `load` call this."""

    @abstractmethod
    def compute_loss(self, batch: Batch) -> Tensor:
        """Return the scalar training loss of `batch`."""

    def _list_embeddings(self) -> dict[str, nn.Embedding | nn.EmbeddingBag]:
        modules = self.named_modules()
        return {name: module for name, module in modules if isinstance(module, nn.Embedding | nn.EmbeddingBag)}

    def get_embeddings(self) -> dict[str, Tensor]:
        weights = {name: module.weight.detach() for name, module in self._list_embeddings().items()}
        return {name: weight for name, weight in weights.items() if len(weight) == len(self.vocabulary)}

    def _build_on_device(self) -> None:
        # Initializing on the CPU gives a seed the same weights on every device.
        with torch.device("cpu"):
            self.build_modules(len(self.vocabulary))
        self.to(self.device).train(self.training)

    def _load_from_state_dict(self, state_dict: State, prefix: str, *args: Any) -> None:  # type: ignore[override]
        if f"{prefix}encoded_names" in state_dict:
            # The model's own buffers come first, since build_modules may read them.
            for name in self._buffers:
                if prefix + name in state_dict:
                    setattr(self, name, state_dict[prefix + name].to(self.device, copy=True))
            self.clear_cache()
            with use_global_seed(self.seed, self.device):
                self._build_on_device()
        super()._load_from_state_dict(state_dict, prefix, *args)

    def train(self, mode: bool = True) -> Self:
        """Switch the mode. A value that a `cached_property` derives from the weights lasts until the next switch."""
        if mode != self.training:
            self.clear_cache(keep=["vocabulary", "context_encoder"])
        return super().train(mode)

    def _initialize_modules(self) -> None:
        self._build_on_device()
        self._scale_embeddings()
        if self.previous_fit is not None:
            copy_parameters(self.previous_fit, self, self._list_index_maps(self.previous_fit))

    def _list_index_maps(self, previous_fit: Self) -> list[IndexMap]:
        """Return a map for each vocabulary that the layers may have a row for."""
        return [IndexMap.from_vocabularies(previous_fit.vocabulary, self.vocabulary)]

    def _scale_embeddings(self) -> None:
        if self.trainer_config.embedding_std is None:
            return
        for embedding in self._list_embeddings().values():
            weight = embedding.weight
            if weight.requires_grad and weight.numel() and _has_standard_normal_weights(weight.detach()):
                weight.data *= self.trainer_config.embedding_std

    def _count_validation_examples(self, example_count: int, max_count: int) -> int:
        count = min(int(self.trainer_config.validation_fraction * example_count), max_count)
        return count if count >= MIN_VALIDATION_SIZE else 0

    def _limit_auto_step_count(self, step_count: int) -> int:
        """Return the steps of max_epochs="auto". A model whose steps are costly may lower them."""
        return step_count

    def _get_full_step_count(self, example_count: int) -> int | None:
        """Return the steps of the last full fit if this one is a short continuation of it, or else None."""
        if self.previous_fit is None or self.trainer_config.max_epochs != "auto":
            return None
        details = self.previous_fit.details()
        if example_count > MAX_WARM_START_GROWTH * details.get("examples", 0):
            return None
        return details.get("full_fit_steps", details["steps"])

    def _train_modules(
        self,
        example_count: int,
        compute_batch_loss: Callable[[Tensor, torch.Generator], Tensor],
        validation: Validation | None,
        progress: ProgressCallback,
    ) -> None:
        """Train on `example_count` examples. `compute_batch_loss` takes the indices of a batch."""
        if not example_count:
            self.set_fit_metadata(steps=0)
            return
        generator = self.create_generator()
        sampler = BatchSampler(self.trainer_config, example_count, self.max_auto_batch_size, self.seed, self.device)
        step_count = sampler.step_count
        if self.trainer_config.max_epochs == "auto":
            step_count = self._limit_auto_step_count(step_count)
        full_step_count = self._get_full_step_count(example_count)
        if full_step_count is not None:
            min_step_count = MIN_WARM_START_EPOCH_COUNT * sampler.steps_per_epoch
            step_count = min(max(round(WARM_START_STEP_FRACTION * full_step_count), min_step_count), step_count)
        job = TrainerJob(
            stage="trainer",
            module=self,
            compute_loss=lambda step: compute_batch_loss(sampler.get_batch(step), generator),
            step_count=step_count,
            steps_per_epoch=sampler.steps_per_epoch,
            report_interval=sampler.report_interval,
            generator=generator,
            validation=validation,
        )
        result = self.trainer_config.fit(job, progress, self.checkpoint)
        details: dict[str, object] = {
            "steps": result.step_count,
            "epochs": round(result.step_count / sampler.steps_per_epoch, 1),
            "examples": example_count,
        }
        if full_step_count is not None:
            details["full_fit_steps"] = full_step_count
        if validation is not None:
            details |= {"best_step": result.best_step, f"validation_{validation.name}": result.best_value}
        self.set_fit_metadata(**details)

    def _require_shape(self, method: str, scores: object, expected_shape: tuple[int, ...]) -> Tensor:
        """Check an output in training, where NaN means divergence and is the trainer's to report."""
        if not isinstance(scores, Tensor) or scores.shape != expected_shape:
            description = list(scores.shape) if isinstance(scores, Tensor) else type(scores).__name__
            raise LinkprobError(
                f"{type(self).__name__}.{method} must return the shape {list(expected_shape)}; got {description}."
            )
        return scores.float()
