"""Timing, peak memory and targets."""

import math
import multiprocessing
import re
import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import torch

import linkprob as lp
from linkprob.data import simulate

# Imported before any timer starts, so that times are those of a process that has done its imports.
PRELOADED_MODULES = [
    "torch",
    "pandas",
    "networkx",
    "scipy.optimize",
    "scipy.sparse.csgraph",
    "sklearn.svm",
    "benchmarks.harness",
]
QUICK_SETTINGS = {
    "hybrid": {"queries": 100, "min_steps": 20},
    "stack": {"folds": 1, "min_steps": 20},
    "set_encoder": {"dim": 16, "trainer": {"max_epochs": 1}},
    "gcn": {"dim": 16, "trainer": {"max_epochs": 1}},
    "lpcm": {"dim": 2, "degree_effects": False, "clusters": 2, "starts": 1},
    "lpcm_svm": {"clusters": 2, "C": 1, "width": 5},
}


class Row(NamedTuple):
    case: str
    metric: str
    value: float
    minimum: float | None = None
    maximum: float | None = None

    @property
    def target(self):
        bounds = [(">=", self.minimum), ("<=", self.maximum)]
        return " ".join(f"{operator} {bound:.4g}" for operator, bound in bounds if bound is not None)

    @property
    def verdict(self):
        if not self.target:
            return ""
        minimum = -math.inf if self.minimum is None else self.minimum
        maximum = math.inf if self.maximum is None else self.maximum
        return "met" if minimum <= self.value <= maximum else "MISSED"


class Timing(NamedTuple):
    result: Any
    seconds: float


class IsolatedRun(NamedTuple):
    result: Any
    peak_gigabytes: float
    added_gigabytes: float


def convert_rss_to_gigabytes(max_rss):
    return max_rss * (1 if sys.platform == "darwin" else 1024) / 1e9


def get_peak_gigabytes():
    return convert_rss_to_gigabytes(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)


def measure_time(function, *arguments, repeat_count=1):
    """Return the last result of `function(*arguments)` and its shortest time."""
    durations = []
    for _ in range(repeat_count):
        start = time.perf_counter()
        result = function(*arguments)
        if torch.cuda.is_initialized():
            torch.cuda.synchronize()
        durations.append(time.perf_counter() - start)
    return Timing(result, min(durations))


def create_process_context():
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(PRELOADED_MODULES)
    return context


def _run_and_measure_memory(benchmark, function, arguments):
    if benchmark.device != "cpu":  # the first fit in a process also loads CUDA's kernels
        benchmark.create_model("lpcm", clusters=2).fit(simulate.latent_clusters().network)
        benchmark.create_model("logistic", C=1).fit(simulate.teams())
    idle_gigabytes = get_peak_gigabytes()
    result = function(benchmark, *arguments)
    return IsolatedRun(result, get_peak_gigabytes(), get_peak_gigabytes() - idle_gigabytes)


class Benchmark(NamedTuple):
    data_directory: Path | None = None
    device: str = "cpu"
    is_quick: bool = False
    case_pattern: str = ""
    named_link_sets: tuple[str, ...] = ()  # as the loaders of `inputs` take them
    named_networks: tuple[str, ...] = ()

    @property
    def has_named_data(self):
        return bool(self.named_link_sets or self.named_networks)

    def create_model(self, name, **settings):
        quick_settings = QUICK_SETTINGS.get(name, {}) if self.is_quick else {}
        return lp.create(name, device=self.device, **quick_settings | settings)

    def select_cases(self, simulated=(), public=(), named=()):
        """Return the cases that match `case_pattern`. A quick run takes the first.

        Public cases need the data directory. With named data sets, the cases are `named` alone.
        """
        cases = named if self.has_named_data else [*simulated, *(public if self.data_directory else ())]
        matches = [case for case in cases if re.search(self.case_pattern, case)]
        return matches[:1] if self.is_quick else matches

    def select_size(self, full, quick):
        return quick if self.is_quick else full

    def run_isolated(self, function, *arguments):
        """Call `function(self, *arguments)` in a process of its own, whose peak memory is then that of the call."""
        if self.is_quick:
            return _run_and_measure_memory(self, function, arguments)
        with ProcessPoolExecutor(1, create_process_context()) as executor:
            return executor.submit(_run_and_measure_memory, self, function, arguments).result()
