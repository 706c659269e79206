"""A sweep's jobs, their records, and the leaderboard. A launcher decides where and when each job runs."""

import dataclasses
import json
import math
import os
import uuid
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from hashlib import sha256
from pathlib import Path
from typing import Literal, Self

from linkprob.errors import LinkprobError
from linkprob.reporting.leaderboard import JobResult, Leaderboard, build_leaderboard
from linkprob.runs.config import ConfigSource, TrainConfig
from linkprob.runs.directory import UnavailableDirectoryError, is_run_finished, slugify
from linkprob.runs.manifest import METRICS_FILE, STATE_DIRECTORY
from linkprob.runs.ownership import TrackedFile, is_input, iterate_numbered_names
from linkprob.serialization.atomic import write_text
from linkprob.validation import validate_choice

# A process that only launches jobs need not load torch.
lazy from linkprob.evaluation.result import LOWER_IS_BETTER
lazy from linkprob.evaluation.runner import Failure
lazy from linkprob.reporting.tables import write_csv
lazy from linkprob.reporting.terminal import sanitize_text
lazy from linkprob.runs.training_job import TrainingJob

LEADERBOARD_FILE = "leaderboard.csv"
LAUNCHES_DIRECTORY = Path(STATE_DIRECTORY, "launches")
NOT_STARTED_MESSAGE = "The job did not start."
KILLED_MESSAGE = "The job was killed, perhaps for exceeding a memory or time limit."


@dataclass(frozen=True)
class JobRecord:
    """A job's state on disk. Until the job ends, `result` is the failure that applies if it never does."""

    status: Literal["pending", "running", "ended"]
    result: JobResult
    input_paths: list[str] = field(default_factory=list)


def compute_short_hash(value: object, length: int) -> str:
    return sha256(ascii(value).encode()).hexdigest()[:length]


def _print_line(text: str) -> None:
    with suppress(BrokenPipeError):  # a reader such as `head` has exited, but the sweep still has files to write
        print(sanitize_text(text), flush=True)


def _format_settings(settings: Mapping[str, str]) -> str:
    return " ".join(f"{key}={value}" for key, value in settings.items())


def _get_job_name(settings: Mapping[str, str]) -> str:
    short_settings = {key.removeprefix("model."): Path(value).name for key, value in settings.items()}
    return slugify(_format_settings(short_settings))


def _read_result(job: TrainingJob, path: Path, settings: dict[str, str]) -> JobResult:
    metrics = json.loads((path / METRICS_FILE).read_bytes())
    evaluations = {part: metrics[part] for part in ("validation", "test") if part in metrics}
    metric = job.config.optimized_metric
    if metric == "auto":
        metric = next((evaluation["main_metric"] for evaluation in evaluations.values()), metric)
    values = {
        part: evaluation[validate_choice("optimized_metric", metric, evaluation["intervals"])]
        for part, evaluation in evaluations.items()
    }
    objective = -math.inf
    if "validation" in values:
        objective = -values["validation"] if metric in LOWER_IS_BETTER else values["validation"]
    return JobResult(settings, objective, metric, values.get("validation"), values.get("test"))


