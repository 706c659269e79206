"""Table 1 and the confusion tables of Brew and Salter-Townshend, from the predictions of many runs."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field

import numpy as np
lazy import pandas as pd

from linkprob.core.section import Section
from linkprob.experiments.part import Part
from linkprob.metrics.classification import compute_confusion_matrix
from linkprob.metrics.intervals import RESAMPLE_COUNT, Estimate

ACCURACY_NAMES = ["accuracy", "balanced accuracy"]
CLASS_RATE_NAMES = ["links called links", "non-links called non-links"]
# The columns for true positives, false negatives, false positives and true negatives.
COUNT_NAMES = ["found", "missed", "false_alarms", "cleared"]


@dataclass
class RunRecords:
    """The results of all runs on one data set.

    Attributes:
        labels: For each run, whether each test pair is a link.
        predictions: For each method, arrays like `labels`.
        selections: A description of what BIC selected on each network.
    """

    labels: list[np.ndarray] = field(default_factory=list)
    predictions: defaultdict[str, list[np.ndarray]] = field(default_factory=lambda: defaultdict(list))
    selections: list[str] = field(default_factory=list)


def _compute_rates(counts: np.ndarray) -> dict[str, np.ndarray]:
    """Return each rate from `counts` [..., 4], whose last axis follows COUNT_NAMES."""
    true_positives, false_negatives, false_positives, true_negatives = np.moveaxis(counts, -1, 0)
    accuracy = (true_positives + true_negatives) / counts.sum(-1)
    recall = true_positives / np.maximum(true_positives + false_negatives, 1)
    specificity = true_negatives / np.maximum(false_positives + true_negatives, 1)
    rates = [accuracy, (recall + specificity) / 2, recall, specificity]
    return dict(zip(ACCURACY_NAMES + CLASS_RATE_NAMES, rates, strict=True))


def _estimate_rates(run_counts: np.ndarray) -> dict[str, Estimate]:
    """Bootstrap whole runs, the rows of `run_counts`, since the two directions of a pair are not independent."""
    run_count = len(run_counts)
    run_weights = np.random.default_rng(0).multinomial(run_count, np.full(run_count, 1 / run_count), RESAMPLE_COUNT)
    resampled_rates = _compute_rates(run_weights @ run_counts)
    return {
        name: Estimate(float(rate), *np.quantile(resampled_rates[name], [0.025, 0.975]).tolist())
        for name, rate in _compute_rates(run_counts.sum(0)).items()
    }


def _format_percentage(estimate: Estimate) -> str:
    return f"{100 * estimate.value:.1f} ({100 * estimate.low:.1f}–{100 * estimate.high:.1f})"


def _flatten_estimates(estimates: dict[str, Estimate]) -> dict[str, float]:
    columns: dict[str, float] = {}
    for name, estimate in estimates.items():
        column = name.replace(" ", "_")
        columns |= {column: estimate.value, f"{column}_low": estimate.low, f"{column}_high": estimate.high}
    return columns


def _describe_runs(records: RunRecords) -> list[str]:
    labels = np.concatenate(records.labels)
    selections = [f"{selection} ({count}×)" for selection, count in Counter(records.selections).most_common()]
    return [
        f"{len(records.labels):,} runs and {len(labels):,} tests, of which {labels.sum():,} are links.",
        f"BIC chose {'; '.join(selections)}.",
    ]


def build_mapping_part(name: str, records: RunRecords) -> Part:
    """Return both tables for the data set `name`, with a row for each method."""
    numeric_rows = []
    text_rows = []
    for method, predictions in records.predictions.items():
        runs = zip(records.labels, predictions, strict=True)
        run_counts = np.array([compute_confusion_matrix(*run).ravel() for run in runs])
        estimates = _estimate_rates(run_counts)
        counts = dict(zip(COUNT_NAMES, run_counts.sum(0), strict=True))
        percentages = {rate_name: _format_percentage(estimate) for rate_name, estimate in estimates.items()}
        numeric_rows.append({"method": method, **_flatten_estimates(estimates), **counts})
        text_rows.append({"method": method, **percentages, **counts})

    table = pd.DataFrame(text_rows)
    accuracy_section = Section(
        f"{name}: per cent, with 95% intervals",
        lines=_describe_runs(records),
        table=table[["method", *ACCURACY_NAMES]],
        terminal_row_count=len(table),
    )
    confusion_section = Section(
        f"{name}: confusion tables", table=table.drop(columns=ACCURACY_NAMES), terminal_row_count=len(table)
    )
    return Part(name, [accuracy_section, confusion_section], pd.DataFrame(numeric_rows))
