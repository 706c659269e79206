"""Every model's fit, batch query, single query, save, load and report, on inputs of several sizes and shapes."""

import tempfile
from pathlib import Path

import linkprob as lp
from benchmarks import inputs
from benchmarks.harness import Row, measure_time
from linkprob.errors import TooLargeError
from linkprob.registry import list_model_names
from linkprob.reporting.html import write_html
from linkprob.reporting.model_sections import build_data_section, build_model_sections
from linkprob.reporting.predictions import build_predictions_section, compute_top_predictions

QUERY_COUNT = 1000
SUPERLINEAR_MODELS = ("ease", "katz", "pagerank")  # these have documented size limits instead of a growth target


def _write_report(model, data, path):
    predictions = build_predictions_section(model, data, compute_top_predictions(model, data, 100))
    write_html(path, "", [build_data_section(data, ""), predictions, *build_model_sections(model, data, "")])


def _time_operations(benchmark, name, data):
    """Yields (operation, seconds)."""
    model, fit_seconds = measure_time(benchmark.create_model(name).fit, data)
    yield "fit", fit_seconds
    if model.task == "completion":
        queries = inputs.sample_partial_links(data, QUERY_COUNT)
        yield "batch", measure_time(model.complete_many, queries).seconds
        yield "single", measure_time(model.complete, queries[0], repeat_count=3).seconds
    else:
        yield "batch", measure_time(model.score, inputs.sample_pairs(data, QUERY_COUNT)).seconds
        yield "single", measure_time(model.missing_links, 10, data.nodes[0], repeat_count=3).seconds
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "model.safetensors")
        yield "save", measure_time(model.save, path).seconds
        yield "load", measure_time(lp.load, path, benchmark.device).seconds
        yield "report", measure_time(_write_report, model, data, Path(directory, "report.html")).seconds


def _measure_model(benchmark, name, task, shape):
    metrics = {}
    try:
        for operation, seconds in _time_operations(benchmark, name, inputs.SHAPES[task][shape]()):
            metrics[f"{operation} seconds"] = seconds
    except TooLargeError:
        metrics["refusal"] = 1
    return metrics


def _compute_growth(name, medium, large):
    medium_seconds, large_seconds = (run.result["fit seconds"] + run.result["batch seconds"] for run in (medium, large))
    case = f"{name}, ten times the data"
    yield Row(case, "× the time to fit and answer", large_seconds / medium_seconds, maximum=15)
    yield Row(case, "× the memory added", large.added_gigabytes / medium.added_gigabytes, maximum=12)


def run_suite(benchmark):
    for task, shapes in inputs.SHAPES.items():
        names = list_model_names(task)
        for name in benchmark.select_size(names, names[:1]):
            runs = {}
            for case in benchmark.select_cases(f"{name}, {shape}" for shape in shapes):
                shape = case.split(", ")[1]
                runs[shape] = benchmark.run_isolated(_measure_model, name, task, shape)
                for metric, value in runs[shape].result.items():
                    yield Row(case, metric, value)
                yield Row(case, "peak GB", runs[shape].peak_gigabytes)
            if {"medium", "large"} <= runs.keys() and name not in SUPERLINEAR_MODELS:
                yield from _compute_growth(name, runs["medium"], runs["large"])
