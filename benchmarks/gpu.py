"""The GPU tests, and every model's times on two cores and on the GPU. Without a GPU, only a quick run does anything.

Each job runs in a process of its own: on the small input twice, and then on the large one. The first small run includes
the start of CUDA, as a user's command does. The CPU's jobs run on the spare cores while the GPU's run one at a time.
"""

import math
import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import torch

from benchmarks.harness import Row, create_process_context
from benchmarks.large import list_jobs, measure_job

CPU_THREAD_COUNT = 2
TIMEOUT_SECONDS = {"cpu": 240, "cuda": 60, "auto": 30, "tests": 150}
SPEEDUP_MODELS = ("lpcm", "logistic", "hybrid", "stack", "ease", "set_encoder", "gcn")
MIN_SPEEDUP = 20
MAX_AUTO_SLOWDOWN = 1.5
TIMING_NOISE_SECONDS = 0.1
STAGES = {"small, first": True, "small, repeated": True, "large": False}  # whether each uses the small input


def _send_stage_metrics(benchmark, job, stages, connection):
    torch.set_num_threads(CPU_THREAD_COUNT)
    for stage in stages:
        connection.send(measure_job(benchmark, job, STAGES[stage]))


def _measure_stages(benchmark, job, device):
    """Return the metrics by stage. A stage is absent if it failed or did not end before the timeout."""
    stages = list(STAGES)[:1] if device == "auto" or benchmark.is_quick else list(STAGES)
    benchmark = benchmark._replace(device=device)
    if benchmark.is_quick:
        return {stage: measure_job(benchmark, job, True) for stage in stages}
    context = create_process_context()
    receiver, sender = context.Pipe(duplex=False)
    process = context.Process(target=_send_stage_metrics, args=(benchmark, job, stages, sender))
    process.start()
    sender.close()
    deadline = time.monotonic() + TIMEOUT_SECONDS[device]
    metrics = {}
    try:
        for stage in stages:
            if not receiver.poll(max(deadline - time.monotonic(), 0)):
                break
            metrics[stage] = receiver.recv()
    except EOFError:  # the process has printed its traceback
        pass
    process.kill()
    process.join()
    return metrics


def _run_gpu_tests():
    command = [sys.executable, "-m", "pytest", "-q", "-m", "gpu", "-n", "4", "--tb=short"]
    try:
        status = subprocess.run(command, cwd=Path(__file__).parents[1], timeout=TIMEOUT_SECONDS["tests"]).returncode
    except subprocess.TimeoutExpired:
        status = math.inf
    return Row("GPU tests", "exit status", status, maximum=0)


def _sum_seconds(metrics):
    return metrics["fit seconds"] + metrics.get("query seconds", 0)


def _build_device_rows(job, device, metrics_by_stage):
    for stage, metrics in metrics_by_stage.items():
        for metric, value in metrics.items():
            yield Row(f"{job}, {stage}", f"{device} {metric}", value)


def _compare_devices(job, cpu, cuda, auto):
    for device, metrics_by_stage in {"cpu": cpu, "cuda": cuda}.items():
        yield Row(job, f"{device} stages unfinished", len(STAGES) - len(metrics_by_stage), maximum=0)
    if "large" in cpu and "large" in cuda:
        speedup = _sum_seconds(cpu["large"]) / _sum_seconds(cuda["large"])
        yield Row(f"{job}, large", "× two cores", speedup, minimum=MIN_SPEEDUP if job in SPEEDUP_MODELS else None)
    for stage in auto.keys() & cpu.keys():
        limit = MAX_AUTO_SLOWDOWN * _sum_seconds(cpu[stage]) + TIMING_NOISE_SECONDS
        yield Row(f"{job}, {stage}", "auto seconds", _sum_seconds(auto[stage]), maximum=limit)


def run_suite(benchmark):
    has_gpu = torch.cuda.is_available()
    if not has_gpu and not benchmark.is_quick:
        print("  skipped: PyTorch finds no GPU")
        return
    jobs = benchmark.select_cases(list_jobs())
    jobs.sort(key=lambda job: job not in SPEEDUP_MODELS)  # the longest first
    spare_core_count = os.cpu_count() - CPU_THREAD_COUNT
    with ThreadPoolExecutor(max(spare_core_count // CPU_THREAD_COUNT - 1, 1)) as executor:
        if has_gpu and benchmark.select_cases(["tests"]):
            yield _run_gpu_tests()
        cpu_runs = {job: executor.submit(_measure_stages, benchmark, job, "cpu") for job in jobs}
        auto_runs = {job: executor.submit(_measure_stages, benchmark, job, "auto") for job in jobs}
        cuda_runs = {}
        for job in jobs:
            cuda_runs[job] = _measure_stages(benchmark, job, "cuda") if has_gpu else {}
            yield from _build_device_rows(job, "cuda", cuda_runs[job])
        for job in jobs:
            yield from _build_device_rows(job, "cpu", cpu_runs[job].result())
            yield from _compare_devices(job, cpu_runs[job].result(), cuda_runs[job], auto_runs[job].result())