class Sweep:
    """One launch of a sweep. Its processes share their state through files.

    Args:
        launch_directory: Holds a record for each job. `create` returns a sweep with a new one.
    """

    def __init__(self, launch_directory: Path) -> None:
        self.launch_directory = launch_directory
        self.directory = launch_directory.parents[len(LAUNCHES_DIRECTORY.parts)]

    @classmethod
    def create(cls, directory: Path) -> Self:
        """Return a new launch of the sweep in `directory`. Nothing is written yet."""
        return cls(directory / LAUNCHES_DIRECTORY / uuid.uuid4().hex[:8])

    def read_record(self, job_index: int) -> JobRecord:
        content = json.loads((self.launch_directory / f"{job_index}.json").read_bytes())
        return JobRecord(content["status"], JobResult(**content["result"]), content["input_paths"])

    def read_records(self) -> list[JobRecord]:
        job_indices = sorted(int(path.stem) for path in self.launch_directory.glob("*.json"))
        return list(map(self.read_record, job_indices))

    def _write_record(self, job_index: int, record: JobRecord) -> None:
        write_text(self.launch_directory / f"{job_index}.json", json.dumps(dataclasses.asdict(record)))

    def add_job(self, job_index: int, settings: dict[str, str]) -> None:
        """Record a job before its launch, so that the leaderboard lists it whatever becomes of it."""
        self._write_record(job_index, JobRecord("pending", JobResult(settings, error=NOT_STARTED_MESSAGE)))

    def abandon_job(self, job_index: int) -> None:
        """Record that a job whose process has died will not be launched again."""
        record = self.read_record(job_index)
        self._write_record(job_index, dataclasses.replace(record, status="ended"))
        _print_line(f"Failed: {_format_settings(record.result.settings)}: {record.result.error}")

    def _get_error_log(self, settings: Mapping[str, str]) -> TrackedFile:
        names = iterate_numbered_names(f"{_get_job_name(settings)}-{compute_short_hash(settings, 8)}", ".error.log")
        logs = (TrackedFile(self.directory / name) for name in names)
        return next(log for log in logs if not log.exists or log.is_owned)

    def _train(self, config: TrainConfig, source: ConfigSource, settings: dict[str, str]) -> JobResult:
        if config.extra.get("experiment"):
            raise LinkprobError("An experiment cannot be swept.")
        job = TrainingJob.from_config(config, source, is_sweep_job=True)
        parent_directory = Path(config.output_directory or self.directory).expanduser()
        path = parent_directory / f"{_get_job_name(settings)}-{job.identity[:8]}"
        is_reused = is_run_finished(path, job.identity) and not config.overwrite
        if not is_reused:
            job.config = dataclasses.replace(job.config, output_directory=path)
            job.run()
        result = _read_result(job, path, settings)
        _print_line(f"{'Finished earlier' if is_reused else 'Finished'}: {_format_settings(settings)}")
        return result

    def run_job(self, job_index: int, load_config: Callable[[], tuple[TrainConfig, ConfigSource]]) -> None:
        """Run a job of `add_job`, unless a run of the same identity has finished. A failure is recorded, not raised.

        Args:
            load_config: Is called here, so that an invalid config fails only its own job.
        """
        record = self.read_record(job_index)
        if record.status == "ended":
            return
        settings = record.result.settings
        self._write_record(job_index, JobRecord("running", JobResult(settings, error=KILLED_MESSAGE)))
        error_log = self._get_error_log(settings)
        input_paths = []
        try:
            config, source = load_config()
            input_paths = [os.fspath(path.absolute()) for path in [*config.list_input_paths(), *source.paths]]
            result = self._train(config, source, settings)
            error_log.delete_if_owned()
        except Exception as error:
            failure = Failure.from_exception(error)
            result = JobResult(settings, error=" ".join(failure.message.splitlines()[:1]))
            error_log.write(partial(write_text, text=failure.traceback))
            _print_line(f"Failed: {_format_settings(settings)}: {result.error} See {error_log.path}")
        self._write_record(job_index, JobRecord("ended", result, input_paths))

    def _is_replaceable(self, file: TrackedFile, input_paths: Iterable[Path]) -> bool:
        if not file.exists:
            return True
        if is_input(file.path, input_paths):
            return False
        if file.has_record or file.path.name != LEADERBOARD_FILE:
            return file.is_owned
        # linkprob 0.1 recorded no checksum, and kept its launches in a directory of this name.
        if file.path.is_symlink() or not file.path.is_file() or not (self.directory / ".launches").is_dir():
            return False
        return b"jobs" in file.path.read_bytes().partition(b"\n")[0].split(b",")

    def validate_directory(self) -> None:
        """Refuse a directory in which leaderboard.csv is someone else's."""
        path = self.directory / LEADERBOARD_FILE
        if self.directory.is_file():
            raise UnavailableDirectoryError(f"{self.directory} is a file")
        if not self._is_replaceable(TrackedFile(path), []):
            raise UnavailableDirectoryError(f"The sweep would replace {path}, which is not as linkprob wrote it")

    def build_leaderboard(self) -> Leaderboard:
        return build_leaderboard([record.result for record in self.read_records()])

    def write_leaderboard(self, leaderboard: Leaderboard) -> Path:
        """Write leaderboard.csv and return its path, which has a number if the name has been taken meanwhile."""
        input_paths = [Path(path) for record in self.read_records() for path in record.input_paths]
        names = iterate_numbered_names(Path(LEADERBOARD_FILE).stem, Path(LEADERBOARD_FILE).suffix)
        files = (TrackedFile(self.directory / name) for name in names)
        file = next(file for file in files if self._is_replaceable(file, input_paths))
        file.write(partial(write_csv, leaderboard.table))
        return file.path
