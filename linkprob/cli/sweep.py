"""Running a sweep's jobs through Hydra's launchers, and printing its leaderboard."""

import dataclasses
import os
import shlex
from collections.abc import Sequence
from concurrent.futures import BrokenExecutor
from pathlib import Path

from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.utils import JobReturn, JobStatus
from hydra.errors import HydraException
from hydra.plugins.launcher import Launcher
from hydra.types import HydraContext, TaskFunction
from omegaconf import DictConfig
lazy import torch

from linkprob.cli.commands import TRAIN
from linkprob.cli.hydra_compat import wait_for_all_jobs
from linkprob.cli.hydra_config import get_config_source, resolve_settings
from linkprob.cli.hydra_errors import translate_hydra_errors
from linkprob.errors import LinkprobError
from linkprob.runs.config import ConfigSource, TrainConfig
from linkprob.runs.sweep import Sweep
lazy from linkprob.core.section import Section
lazy from linkprob.reporting.terminal import print_sections

# These control the sweep, so they appear neither in the leaderboard nor in the command that refits the winner.
SWEEP_CONTROL_KEYS = ("output_dir", "overwrite", "refit", "validate", "optimise")
MAX_PRINTED_ROWS = 50


def _parse_job_settings(overrides: Sequence[str]) -> dict[str, str]:
    """Return a job's settings as they would be typed."""
    settings = {}
    for override in OverridesParser.create().parse_overrides(list(overrides)):
        key = override.get_key_element()
        value = override.value()
        if key not in SWEEP_CONTROL_KEYS:
            settings[key] = value if isinstance(value, str) else override.get_value_element_as_str()
    return settings


class RecordingLauncher(Launcher):
    """Records each job in `sweep` before `launcher` starts it, and keeps a killed job from stopping the others."""

    def __init__(self, launcher: Launcher, sweep: Sweep) -> None:
        self._launcher = launcher
        self._sweep = sweep
        sweep.validate_directory()

    def setup(self, *, hydra_context: HydraContext, task_function: TaskFunction, config: DictConfig) -> None:
        self._launcher.setup(hydra_context=hydra_context, task_function=task_function, config=config)

    def _try_launch(self, job_overrides: Sequence[Sequence[str]], first_job_index: int) -> bool:
        """Return False if a worker's death broke the process pool."""
        try:
            with wait_for_all_jobs(self._launcher):
                job_returns = self._launcher.launch(job_overrides, first_job_index)
        except BrokenExecutor:
            return False
        except RuntimeError as error:
            raise HydraException(f"Cannot launch the jobs: {error}") from error
        for job_return in filter(None, job_returns):
            _ = job_return.return_value  # raises the error of a job that could not write its record
        return True

    def launch(self, job_overrides: Sequence[Sequence[str]], initial_job_idx: int) -> Sequence[JobReturn]:
        overrides_by_index = dict(enumerate(job_overrides, initial_job_idx))
        for job_index, overrides in overrides_by_index.items():
            self._sweep.add_job(job_index, _parse_job_settings(overrides))
        if not initial_job_idx and len(job_overrides) > 1:
            print(f"Running {len(job_overrides):,} jobs.", flush=True)

        def list_jobs(*statuses: str) -> list[int]:
            return [index for index in overrides_by_index if self._sweep.read_record(index).status in statuses]

        # A broken pool also kills the jobs beside the one that died, so those that were running are retried alone.
        # Jobs that have ended return at once when they are launched again.
        while not self._try_launch(job_overrides, initial_job_idx) and (job_indices := list_jobs("running")):
            for job_index in job_indices:
                if len(job_indices) == 1 or not self._try_launch([overrides_by_index[job_index]], job_index):
                    self._sweep.abandon_job(job_index)
            if not list_jobs("pending"):
                break
        for job_index in list_jobs("pending", "running"):
            self._sweep.abandon_job(job_index)
        objectives = [self._sweep.read_record(index).result.objective for index in overrides_by_index]
        return [JobReturn(status=JobStatus.COMPLETED, _return_value=objective) for objective in objectives]


def _allocate_resources(config: TrainConfig, job_index: int) -> TrainConfig:
    """Assign the GPUs round-robin. joblib limits its workers' threads itself, and submitit's get their allocation."""
    if "SUBMITIT_EXECUTOR" in os.environ:
        torch.set_num_threads(HydraConfig.get().launcher.get("cpus_per_task") or 1)
    if config.device in ("auto", "cuda") and torch.cuda.device_count() > 1:
        return dataclasses.replace(config, device=f"cuda:{job_index % torch.cuda.device_count()}")
    return config


def run_sweep_job(settings: DictConfig) -> None:
    """Run Hydra's current job, in whichever process the launcher has chosen."""
    hydra_config = HydraConfig.get()
    job_index = int(hydra_config.job.num)

    def load_config() -> tuple[TrainConfig, ConfigSource]:
        with translate_hydra_errors(TRAIN, {}):
            config = TrainConfig.from_dict(resolve_settings(settings))
        return _allocate_resources(config, job_index), get_config_source()

    Sweep(Path(hydra_config.sweep.dir)).run_job(job_index, load_config)


def report_sweep(sweep: Sweep, flags: Sequence[str]) -> None:
    """Save and print the leaderboard, with the commands that refit the winners. Then raise if any job failed.

    Args:
        flags: Hydra's flags that those commands need, such as --config-dir.
    """
    leaderboard = sweep.build_leaderboard()
    path = sweep.write_leaderboard(leaderboard)
    lines = ["Means and standard deviations over seeds, ranked by the validation metric.", f"Saved as {path}"]
    commands = [
        shlex.join(["linkprob", TRAIN.name, *(f"{key}={value}" for key, value in settings.items()), *flags])
        for settings in leaderboard.best_settings
    ]
    print_sections(
        [
            Section("Leaderboard", lines, leaderboard.table, terminal_row_count=MAX_PRINTED_ROWS),
            Section("To refit the winner", commands, terminal_row_count=len(commands)),
        ]
    )
    results = [record.result for record in sweep.read_records()]
    errors = [result.error for result in results if result.error is not None]
    if errors:
        raise LinkprobError(f"{len(errors):,} of {len(results):,} jobs failed. The first: {errors[0]}")
