"""A sweep's jobs, pooled over seeds and ranked."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

lazy import numpy as np
lazy import pandas as pd

type Settings = tuple[tuple[str, str], ...]

METRIC_COLUMNS = ["jobs", "figure", "validation", "validation sd", "test", "test sd", "failed"]


@dataclass(frozen=True)
class JobResult:
    """The outcome of one job.

    Attributes:
        settings: The job's overrides, as they would be typed.
        objective: The validation value, negated if lower is better. It is -inf for a job that has none.
        metric: The name of the metric in `validation` and `test`.
        error: Why the job failed.
    """

    settings: dict[str, str]
    objective: float = -math.inf
    metric: str | None = None
    validation: float | None = None
    test: float | None = None
    error: str | None = None


class Leaderboard(NamedTuple):
    """The ranked table, and the best settings for each data set, protocol and metric."""

    table: pd.DataFrame
    best_settings: list[dict[str, str]]


class _Candidate(NamedTuple):
    """The jobs whose settings differ only in the seed."""

    settings: Settings
    results: list[JobResult]

    @property
    def objective(self) -> float:
        return float(np.mean([result.objective for result in self.results]))

    @property
    def problem(self) -> tuple[Settings, str]:
        """Candidates are comparable only if this is equal: the data and protocol settings, and the metric."""
        data_settings = tuple(item for item in self.settings if item[0].lstrip("+").startswith(("data", "protocol")))
        return data_settings, next((result.metric for result in self.results if result.metric), "")

    def summarize_results(self) -> dict[str, object]:
        errors = [result.error for result in self.results if result.error is not None]
        row: dict[str, object] = {"jobs": len(self.results) - len(errors)}
        for part in ("validation", "test"):
            values = [getattr(result, part) for result in self.results if getattr(result, part) is not None]
            if values:
                row["figure"] = self.problem[1]
                row[part] = np.mean(values)
            if len(values) > 1:
                row[f"{part} sd"] = np.std(values, ddof=1)
        if errors:
            row["failed"] = f"{len(errors)}: {errors[0]}"
        return row


def _group_by_settings(results: Sequence[JobResult]) -> list[_Candidate]:
    results_by_settings: dict[Settings, list[JobResult]] = {}
    for result in results:
        settings = tuple(item for item in result.settings.items() if item[0] != "seed")
        results_by_settings.setdefault(settings, []).append(result)
    return [_Candidate(*item) for item in results_by_settings.items()]


def _build_settings_table(candidates: Sequence[_Candidate]) -> pd.DataFrame:
    """Return a column for each setting that varies, or for every setting of a single candidate."""
    constant_settings: set[tuple[str, str]] = set()
    if len(candidates) > 1:
        constant_settings = set.intersection(*(set(candidate.settings) for candidate in candidates))
    rows = [dict(item for item in candidate.settings if item not in constant_settings) for candidate in candidates]
    return pd.DataFrame(rows, index=range(len(rows)))


def build_leaderboard(results: Sequence[JobResult]) -> Leaderboard:
    """Rank the settings by their mean objective over seeds. Those with a failed job come last."""
    candidates = sorted(
        _group_by_settings(results),
        key=lambda candidate: (candidate.objective == -math.inf, candidate.problem, -candidate.objective),
    )
    metric_table = pd.DataFrame([candidate.summarize_results() for candidate in candidates], columns=METRIC_COLUMNS)
    table = pd.concat([_build_settings_table(candidates), metric_table.dropna(axis=1, how="all")], axis=1)
    best_settings_by_problem: dict[tuple[Settings, str], dict[str, str]] = {}
    for candidate in candidates:
        if candidate.objective > -math.inf:
            best_settings_by_problem.setdefault(candidate.problem, dict(candidate.settings))
    return Leaderboard(table, list(best_settings_by_problem.values()))
