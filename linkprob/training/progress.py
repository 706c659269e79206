"""The one callback through which models report on a fit."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from torch import Tensor


@dataclass(frozen=True)
class ProgressEvent:
    """One step of a stage of a fit."""

    stage: str
    step: int = 0
    step_count: int | None = None  # None if the stage stops by a convergence criterion
    metrics: Mapping[str, float] = field(default_factory=dict)
    positions: Tensor | None = None  # [node_count, dim]
    groups: Tensor | None = None  # [node_count, group_count] of membership probabilities


ProgressCallback = Callable[[ProgressEvent], None]


def ignore_progress(event: ProgressEvent) -> None:
    """The default callback."""
