"""From a shortlist's features to logits over its candidates and one more outcome, the tail."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import torch
from torch import Tensor

from linkprob.core.ranker import LAYER_COUNT, LossFunction, Ranker, RankerSchedule, compute_mean_loss, train_ranker
from linkprob.ops.device import get_chunk_size
from linkprob.ops.module import StateModule, rename_keys
from linkprob.serialization.checkpoint import Checkpoint
from linkprob.training.progress import ProgressCallback
from linkprob.validation import Auto

MASKED_LOGIT = -1e4
MAX_SAMPLE_SIZE = 400  # shortlists, for standardization
SAMPLED_SLOT_COUNT = 16  # of each shortlist, in a training step
STRATUM_OFFSET = 2  # a stratum's size is about proportional to its rank plus this
VALUES_PER_SLOT = 512
MAX_ENSEMBLE_QUERY_COUNT = 4000  # up to here, member_count="auto" is 2, and above it 1
MAX_STEPS_PER_QUERY = 4  # limits min_steps on tiny data
MIN_CALIBRATION_QUERY_COUNT = 200
TEMPERATURE_GRID = torch.logspace(-0.2, 0.2, 21, dtype=torch.float32, device="cpu").tolist()
FIXED_FEATURE_SCALE = 0.25  # keeps a log-probability within the range to which the ranker clamps its inputs
FIXED_TAIL_LOGIT = -10.0


@dataclass(frozen=True, kw_only=True)
class RankerSettings:
    """The settings of these names in `Hybrid`."""

    member_count: int | Auto
    hidden_size: int
    batch_size: int
    epochs: int
    min_steps: int
    learning_rate: float
    weight_decay: float

    def create_schedule(self, query_count: int) -> RankerSchedule:
        min_steps = min(self.min_steps, MAX_STEPS_PER_QUERY * query_count)
        return RankerSchedule(
            step_count=max(self.epochs * query_count // self.batch_size, min_steps),
            batch_size=self.batch_size,
            learning_rate=self.learning_rate,
            weight_decay=self.weight_decay,
        )


class LabeledShortlists(NamedTuple):
    features: Tensor  # [query_count, width, feature_count]
    is_valid: Tensor  # bool [query_count, width]
    answers: Tensor  # [query_count]: the hidden member's slot, or width if it is in the tail

    def select(self, rows: Tensor) -> LabeledShortlists:
        return LabeledShortlists(*(tensor[rows] for tensor in self))


def _split_shortlists(features: Tensor, is_valid: Tensor) -> Iterator[tuple[Tensor, Tensor]]:
    """Yield chunks whose hidden layers stay in the cache."""
    chunk_size = max(get_chunk_size(features.device) // (VALUES_PER_SLOT * features.shape[1]), 1)
    return zip(features.split(chunk_size), is_valid.split(chunk_size), strict=True)


def _summarize_shortlists(features: Tensor, is_valid: Tensor) -> Tensor:
    """Return the tail ranker's inputs: each feature's maximum, then its mean, and the fraction of valid slots."""
    # Padding repeats the first candidate, which leaves the maxima unchanged.
    features = torch.where(is_valid[..., None], features, features[:, :1]).float()
    return torch.cat([features.amax(1), features.mean(1), is_valid.float().mean(1, keepdim=True)], 1)


def _build_candidate_inputs(features: Tensor, summaries: Tensor) -> Tensor:
    features = features.float()
    return torch.cat([features, features - summaries[:, None, : features.shape[2]]], 2)


class SlotSampler:
    """Draws one slot from each stratum of a shortlist. Strata widen with the rank, since later slots matter less."""

    def __init__(self, width: int, sample_size: int, device: torch.device) -> None:
        boundaries = [0]
        for remaining_count in range(min(sample_size, width), 0, -1):
            start = boundaries[-1] + STRATUM_OFFSET
            geometric_size = start * (((width + STRATUM_OFFSET) / start) ** (1 / remaining_count) - 1)
            boundaries.append(boundaries[-1] + max(round(geometric_size), 1))
        offsets = torch.tensor(boundaries, device=device)
        self.starts = offsets[:-1]
        self.sizes = offsets.diff()

    def sample(self, query_count: int, generator: torch.Generator) -> Tensor:
        """Return the slots, Tensor[query_count, stratum_count]."""
        fractions = torch.rand(
            query_count, len(self.sizes), generator=generator, dtype=torch.float32, device=generator.device
        )
        return self.starts + (fractions * self.sizes).long().minimum(self.sizes - 1)


class ListwiseRanker(StateModule):
    """One network scores a candidate from its features and their distances from the shortlist's maxima.

    A second scores the tail from each feature's maximum and mean.
    """

    state_migrations: ClassVar = {2: rename_keys({"candidate": "candidate_ranker", "other": "tail_ranker"})}

    temperature: Tensor  # []

    def __init__(self, settings: RankerSettings) -> None:
        super().__init__()
        self.settings = settings
        self.candidate_ranker = Ranker()
        self.tail_ranker = Ranker()
        self.declare("temperature")

    def _compute_member_logits(self, features: Tensor, is_valid: Tensor, summaries: Tensor) -> Tensor:
        """Return Tensor[member_count, query_count, slot_count + 1] for any slots of the summarized shortlists."""
        candidate_inputs = _build_candidate_inputs(features, summaries)
        candidate_logits = self.candidate_ranker(self.candidate_ranker.standardize(candidate_inputs))
        tail_logits = self.tail_ranker(self.tail_ranker.standardize(summaries))
        return torch.cat([candidate_logits.masked_fill(~is_valid, MASKED_LOGIT), tail_logits[..., None]], 2)

    def forward(self, features: Tensor, is_valid: Tensor) -> Tensor:
        """Map Tensor[query_count, width, feature_count] to logits Tensor[query_count, width + 1], the tail's last."""
        chunks = [
            self._compute_member_logits(*chunk, _summarize_shortlists(*chunk)).mean(0)
            for chunk in _split_shortlists(features, is_valid)
        ]
        return torch.cat(chunks) / self.temperature

    def _reset_parameters(
        self, features: Tensor, is_valid: Tensor, member_count: int, generator: torch.Generator
    ) -> None:
        rows = torch.randperm(len(features), generator=generator, device=features.device)[:MAX_SAMPLE_SIZE]
        tail_inputs = _summarize_shortlists(features[rows], is_valid[rows])
        candidate_inputs = _build_candidate_inputs(features[rows], tail_inputs)[is_valid[rows]]
        hidden_size = self.settings.hidden_size
        self.candidate_ranker.reset_parameters(candidate_inputs, member_count, hidden_size, generator)
        self.tail_ranker.reset_parameters(tail_inputs, member_count, hidden_size // 2, generator)
        self.temperature = tail_inputs.new_ones(())

    def set_linear_weights(self, weights: Mapping[int, float], feature_count: int, generator: torch.Generator) -> None:
        """Instead of a fit, make a logit the weighted sum of the feature columns that are the keys of `weights`."""
        features = torch.zeros(1, 1, feature_count, dtype=torch.float32, device=generator.device)
        self._reset_parameters(features, features.new_ones(1, 1, dtype=torch.bool), 1, generator)
        for column, weight in weights.items():
            self.candidate_ranker.standardizer.inverse_std[column] = FIXED_FEATURE_SCALE
            self.candidate_ranker.linear.data[0, column] = weight / FIXED_FEATURE_SCALE
        self.tail_ranker.get_parameter(f"bias{LAYER_COUNT - 1}").data.fill_(FIXED_TAIL_LOGIT)

    def _create_sampled_loss(
        self, shortlists: LabeledShortlists, is_held_out: Tensor, generator: torch.Generator
    ) -> LossFunction:
        """Estimate the cross-entropy from the answer, the tail and an importance sample of the other slots."""
        features, is_valid, answers = shortlists
        query_count, width = is_valid.shape
        summaries = torch.cat([_summarize_shortlists(*chunk) for chunk in _split_shortlists(features, is_valid)])
        sampler = SlotSampler(width, SAMPLED_SLOT_COUNT, features.device)
        validation_slots = sampler.sample(query_count, generator)  # fixed, so that validations are comparable
        log_weights = torch.nn.functional.pad(sampler.sizes.float().log(), (1, 1))

        def compute_loss(rows: Tensor) -> Tensor:
            slots = torch.where(is_held_out[rows, None], validation_slots[rows], sampler.sample(len(rows), generator))
            answer_slots = answers[rows, None]
            is_in_tail = answer_slots == width
            cells = rows[:, None] * width + torch.cat([answer_slots.clamp(max=width - 1), slots], 1)
            is_counted = is_valid.take(cells) & torch.cat([~is_in_tail, slots != answer_slots], 1)
            sampled_features = features.flatten(0, 1).index_select(0, cells.flatten()).unflatten(0, cells.shape)
            logits = self._compute_member_logits(sampled_features, is_counted, summaries[rows]) + log_weights
            answer_logits = torch.where(is_in_tail[:, 0], logits[..., -1], logits[..., 0])
            return (logits.logsumexp(2) - answer_logits).mean(1)

        return compute_loss

    def fit(
        self,
        shortlists: LabeledShortlists,
        is_held_out: Tensor,
        generator: torch.Generator,
        progress: ProgressCallback,
        checkpoint: Checkpoint | None = None,
    ) -> None:
        """Minimize the cross-entropy. The queries that `is_held_out` marks select each member's best step."""
        settings = self.settings
        query_count = len(shortlists.answers)
        member_count = settings.member_count
        if member_count == "auto":
            member_count = 2 if query_count <= MAX_ENSEMBLE_QUERY_COUNT else 1
        self._reset_parameters(shortlists.features, shortlists.is_valid, member_count, generator)

        schedule = settings.create_schedule(query_count)
        compute_loss = self._create_sampled_loss(shortlists, is_held_out, generator)
        train_ranker(self, compute_loss, is_held_out, schedule, generator, progress, checkpoint)

    def calibrate(self, shortlists: LabeledShortlists, rows: Tensor) -> None:
        """Choose the temperature on the held-out queries at `rows`, if there are enough."""
        if len(rows) < MIN_CALIBRATION_QUERY_COUNT:
            return

        def compute_losses(batch_rows: Tensor) -> Tensor:
            batch = shortlists.select(batch_rows)
            logits = self(batch.features, batch.is_valid)
            cross_entropy = torch.nn.functional.cross_entropy
            return torch.stack([cross_entropy(logits / temperature, batch.answers) for temperature in TEMPERATURE_GRID])

        losses = compute_mean_loss(compute_losses, rows, 4 * self.settings.batch_size)
        self.temperature = self.temperature * TEMPERATURE_GRID[int(losses.argmin())]
