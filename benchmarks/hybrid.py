"""`hybrid` on the fixed splits, beside the best single model, and on chronological splits."""

from statistics import geometric_mean
from typing import NamedTuple

import numpy as np
import torch

import linkprob as lp
from benchmarks import inputs
from benchmarks.completers import REFERENCE_MRR, evaluate_single_models
from benchmarks.harness import Row, measure_time
from linkprob.completion.hidden_members import rank_hidden_members
from linkprob.data import simulate
from linkprob.evaluation.completion import evaluate_completers
from linkprob.evaluation.result import Evaluation

SPARSE_SETS = ["vis-coauthors", "films-1900-1960", "mag10-coauthors"]
TIMED_SETS = ["vis-coauthors", "films-1900-1960"]
COVERAGE_QUERY_COUNT = 500
MAX_ONE_THREAD_SECONDS = {"teams": 8, "groceries": 15}


class Measurement(NamedTuple):
    evaluation: Evaluation
    link_count: int
    fit_seconds: float
    coverage: float
    queries_per_second: float
    single_query_seconds: float


def _measure_hybrid(benchmark, name):
    split = inputs.load_link_split(benchmark, name)
    model, fit_seconds = measure_time(benchmark.create_model("hybrid").fit, split.train)
    _, rows = rank_hidden_members(model, split)
    queries = [split.given[row] for row in rows]
    is_covered = [
        split.hidden[row] in set(model.cover(split.given[row], 0.9, "ignore").entity)
        for row in rows[:COVERAGE_QUERY_COUNT]
    ]
    batch_seconds = measure_time(model.complete_many, queries, 10, "ignore", repeat_count=2).seconds
    single_seconds = [measure_time(model.complete, query, 10, 1, "ignore").seconds for query in queries[:30]]
    return Measurement(
        evaluation=evaluate_completers([(model, split)]),
        link_count=len(split.train),
        fit_seconds=fit_seconds,
        coverage=np.mean(is_covered),
        queries_per_second=len(queries) / batch_seconds,
        single_query_seconds=np.median(single_seconds),
    )


def _compare_with_single_models(benchmark, name, evaluation):
    singles = {model_name: run.result for model_name, run in evaluate_single_models(benchmark, name).items()}
    for metric in ("mrr", "hits@100"):
        best_value, low, high = max(single.metrics[metric] for single in singles.values())
        standard_error = (high - low) / 3.92
        yield Row(name, f"{metric} of the best single model", best_value)
        yield Row(name, metric, evaluation.values[metric], best_value - standard_error)
    rank_ratio = evaluation.values["mean_rank"] / singles["cgraph"].values["mean_rank"]
    yield Row(name, "mean rank over cgraph's", rank_ratio, maximum=0.45 if name in SPARSE_SETS else None)


def _compare_with_and_without_times(benchmark, name):
    links = lp.read_links(benchmark.data_directory / f"links/{name.split()[0]}.long.csv")
    splits = lp.split(links, "chronological")
    plain_mrr = lp.evaluate(benchmark.create_model("hybrid", use_times=False, use_types=False), splits).values["mrr"]
    yield Row(name, "MRR without times and types", plain_mrr)
    yield Row(name, "MRR", lp.evaluate(benchmark.create_model("hybrid"), splits).values["mrr"], plain_mrr)


def _measure_one_thread_fit(benchmark, name):
    torch.set_num_threads(1)
    source = name.split()[0]
    if source == "teams":
        links = lp.LinkSet(simulate.teams(2000, seed=inputs.SEED))  # without their times and types
    else:
        links = inputs.load_links(benchmark, source)
    return measure_time(benchmark.create_model("hybrid").fit, links).seconds


def run_suite(benchmark):
    mrr_ratios = []
    for name in benchmark.select_cases(["SimLink"], inputs.LINK_SETS, benchmark.named_link_sets):
        measurement, peak_gigabytes, _ = benchmark.run_isolated(_measure_hybrid, name)
        evaluation = measurement.evaluation
        if name == "SimLink":
            yield Row(name, "hits@1", evaluation.values["hits@1"], 0.9)
            continue
        yield from _compare_with_single_models(benchmark, name, evaluation)
        max_calibration_error = 0.03 if evaluation.facts["queries"] >= 1000 else None
        yield Row(name, "calibration error", evaluation.facts["calibration_error"], maximum=max_calibration_error)
        yield Row(name, "answers within 90% lists", measurement.coverage)
        yield Row(name, "seconds to fit", measurement.fit_seconds, maximum=10 if measurement.link_count < 1000 else 120)
        yield Row(name, "peak GB", peak_gigabytes, maximum=6)
        yield Row(name, "queries a second", measurement.queries_per_second, 1000)
        yield Row(name, "ms for one query", 1000 * measurement.single_query_seconds, maximum=20)
        if name in REFERENCE_MRR:
            mrr_ratios.append(evaluation.values["mrr"] / REFERENCE_MRR[name][-1])
    if len(mrr_ratios) == len(REFERENCE_MRR):
        yield Row("ten sets", "MRR over the best reference model", geometric_mean(mrr_ratios), 1.07)
    if not benchmark.is_quick:
        for name in benchmark.select_cases(["teams on one thread"], ["groceries on one thread"]):
            seconds = benchmark.run_isolated(_measure_one_thread_fit, name).result
            yield Row(name, "seconds to fit", seconds, maximum=MAX_ONE_THREAD_SECONDS[name.split()[0]])
        for name in benchmark.select_cases(public=[f"{name} by time" for name in TIMED_SETS]):
            yield from _compare_with_and_without_times(benchmark, name)
