"""Plots of held-out results and of a latent space model's fit. Each public function returns a Matplotlib figure."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, NullLocator, StrMethodFormatter
lazy import pandas as pd

from linkprob.core.latent_space import LatentSpaceModel, require_latent_space
from linkprob.errors import LinkprobError
from linkprob.evaluation.goodness_of_fit import Statistic
from linkprob.evaluation.result import Evaluation
from linkprob.evaluation.runner import Outcomes, select_evaluations
from linkprob.metrics.calibration import CalibrationCurve, compute_calibration_curve, compute_ranked_calibration_curve
from linkprob.metrics.classification import compute_threshold_counts
from linkprob.metrics.intervals import INTERVAL_QUANTILES, compute_wilson_intervals
from linkprob.reporting.plot_style import add_legend, create_figure, get_color, set_literal_style

MAX_CURVE_POINTS = 400
MIN_CALIBRATION_BIN_SIZE = 5
COUNT_FONT_SIZE = 6
COUNT_LABEL_STYLES: list[dict[str, Any]] = [
    {"xytext": (4, -2), "ha": "left", "va": "top"},
    {"xytext": (-4, 2), "ha": "right", "va": "bottom"},
]
STATISTIC_AXIS_LABELS = {
    "degree": ("degree", "fraction of nodes"),
    "shared partners": ("shared partners", "fraction of edges"),
    "path length": ("path length (0: no path)", "fraction of pairs"),
}


def hit_curves(results: Outcomes, title: str = "") -> Figure:
    """Plot the hit rate against the logarithm of the list length, as Goldenberg et al. (2003) do.

    Args:
        results: By model name. Failures and evaluations without ranks are skipped.
        title: The plot's title.
    """
    figure, (panel,) = create_figure(panel_width=8, height=4.2)
    for index, (name, result) in enumerate(select_evaluations(results).items()):
        if result.ranks is not None:
            hit_rates = result.ranks.compute_hit_curve()
            lengths = np.unique(np.geomspace(1, len(hit_rates), MAX_CURVE_POINTS).round().astype(int))
            panel.plot(lengths, 100 * hit_rates[lengths - 1], color=get_color(index), label=name)
    panel.set(xscale="log", xlabel="list length", ylabel="hit rate, %", ylim=(0, 101))
    panel.xaxis.set(major_formatter=StrMethodFormatter("{x:,.0f}"), minor_locator=NullLocator())
    set_literal_style(panel.set_title(title))
    figure.subplots_adjust(right=0.7)
    add_legend(panel, loc="center left", bbox_to_anchor=(1, 0.5))
    return figure


def _draw_diagonal(panel: Axes, limit: float = 1.0) -> None:
    panel.plot([0, limit], [0, limit], ":", color="grey")


def _draw_calibration_points(panel: Axes, curve: CalibrationCurve, index: int, label: str | None = None) -> None:
    """Draw the curve of the model at `index`, with each point's sample count."""
    color = get_color(index)
    panel.plot(curve.mean_probabilities, curve.positive_rates, "o-", color=color, markersize=4, label=label)
    style = COUNT_LABEL_STYLES[index % len(COUNT_LABEL_STYLES)]
    for x, y, count in zip(curve.mean_probabilities, curve.positive_rates, curve.sample_counts, strict=True):
        text = f"n={count:,}"
        panel.annotate(text, (x, y), textcoords="offset points", fontsize=COUNT_FONT_SIZE, color=color, **style)


def _draw_calibration(panel: Axes, results: Mapping[str, Evaluation], title: str) -> None:
    _draw_diagonal(panel)
    for index, (name, result) in enumerate(results.items()):
        if result.probabilities is not None and result.labels is not None:
            curve = compute_calibration_curve(result.probabilities, result.labels)
            is_shown = curve.sample_counts >= min(MIN_CALIBRATION_BIN_SIZE, curve.sample_counts.max())
            _draw_calibration_points(panel, CalibrationCurve(*(values[is_shown] for values in curve)), index, name)
    panel.set(title=title, xlabel="predicted probability", ylabel="observed frequency")


def _draw_missing_link_calibration(panel: Axes, results: Mapping[str, Evaluation]) -> None:
    limit = 0.0
    for index, result in enumerate(results.values()):
        if (test := result.missing_link_test) is not None:
            curve = compute_ranked_calibration_curve(test.probabilities, test.labels)
            lows, highs = compute_wilson_intervals(curve.positive_rates, curve.sample_counts)
            panel.vlines(curve.mean_probabilities, lows, highs, color=get_color(index), alpha=0.4)
            _draw_calibration_points(panel, curve, index)
            limit = max(limit, highs.max(), curve.mean_probabilities.max())
    _draw_diagonal(panel, limit)
    panel.set(title="Calibration of the listed links", xlabel="listed probability", ylabel="fraction that was missing")


