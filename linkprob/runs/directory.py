"""A run's output directory. It holds one whole run, and one process writes to it at a time."""

import json
import os
import re
import shutil
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

import yaml
from filelock import FileLock, Timeout
lazy import numpy as np

from linkprob.errors import LinkprobError, format_setting
from linkprob.runs.commit import (
    CHECKPOINT_DIRECTORY,
    JOURNAL_FILE,
    NEW_DIRECTORY,
    commit_files,
    complete_commit,
    delete_tree,
)
from linkprob.runs.config import RunConfig
from linkprob.runs.manifest import CONFIG_FILE, CONFIG_HEADER, METRICS_FILE, REPORT_FILE, STATE_DIRECTORY, read_manifest
from linkprob.runs.ownership import is_input, is_occupied, iterate_numbered_names
from linkprob.serialization.atomic import write_text

DEFAULT_PARENT_DIRECTORY = Path("runs")
STAGING_DIRECTORY = f"{STATE_DIRECTORY}/in_progress"
LOCK_FILE = f"{STATE_DIRECTORY}/lock"
RESULT_SUFFIXES = (".csv", ".html", ".json", ".safetensors")
MAX_SLUG_BYTES = 100


class UnavailableDirectoryError(LinkprobError):
    """The run cannot write to the directory."""

    def __init__(self, reason: str) -> None:
        super().__init__(f"{reason}. Choose another {format_setting('output_directory')}.")


def slugify(text: str) -> str:
    """Return `text` as a portable file name."""
    slug = re.sub(r"[^\w.=+-]+", "_", text).strip("_.")
    return slug.encode()[:MAX_SLUG_BYTES].decode(errors="ignore") or "_"


def _describe_value(value: object) -> object:
    """Return what config.yaml shows of a Python value that YAML cannot hold, such as in-memory test data."""
    if isinstance(value, np.generic | np.ndarray) and value.ndim < 2:
        return value.tolist()
    return os.fspath(value) if isinstance(value, os.PathLike) else f"<{type(value).__name__}>"


def is_run_finished(path: Path, identity: str) -> bool:
    """Return whether the directory `path` holds the finished run that `identity` stands for."""
    manifest = read_manifest(path)
    return manifest.identity == identity and manifest.owns(path, METRICS_FILE) and not (path / JOURNAL_FILE).exists()


