"""Every patch of Hydra 1.3 and of its plugins. Each applies only within a block."""

import argparse
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from importlib import import_module
from typing import Any
from unittest.mock import patch

from hydra._internal.hydra import Hydra
from hydra.core.plugins import Plugins
from hydra.core.utils import JobReturn, JobStatus
from hydra.plugins.launcher import Launcher


@contextmanager
def use_arguments(arguments: Sequence[str]) -> Iterator[None]:
    """Make `hydra.main` parse `arguments`, of which the first is the program's name, and raise its errors."""
    with (
        patch.object(sys, "argv", list(arguments)),
        patch.dict(os.environ, HYDRA_FULL_ERROR="1"),
        # From Python 3.14, argparse refuses the help of --shell-completion, which is not a string.
        patch.object(argparse.ArgumentParser, "_check_help", create=True),
        # Hydra prints a line of its own before it raises a job's error.
        patch.object(JobReturn, "return_value", property(_get_return_value, JobReturn.return_value.fset)),  # type: ignore[attr-defined]
    ):
        yield


@contextmanager
def skip_mode_lookup() -> Iterator[None]:
    """Keep Hydra from composing the config twice to read `hydra.mode`, for arguments that cannot set it."""
    with patch.object(Hydra, "get_mode", return_value=None):
        yield


def _get_return_value(job_return: JobReturn) -> object:
    if job_return.status is JobStatus.FAILED:
        raise job_return._return_value
    return job_return._return_value


@contextmanager
def wrap_launchers(wrap: Callable[[Launcher], Launcher]) -> Iterator[None]:
    """Give sweepers `wrap(launcher)`. A config cannot do that, since Hydra loads plugins only from its own packages."""
    instantiate_launcher = Plugins.instantiate_launcher

    def instantiate_wrapped_launcher(plugins: Plugins, **arguments: Any) -> Launcher:
        return wrap(instantiate_launcher(plugins, **arguments))

    with patch.object(Plugins, "instantiate_launcher", instantiate_wrapped_launcher):
        yield


@contextmanager
def wait_for_all_jobs(launcher: Launcher) -> Iterator[None]:
    """Make submitit's launcher return None for a job that dies. It would raise, and leave the later jobs running."""
    if "submitit" not in type(launcher).__module__:
        yield
        return
    submitit = import_module("submitit")  # an optional dependency
    get_results = submitit.Job.results

    def get_results_or_none(job: object) -> list[JobReturn | None]:
        with suppress(submitit.core.utils.UncompletedJobError):
            return get_results(job)
        return [None]

    with patch.object(submitit.Job, "results", get_results_or_none):
        yield
