"""Held-out results as report sections."""

import math
from collections.abc import Mapping
from itertools import compress

lazy import pandas as pd

from linkprob.core.section import Section
from linkprob.evaluation.result import Evaluation, Facts
from linkprob.evaluation.runner import Failure, Outcomes, select_evaluations
from linkprob.evaluation.significance import PairedTest, run_paired_test
from linkprob.metrics.intervals import Estimate, find_significantly_best
from linkprob.metrics.paired_tests import SIGNIFICANCE_LEVEL, adjust_p_values
lazy from linkprob.reporting.figures import hit_curves, plot_pair_curves, plot_top_answer_calibration
lazy from linkprob.reporting.plot_style import render_png

MAX_TERMINAL_ROWS = 1000
MIN_RELIABLE_SAMPLE_SIZE = 20  # below this, normal and bootstrap intervals undercover
MIN_SHOWN_P_VALUE = 0.001
OUTCOME_PHRASES = {"better": "beat", "worse": "lost to", "inconclusive": "did not differ significantly from"}


def _format_value(metric: str, value: float, digit_count: int) -> str:
    return f"{value:,.1f}" if metric == "mean_rank" else f"{value:.{digit_count}f}"


def _get_digit_count(result: Evaluation) -> int:
    """Benchmarks publish their results to four decimals."""
    return 4 if "negatives" in result.facts else 3


def _format_estimate(metric: str, estimate: Estimate, digit_count: int) -> str:
    value, low, high = (_format_value(metric, number, digit_count) for number in estimate)
    return f"{value} ({low}–{high})"


def _format_p_value(p_value: float) -> str:
    return f"< {MIN_SHOWN_P_VALUE}" if p_value < MIN_SHOWN_P_VALUE else f"{p_value:.3f}"


def describe_baseline_test(test: PairedTest, results: Mapping[str, Evaluation]) -> str:
    """Say in one sentence whether the first of the two `results`, by model name, beat the second, its baseline."""
    model_name, baseline_name = results
    value, baseline_value = (
        _format_value(test.metric, result.values[test.metric], _get_digit_count(result)) for result in results.values()
    )
    relation = "" if test.p_value < MIN_SHOWN_P_VALUE else "= "
    return (
        f"{model_name} {OUTCOME_PHRASES[test.outcome]} {baseline_name} in {test.metric}: {value} against "
        f"{baseline_value} (p {relation}{_format_p_value(test.p_value)}, {test.method})."
    )


def _describe_benchmark(facts: Facts) -> list[str]:
    negative_count = facts["pairs"] - facts["links"]
    negatives = f"the same {negative_count:,} negatives"
    if facts["negatives"] != "shared":
        negatives = f"its own negatives, {facts['mean_candidate_count'] - 1:,.4g} on average"
    return [f"Each of the {facts['links']:,} positive test pairs is ranked by OGB's rules against {negatives}."]


def _describe_test_pairs(facts: Facts) -> list[str]:
    if "negatives" in facts:
        return _describe_benchmark(facts)
    lines = [
        f"{facts['pairs']:,} test pairs, of which {facts['links']:,} are links. "
        f"Always answering 'no link' has accuracy {1 - facts['links'] / facts['pairs']:.3f}."
    ]
    cold_start = facts["cold_start_pairs"]
    if cold_start["pairs"]:
        lines.append(
            f"Another {cold_start['pairs']:,} pairs, of which {cold_start['links']:,} are links, have an end with no "
            "training edge. These cold-start pairs are left out of the headline metrics."
        )
    lines.append(
        f"mrr and hits@10 rank {facts['queries']:,} held-out edges, each among "
        f"{facts['mean_candidate_count']:,.0f} candidates on average."
    )
    return lines


def _describe_queries(facts: Facts) -> list[str]:
    lines = [f"{facts['queries']:,} queries, each a test link with one member hidden."]
    if facts["unanswerable_share"]:
        lines.append(
            f"{facts['unanswerable_share']:.1%} of the test links are unanswerable and left out; "
            f"in {facts['new_entity_share']:.1%} the hidden member is new to the training links."
        )
    if test_link_count := facts.get("unlinked_entities", {}).get("test_links"):
        lines.append(
            f"In {test_link_count:,} test links the hidden member is a cold-start entity, with attributes and no "
            "training link. These are left out of the headline metrics, and reported apart for a model that ranks them."
        )
    return lines


def _describe_test_data(results: Mapping[str, Evaluation]) -> list[str]:
    """The results share their splits, so the first has the counts of all."""
    facts = next(iter(results.values())).facts
    lines = _describe_test_pairs(facts) if "pairs" in facts else _describe_queries(facts)
    sample_size = min(facts["links"], facts["pairs"] - facts["links"]) if "pairs" in facts else facts["queries"]
    if sample_size < MIN_RELIABLE_SAMPLE_SIZE:
        lines.append("With so little test data, the intervals understate the uncertainty.")
    notes = dict.fromkeys(note for result in results.values() for note in result.notes)
    return lines + [f"Note: {note}." for note in notes]


