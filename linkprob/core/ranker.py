"""The small network with which `hybrid` and `stack` combine their features."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from typing import ClassVar

import torch
from torch import Tensor, nn

from linkprob.ops.module import StateModule, create_empty_parameter, rename_keys
from linkprob.ops.standardizer import Standardizer
from linkprob.serialization.checkpoint import Checkpoint
from linkprob.training.early_stopping import Validation
from linkprob.training.progress import ProgressCallback
from linkprob.training.trainer import Trainer, TrainerJob

LAYER_COUNT = 3
MAX_STANDARD_SCORE = 8  # part of state version 2, like LAYER_COUNT
MIN_FEATURE_STD = 1e-4
VALIDATION_COUNT = 12

# Maps the indices of examples to Tensor[member_count], each ensemble member's mean loss on them.
type LossFunction = Callable[[Tensor], Tensor]


class Ranker(StateModule):
    """An ensemble whose members are each a linear score plus a perceptron with two hidden layers."""

    state_migrations: ClassVar = {2: rename_keys({"centre": "standardizer.mean", "scale": "standardizer.inverse_std"})}

    def __init__(self) -> None:
        super().__init__()
        self.standardizer = Standardizer()
        self.linear = create_empty_parameter()
        for layer in range(LAYER_COUNT):
            self.register_parameter(f"weight{layer}", create_empty_parameter())
            self.register_parameter(f"bias{layer}", create_empty_parameter())

    def reset_parameters(self, sample: Tensor, member_count: int, hidden_size: int, generator: torch.Generator) -> None:
        """Initialize for features like `sample`, a Tensor[row_count, feature_count]. Every score starts at 0."""
        feature_count = sample.shape[1]
        self.standardizer.fit(sample, min_std=MIN_FEATURE_STD, constant_scale=0.0)
        self.linear = nn.Parameter(sample.new_zeros(member_count, feature_count, 1))
        layer_sizes = [feature_count, hidden_size, hidden_size // 2, 1]
        for layer, (input_size, output_size) in enumerate(pairwise(layer_sizes)):
            weight = sample.new_empty(member_count, input_size, output_size).normal_(generator=generator)
            weight /= input_size**0.5
            if layer == LAYER_COUNT - 1:
                weight.zero_()
            setattr(self, f"weight{layer}", nn.Parameter(weight))
            setattr(self, f"bias{layer}", nn.Parameter(sample.new_zeros(member_count, 1, output_size)))

    def standardize(self, features: Tensor) -> Tensor:
        return self.standardizer(features).clamp_(-MAX_STANDARD_SCORE, MAX_STANDARD_SCORE)

    def forward(self, standardized_features: Tensor) -> Tensor:
        """Map Tensor[..., feature_count] to the members' scores, Tensor[member_count, ...]."""
        member_count = len(self.linear)
        inputs = standardized_features.flatten(0, -2).expand(member_count, -1, -1)
        hidden = inputs
        for layer in range(LAYER_COUNT):
            if layer:
                hidden = hidden.relu_()
            hidden = torch.baddbmm(getattr(self, f"bias{layer}"), hidden, getattr(self, f"weight{layer}"))
        return hidden.baddbmm(inputs, self.linear).view(member_count, *standardized_features.shape[:-1])


@dataclass(frozen=True, kw_only=True)
class RankerSchedule:
    step_count: int
    batch_size: int
    learning_rate: float
    weight_decay: float


@torch.no_grad()
def compute_mean_loss(compute_loss: LossFunction, indices: Tensor, batch_size: int) -> Tensor:
    """Return the mean loss of the examples at `indices`, a batch at a time."""
    loss_sums = [compute_loss(batch) * len(batch) for batch in indices.split(batch_size)]
    return torch.stack(loss_sums).sum(0) / len(indices)


def train_ranker(
    module: nn.Module,
    compute_loss: LossFunction,
    is_held_out: Tensor,
    schedule: RankerSchedule,
    generator: torch.Generator,
    progress: ProgressCallback,
    checkpoint: Checkpoint | None = None,
    *,
    stage: str = "ranker",
) -> None:
    """Train the rankers in `module`. Each member ends at its lowest loss on the examples that `is_held_out` marks."""
    training_indices = (~is_held_out).nonzero()[:, 0]
    validation_indices = is_held_out.nonzero()[:, 0]
    if not len(training_indices) or not len(validation_indices):
        training_indices = validation_indices = torch.arange(len(is_held_out), device=is_held_out.device)

    def compute_batch_loss(step: int) -> Tensor:
        batch = torch.randint(
            len(training_indices), (schedule.batch_size,), generator=generator, device=generator.device
        )
        return compute_loss(training_indices[batch])

    trainer = Trainer(
        learning_rate=schedule.learning_rate, weight_decay=schedule.weight_decay, early_stopping_rounds=None
    )
    job = TrainerJob(
        stage=stage,
        module=module,
        compute_loss=compute_batch_loss,
        step_count=schedule.step_count,
        report_interval=max(schedule.step_count // VALIDATION_COUNT, 1),
        validation=Validation(
            "loss", lambda: compute_mean_loss(compute_loss, validation_indices, 4 * schedule.batch_size)
        ),
        generator=generator,
        is_capturable=True,
    )
    trainer.fit(job, progress, checkpoint)
