"""The command line, sweeps, and the cost of logging."""

import os
import shlex
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks import inputs
from benchmarks.harness import Row, convert_rss_to_gigabytes, measure_time
from benchmarks.readers import write_links, write_table
from linkprob.data import simulate
from linkprob.registry import list_model_names
from linkprob.reporting.tensorboard import TensorBoardWriter
from linkprob.training.progress import ignore_progress

SWEEP = "train -m model=lpcm data=simulation data.nodes=2000 model.dim=2,3 seed=0,1,2,3 hydra/launcher=joblib"
MODELS_AT_ALL_SIZES = ["cgraph", "hybrid", "lpcm", "stack"]
CART_BATCH_SIZE = 50_000


class Usage(NamedTuple):
    peak_gigabytes: float
    cpu_seconds: float


def _run_python(directory, arguments):
    command = [sys.executable, *arguments]
    with subprocess.Popen(command, cwd=directory, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise RuntimeError(f"python {shlex.join(arguments)} failed")
    return Usage(convert_rss_to_gigabytes(usage.ru_maxrss), usage.ru_utime + usage.ru_stime)


def _time_command(directory, command_line, repeat_count=1):
    arguments = ["-m", "linkprob", *shlex.split(command_line)]
    return measure_time(_run_python, directory, arguments, repeat_count=repeat_count)


def _measure_logging_overhead(benchmark, directory, network):
    logging_seconds = 0.0
    with TensorBoardWriter(directory / "events") as writer:
        log_event = writer.watch("training", ignore_progress)

        def log_and_time(event):
            nonlocal logging_seconds
            start = time.perf_counter()
            log_event(event)
            logging_seconds += time.perf_counter() - start

        total_seconds = measure_time(benchmark.create_model("lpcm").fit, network, log_and_time).seconds
    return logging_seconds / (total_seconds - logging_seconds)


def _measure_train_and_predict(benchmark, directory, task, case):
    name, shape = case.split(", ")
    data = inputs.SHAPES[task][shape]()
    path = directory / f"{task}-{shape}.csv"
    if task == "completion":
        write_links(data, path)
        query = f"given={data[0][0]}"
    else:
        write_table(data, path)
        query = f"node={data.edges[0][0]}"
    train_command = f"train model={name} data.path={path.name} output_dir={name}-{shape} device={benchmark.device}"
    usage, seconds = _time_command(directory, train_command)
    yield Row(case, "train seconds", seconds)
    yield Row(case, "train peak GB", usage.peak_gigabytes)

    predict_seconds = []
    import_seconds = []
    for _ in range(benchmark.select_size(3, 1)):  # alternating, so that a change in the machine's speed affects both
        predict_command = f"predict run={name}-{shape} {query} device={benchmark.device}"
        predict_seconds.append(_time_command(directory, predict_command).seconds)
        import_seconds.append(measure_time(_run_python, directory, ["-c", "import torch"]).seconds)
    overhead = min(predict_seconds) - min(import_seconds)
    yield Row(case, "predict seconds over import torch", overhead, maximum=1 if shape == "small" else None)


def _write_carts(path, cart_count):
    """Write a long table in batches, since a child process reports at least its parent's peak memory."""
    for start in range(0, cart_count, CART_BATCH_SIZE):
        table = simulate.teams(CART_BATCH_SIZE, 4000, seed=start + 1).to_pandas()[["link", "entity"]]
        table["link"] += start
        table.to_csv(path, mode="a" if start else "w", header=not start and ["cart_id", "item"], index=False)


def _measure_streaming(benchmark, directory, case):
    benchmark.create_model("cgraph").fit(inputs.SHAPES["completion"]["medium"]()).save(directory / "cgraph.safetensors")
    suffix = case.split()[-1]
    peaks = []
    for cart_count in (100_000, 1_000_000):
        _write_carts(directory / "carts.csv", cart_count)
        settings = f"queries=carts.csv k=10 output=answers.{suffix} overwrite=true device={benchmark.device}"
        usage, _ = _time_command(directory, f"predict run=cgraph.safetensors {settings}")
        peaks.append(usage.peak_gigabytes)
        yield Row(case, f"CPU seconds for {cart_count:,}", usage.cpu_seconds)
        yield Row(case, f"peak GB for {cart_count:,}", usage.peak_gigabytes)
    yield Row(case, "× the memory for ten times the queries", peaks[1] / peaks[0], maximum=1.25)


def _measure_update(benchmark, directory, case):
    """Train on ten elevenths of the data, and then on all of it: from the start, and from that run."""
    _, name, shape = case.split(", ")
    if name == "hybrid":
        table = inputs.load_links(benchmark, shape).to_pandas()
        is_earlier = table["link"] < table["link"].max() / 1.1
    else:
        table = inputs.load_network(benchmark, shape).to_pandas()
        is_earlier = np.random.default_rng(inputs.SEED).random(len(table)) < 1 / 1.1
    table[is_earlier].to_csv(directory / "earlier.csv", index=False)
    table.to_csv(directory / "grown.csv", index=False)
    train = f"train model={name} device={benchmark.device} overwrite=true"
    _time_command(directory, f"{train} data.path=earlier.csv protocol=none top=0 output_dir=earlier")
    full_usage, _ = _time_command(directory, f"{train} data.path=grown.csv output_dir=full")
    usage, _ = _time_command(directory, f"{train} data.path=grown.csv warm_start=earlier output_dir=updated")
    yield Row(case, "CPU seconds of a full train", full_usage.cpu_seconds)
    yield Row(case, "CPU seconds with warm_start", usage.cpu_seconds)


def _time_sweep(benchmark, directory, job_count):
    settings = f"hydra.launcher.n_jobs={job_count} output_dir=sweep{job_count} device={benchmark.device}"
    return _time_command(directory, f"{SWEEP} {settings}").seconds


def _run_in_directory(benchmark, directory):
    for case in benchmark.select_cases(["--help"]):
        yield Row(case, "seconds", _time_command(directory, case, 3).seconds, maximum=1)
    for task in benchmark.select_size(inputs.SHAPES, ["completion"]):
        names = list_model_names(task)
        cases = [f"{name}, small" for name in names]
        cases += [f"{name}, {shape}" for shape in ("medium", "large") for name in names if name in MODELS_AT_ALL_SIZES]
        for case in benchmark.select_cases(cases):
            yield from _measure_train_and_predict(benchmark, directory, task, case)
    for case in benchmark.select_cases(["logging, small", "logging, large"]):
        network = inputs.load_network(benchmark, case.split()[1])
        yield Row(
            case, "fraction of an lpcm fit", _measure_logging_overhead(benchmark, directory, network), maximum=0.1
        )
    if benchmark.is_quick:
        return
    for case in benchmark.select_cases(["a million queries to csv", "a million queries to parquet"]):
        yield from _measure_streaming(benchmark, directory, case)
    for case in benchmark.select_cases(
        ["update, hybrid, medium", "update, stack, medium"], ["update, hybrid, recipes", "update, stack, pubmed"]
    ):
        yield from _measure_update(benchmark, directory, case)
    for case in benchmark.select_cases(["train model=lpcm"]):
        yield Row(case, "seconds", _time_command(directory, case, 2).seconds, maximum=10)
    for case in benchmark.select_cases(["a sweep of eight fits"]):
        serial_seconds = _time_sweep(benchmark, directory, 1)
        yield Row(case, "seconds with one job", serial_seconds)
        yield Row(case, "× as fast with two", serial_seconds / _time_sweep(benchmark, directory, 2), 1.5)


def run_suite(benchmark):
    with tempfile.TemporaryDirectory() as directory:
        yield from _run_in_directory(benchmark, Path(directory))