def _format_secondary_metrics(result: Evaluation) -> dict[str, str]:
    facts = result.facts
    rows = {}
    if result.validation is not None:
        metric = result.main_metric
        rows[f"validation {metric}"] = _format_estimate(
            metric, result.validation.metrics[metric], _get_digit_count(result)
        )
    if "list_for_50%" in facts:
        rows["list for 50% of answers"] = f"{facts['list_for_50%']:,}"
        rows["list for 90% of answers"] = f"{facts['list_for_90%']:,}"
        for name, subset in {"seen links": facts["seen_links"], "new links": facts["new_links"]}.items():
            if subset["queries"]:
                rows[f"mrr on {subset['queries']:,} {name}"] = f"{subset['mrr']:.3f}"
    unlinked = facts.get("unlinked_entities", {})
    if unlinked.get("queries"):
        rows[f"mrr on {unlinked['queries']:,} cold-start members, among cold-start entities"] = f"{unlinked['mrr']:.3f}"
        rows["mrr on the same, among all entities"] = f"{unlinked['mrr_among_all']:.3f}"
    if "calibration_error" in facts:
        rows["calibration error"] = f"{facts['calibration_error']:.3f}"
    cold_start = facts.get("cold_start_pairs", {})
    if "auc" in cold_start:
        rows[f"auc on {cold_start['pairs']:,} cold-start pairs"] = f"{cold_start['auc']:.3f}"
    rows["seconds to fit"] = f"{facts['fit_seconds']:.2f}"
    return rows


def _describe_missing_link_tests(results: Mapping[str, Evaluation]) -> list[str]:
    lines = []
    for name, result in results.items():
        if test := result.facts.get("missing_links"):
            lines.append(
                f"Fitted without a random {100 * test['missing_share']:g}% of the edges, {name} gave its top "
                f"{test['pairs']:,} missing links a mean probability of {test['mean_probability']:.3f}, and "
                f"{test['positive_rate']:.3f} of them were removed edges."
            )
    return lines


def build_baseline_section(results: Mapping[str, Evaluation], protocol: str) -> Section:
    """Tabulate a few results on the same splits, such as a model's and a baseline's, with a column for each."""
    columns = {}
    for name, result in results.items():
        digit_count = _get_digit_count(result)
        headline = {
            metric: _format_estimate(metric, estimate, digit_count) for metric, estimate in result.metrics.items()
        }
        columns[name] = headline | _format_secondary_metrics(result)
    return Section(
        f"Held-out metrics, with 95% intervals (protocol={protocol})",
        _describe_test_data(results) + _describe_missing_link_tests(results),
        pd.DataFrame(columns).fillna("").rename_axis("metric").reset_index(),
        terminal_row_count=MAX_TERMINAL_ROWS,
    )


def build_confusion_table(counts: list[list[int]]) -> pd.DataFrame:
    """Format `facts["confusion"]`, with each count's percentage of its row."""
    rows = []
    for label, row_counts in zip(["link", "non-link"], counts, strict=True):
        total = max(sum(row_counts), 1)
        rows.append([label, *(f"{count:,} ({count / total:.1%})" for count in row_counts)])
    return pd.DataFrame(rows, columns=["actual", "predicted link", "predicted non-link"])


def build_curves_section(results: Mapping[str, Evaluation], title: str = "") -> Section:
    """Plot one or more results on the same splits. `title` is that of the hit curves."""
    first_result = next(iter(results.values()))
    section = Section("Curves")
    if first_result.ranks is not None:
        section.pictures["hit_curve"] = render_png(hit_curves(results, title))
    if first_result.scores is not None:
        section.pictures["pair_curves"] = render_png(plot_pair_curves(results))
    elif any(result.probabilities is not None for result in results.values()):
        section.pictures["calibration"] = render_png(plot_top_answer_calibration(results))
    if test_lines := _describe_missing_link_tests(results):
        section.lines = [
            "The calibration plot tests the probabilities of the list of missing links, and shows 95% intervals. "
            "Each point covers about twice as many listed links as the one to its right.",
            *test_lines,
        ]
    return section


def _get_trial_count(metric: str, facts: Facts) -> int | None:
    """Return None for a metric that is not a binomial rate."""
    if metric.startswith("hits@"):
        return facts["queries"]
    return facts["pairs"] if metric == "accuracy" else None


def _find_starred_metrics(results: Mapping[str, Evaluation]) -> dict[str, list[str]]:
    """Return for each model the rates on which it is in the significantly best group."""
    starred_metrics: dict[str, list[str]] = {name: [] for name in results}
    for metric in dict.fromkeys(metric for result in results.values() for metric in result.metrics):
        names = [name for name, result in results.items() if metric in result.metrics]
        if trial_count := _get_trial_count(metric, results[names[0]].facts):
            rates = [results[name].metrics[metric].value for name in names]
            for name in compress(names, find_significantly_best(rates, trial_count)):
                starred_metrics[name].append(metric)
    return starred_metrics