class RunDirectory:
    """A run writes to a hidden staging directory, and `finish` replaces the earlier run with it.

    Args:
        path: The run directory.
        config: The run's settings, which go to config.yaml.
        identity: A hash of everything that can change the run's results.
        input_paths: The files that the run reads.
    """

    def __init__(self, path: Path, config: RunConfig, identity: str, input_paths: Sequence[Path]) -> None:
        self.path = path
        self.staging_path = path / STAGING_DIRECTORY
        self.checkpoint_path = path / CHECKPOINT_DIRECTORY
        self._config = config
        self._identity = identity
        self._input_paths = input_paths
        self._assigned_names: dict[str, str] = {}
        self._replaces_results = False

    @property
    def file_names(self) -> list[str]:
        """The files that have a path from `get_file_path`."""
        return sorted(self._assigned_names.values())

    def _is_foreign(self, name: str) -> bool:
        return is_occupied(self.path, name) and not read_manifest(self.path).owns(self.path, name)

    def get_file_path(self, name: str) -> Path:
        """Return where to write the file `name`. It gets a number if someone else's file has that name."""
        if name not in self._assigned_names:
            self._assigned_names[name] = next(
                candidate
                for candidate in iterate_numbered_names(Path(name).stem, Path(name).suffix)
                if candidate not in self._assigned_names.values() and not self._is_foreign(candidate)
            )
        return self.staging_path / self._assigned_names[name]

    def get_subdirectory_path(self, name: str) -> Path:
        """Return where to write the subdirectory `name`. It gets a number if a file or symlink has that name."""
        paths = (self.path / candidate for candidate in iterate_numbered_names(name))
        return self.staging_path / next(path.name for path in paths if not path.is_symlink() and not path.is_file())

    def _validate_contents(self, reserved_names: Collection[str]) -> None:
        manifest = read_manifest(self.path)
        existing_names = [name for name in manifest.checksums if (self.path / name).exists()]
        self._replaces_results = any(name.endswith(RESULT_SUFFIXES) for name in existing_names)
        if manifest.identity == self._identity and not (self.path / METRICS_FILE).exists():
            self._replaces_results = False  # the partial results of this very run
        if self._replaces_results and not self._config.overwrite:
            hint = format_setting("overwrite", True)
            raise UnavailableDirectoryError(f"{self.path} already holds results; {hint} replaces them")

        for name in [*existing_names, *reserved_names]:
            if is_input(self.path / name, self._input_paths):
                raise UnavailableDirectoryError(f"The run would replace its own input {self.path / name}")
        for name in reserved_names:
            if self._is_foreign(name):
                problem = "has changed since linkprob wrote it" if name in manifest.checksums else "is not linkprob's"
                raise UnavailableDirectoryError(f"The run would replace {self.path / name}, which {problem}")

    def _validate_location(self) -> None:
        if self.path.exists() and not self.path.is_dir():
            raise UnavailableDirectoryError(f"{self.path} is a file")
        state_path = self.path / STATE_DIRECTORY
        if state_path.is_symlink() or state_path.is_file():
            raise UnavailableDirectoryError(f"{state_path} is not linkprob's")
        for input_path in self._input_paths:
            if input_path.resolve().is_relative_to(state_path.resolve()):
                raise UnavailableDirectoryError(f"The run would delete its own input {input_path}")

    def _clean_up(self) -> None:
        delete_tree(self.staging_path)
        complete_commit(self.path)

    @contextmanager
    def lock(self, reserved_names: Collection[str]) -> Iterator[None]:
        """Hold the directory within the block. Only its checkpoints outlast a block that does not reach `finish`.

        Args:
            reserved_names: The files that must be written under exactly these names.

        Raises:
            UnavailableDirectoryError: Before anything is replaced.
        """
        self._validate_location()
        if not (self.path / STATE_DIRECTORY).exists():
            self._validate_contents(reserved_names)  # a refusal leaves no lock file in someone else's directory
        (self.path / STATE_DIRECTORY).mkdir(parents=True, exist_ok=True)
        try:
            file_lock = FileLock(self.path / LOCK_FILE).acquire(blocking=False)
        except Timeout:
            raise UnavailableDirectoryError(f"{self.path} is in use by another run") from None
        with file_lock:
            self._clean_up()
            self._validate_contents(reserved_names)
            try:
                settings = json.loads(json.dumps(self._config.to_dict(), default=_describe_value))
                content = yaml.safe_dump(settings, sort_keys=False, allow_unicode=True)
                write_text(self.get_file_path(CONFIG_FILE), f"{CONFIG_HEADER}{self._identity}\n{content}")
                yield
            finally:
                self._clean_up()

    def save_partial_results(self) -> None:
        """Commit the files so far, so that they outlast a crash. An earlier run is kept whole instead."""
        if not self._replaces_results:
            shutil.copytree(self.staging_path, self.path / NEW_DIRECTORY)
            commit_files(self.path, self._identity)

    def finish(self, metrics: Mapping[str, object]) -> None:
        """Write metrics.json, which marks a finished run, and commit the run."""
        path = self.get_file_path(METRICS_FILE)
        write_text(path, json.dumps({**metrics, "files": self.file_names}, indent=1, ensure_ascii=False))
        self.staging_path.replace(self.path / NEW_DIRECTORY)
        commit_files(self.path, self._identity)


@contextmanager
def lock_run_directory(
    config: RunConfig,
    *,
    default_name: str,
    identity: str,
    reserved_names: Collection[str],
    input_paths: Sequence[Path],
) -> Iterator[RunDirectory]:
    """Yield the locked `config.output_directory`, or else the first available of runs/NAME, runs/NAME-2 and so on.

    Args:
        reserved_names: The run's documented files, apart from config.yaml, metrics.json and report.html.
        input_paths: The files that the run reads, apart from those that `config` names.
    """
    if config.output_directory is None:
        paths = (DEFAULT_PARENT_DIRECTORY / name for name in iterate_numbered_names(slugify(default_name)))
    else:
        paths = (path for path in [Path(config.output_directory).expanduser()])
    with ExitStack() as stack:
        for path in paths:
            directory = RunDirectory(path, config, identity, [*config.list_input_paths(), *input_paths])
            try:
                stack.enter_context(directory.lock([CONFIG_FILE, METRICS_FILE, REPORT_FILE, *reserved_names]))
                break
            except UnavailableDirectoryError:
                if config.output_directory is not None:
                    raise
        yield directory