def plot_top_answer_calibration(results: Mapping[str, Evaluation]) -> Figure:
    """Plot how often each completer's top answer is correct against its probability."""
    figure, (panel,) = create_figure()
    _draw_calibration(panel, results, "Calibration of the top answer")
    add_legend(panel)
    return figure


def plot_pair_curves(results: Mapping[str, Evaluation]) -> Figure:
    """Plot ROC and precision-recall curves, and calibration if any predictor gives probabilities.

    The calibration is that of the listed missing links if they were tested, and otherwise that of the test pairs.
    """
    has_probabilities = any(result.probabilities is not None for result in results.values())
    figure, panels = create_figure(3 if has_probabilities else 2)
    roc_panel, precision_panel = panels[:2]
    _draw_diagonal(roc_panel)
    for index, (name, result) in enumerate(results.items()):
        if result.labels is not None and result.scores is not None:
            true_positives, false_positives = compute_threshold_counts(result.labels, result.scores, MAX_CURVE_POINTS)
            recalls = np.r_[0, true_positives / true_positives[-1]]
            false_positive_rates = np.r_[0, false_positives / false_positives[-1]]
            precisions = true_positives / (true_positives + false_positives)
            roc_panel.plot(false_positive_rates, recalls, color=get_color(index), label=name)
            precision_panel.step(recalls, np.r_[precisions[0], precisions], color=get_color(index))
    roc_panel.set(title="ROC", xlabel="false positive rate", ylabel="true positive rate")
    precision_panel.set(title="Precision and recall", xlabel="recall", ylabel="precision", ylim=(0, 1.03))
    add_legend(roc_panel, loc="lower right")
    if any(result.missing_link_test is not None for result in results.values()):
        _draw_missing_link_calibration(panels[2], results)
    elif has_probabilities:
        _draw_calibration(panels[2], results, "Calibration on the test pairs")
    return figure


def _draw_bic(panel: Axes, values: pd.Series, selected: int, label: str) -> None:
    differences = values - values.min()
    panel.plot(differences, "o-", color=get_color(0), markersize=4)
    panel.plot(selected, differences[selected], "*", color=get_color(3), markersize=14)
    panel.set(title=f"{selected} {label} chosen", xlabel=label, ylabel="BIC above the lowest")
    panel.xaxis.set_major_locator(MaxNLocator(integer=True))


def bic(model: LatentSpaceModel) -> Figure:
    """Plot the BIC of the group counts, and of any dimensions, that the fitted `model` compared."""
    require_latent_space(model)
    candidates = model.candidate_table()
    if candidates.empty:
        raise LinkprobError("The model compared no candidates, since neither its dim nor its clusters is auto.")
    details = model.details()
    has_several_dims = candidates["dim"].nunique() > 1
    figure, panels = create_figure(2 if has_several_dims else 1)
    same_dim = candidates[candidates["dim"] == details["dim"]]
    _draw_bic(panels[0], same_dim.set_index("clusters")["bic"], details["clusters"], "groups")
    if has_several_dims:
        best_per_dim = candidates.loc[candidates.groupby("dim")["bic"].idxmin()]
        _draw_bic(panels[1], best_per_dim.set_index("dim")["marginal_bic"], details["dim"], "dimensions")
    return figure


def goodness(statistics: Mapping[str, Statistic]) -> Figure:
    """Plot the result of `linkprob.goodness_of_fit`: each observed distribution over the simulations' range."""
    figure, panels = create_figure(len(statistics))
    for panel, (name, statistic) in zip(panels, statistics.items(), strict=True):
        values = np.arange(len(statistic.observed))
        lows, highs = np.quantile(statistic.simulated, INTERVAL_QUANTILES, axis=0)
        panel.fill_between(values, lows, highs, step="mid", alpha=0.3, label="95% of simulations")
        panel.plot(values, statistic.observed, "k.-", linewidth=1, markersize=4, label="observed")
        x_label, y_label = STATISTIC_AXIS_LABELS[name]
        panel.set(xlabel=x_label, ylabel=y_label)
        panel.xaxis.set_major_locator(MaxNLocator(integer=True))
    add_legend(panels[0])
    return figure