def _sort_evaluations(outcomes: Outcomes) -> dict[str, Evaluation]:
    """Return the evaluations in descending order of their main metric."""
    results = select_evaluations(outcomes)
    return dict(sorted(results.items(), key=lambda item: -item[1].values[item[1].main_metric]))


def _test_against_best(results: Mapping[str, Evaluation]) -> dict[str, tuple[PairedTest, float]]:
    """Return each model's test against the first of the sorted `results`, and its p-value after Holm's correction."""
    names = list(results)
    tests = {name: run_paired_test(results[name], results[names[0]]) for name in names[1:]}
    adjusted_p_values = adjust_p_values([test.p_value for test in tests.values()])
    return dict(zip(tests, zip(tests.values(), adjusted_p_values, strict=True), strict=True))


def _select_failures(outcomes: Outcomes) -> dict[str, Failure]:
    return {name: outcome for name, outcome in outcomes.items() if isinstance(outcome, Failure)}


def build_comparison_table(outcomes: Outcomes) -> pd.DataFrame:
    """Return a row for each model, best first, with every metric and fact as a number. Failures come last."""
    results = _sort_evaluations(outcomes)
    starred_metrics = _find_starred_metrics(results)
    tests = _test_against_best(results)
    rows = []
    for name, result in results.items():
        row: dict[str, object] = {"model": name}
        for metric, estimate in result.metrics.items():
            row |= {metric: estimate.value, f"{metric}_low": estimate.low, f"{metric}_high": estimate.high}
        row["starred"] = " ".join(metric for metric in result.metrics if metric in starred_metrics[name])
        row |= {"main_metric": result.main_metric, "p_value": math.nan, "adjusted_p_value": math.nan}
        if name in tests:
            test, adjusted_p_value = tests[name]
            row |= {"p_value": test.p_value, "adjusted_p_value": adjusted_p_value}
        if result.validation is not None:
            row["validation"] = result.validation.values
        rows.append(row | {key: value for key, value in result.facts.items() if key != "confusion"})
    rows += [{"model": name, "error": failure.message} for name, failure in _select_failures(outcomes).items()]
    return pd.json_normalize(rows)


def _format_comparison_table(
    results: Mapping[str, Evaluation], tests: Mapping[str, tuple[PairedTest, float]]
) -> pd.DataFrame:
    starred_metrics = _find_starred_metrics(results)
    rows = []
    for name, result in results.items():
        row = {"model": name}
        digit_count = _get_digit_count(result)
        for metric, estimate in result.metrics.items():
            star = "*" if metric in starred_metrics[name] else ""
            margin = (estimate.high - estimate.low) / 2
            value = _format_value(metric, estimate.value, digit_count)
            row[metric] = f"{value}{star} ±{_format_value(metric, margin, digit_count)}"
        rows.append(row)
    table = pd.DataFrame(rows).fillna("")
    if tests:
        table["p vs best"] = ["best", *(_format_p_value(adjusted_p_value) for _, adjusted_p_value in tests.values())]
    unlinked_mrrs = [result.facts.get("unlinked_entities", {}).get("mrr") for result in results.values()]
    if any(unlinked_mrrs):
        table["cold-start mrr"] = ["" if mrr is None else f"{mrr:.3f}" for mrr in unlinked_mrrs]
    table["fit s"] = [f"{result.facts['fit_seconds']:.2f}" for result in results.values()]
    table["test s"] = [f"{result.facts['test_seconds']:.2f}" for result in results.values()]
    return table


def _describe_tests(best_name: str, tests: Mapping[str, tuple[PairedTest, float]]) -> str:
    first_test, _ = next(iter(tests.values()))
    tied_names = [name for name, (_, adjusted_p_value) in tests.items() if adjusted_p_value >= SIGNIFICANCE_LEVEL]
    conclusion = f"not significantly above {', '.join(tied_names)}" if tied_names else "significantly above every other"
    return f"{best_name} has the best {first_test.metric}, {conclusion} ({first_test.method} with Holm's correction)."


def comparison(outcomes: Outcomes, title: str) -> Section:
    """Build the table of Goldenberg et al. (2003), with intervals, paired tests against the best, and times.

    Args:
        outcomes: The results of `linkprob.compare`, by model name.
        title: The section's title.

    Returns:
        A section whose `table` has a row of text for each model that succeeded, or is None if none did. Its `lines`
        describe the test data and the failures.
    """
    section = Section(title, terminal_row_count=MAX_TERMINAL_ROWS)
    if results := _sort_evaluations(outcomes):
        tests = _test_against_best(results)
        section.table = _format_comparison_table(results, tests)
        section.lines += _describe_test_data(results)
        section.lines.append("± is half the 95% interval.")
        if any(_find_starred_metrics(results).values()):
            section.lines.append("A starred rate is significantly above all unstarred ones.")
        if tests:
            section.lines.append(_describe_tests(next(iter(results)), tests))
    section.lines += [f"{name} failed: {failure.message}" for name, failure in _select_failures(outcomes).items()]
    return section
