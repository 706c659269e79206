"""The list of the files that belong to the run in a directory."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from linkprob.errors import LinkprobError
from linkprob.runs.ownership import compute_checksum, has_checksum, is_regular_file

STATE_DIRECTORY = ".linkprob"
MANIFEST_FILE = f"{STATE_DIRECTORY}/manifest.json"
CONFIG_FILE = "config.yaml"
METRICS_FILE = "metrics.json"
MODEL_FILE = "model.safetensors"
REPORT_FILE = "report.html"
CONFIG_HEADER = "# The resolved settings of linkprob run "
PROJECTOR_FILES = ("projector_config.pbtxt", "00000/positions/tensors.tsv", "00000/positions/metadata.tsv")

EVENT_FILE_PATTERN = "events.out.tfevents.*"
EVENT_HEADER_SIZE = 1 << 16  # bytes that include a run's hyperparameters
MTIME_TOLERANCE_SECONDS = 60  # copying a directory changes the order of its modification times


class Manifest(NamedTuple):
    """The run's identity, and the SHA-256 checksum of each of its files by relative path."""

    identity: str
    checksums: dict[str, str]

    def owns(self, directory: Path, name: str) -> bool:
        """Return whether `name` is a file of this run that nobody has changed."""
        return has_checksum(directory, name, self.checksums.get(name))


def read_manifest(directory: Path) -> Manifest:
    """Return the manifest of `directory`, which is empty unless linkprob wrote a run there."""
    path = directory / MANIFEST_FILE
    if not path.is_file():
        return _infer_manifest(directory)
    try:
        content = json.loads(path.read_bytes())
        return Manifest(content["identity"], dict(content["checksums"]))
    except (ValueError, KeyError, TypeError) as error:
        raise LinkprobError(f"{path} is not a valid manifest. Delete it, or use another directory.") from error


def _read_prefix(path: Path, size: int) -> bytes:
    with path.open("rb") as file:
        return file.read(size)


def _infer_manifest(directory: Path) -> Manifest:
    """Recognize a run that has no stored manifest: one of linkprob 0.1, or a copy without hidden files."""
    if not is_regular_file(directory, CONFIG_FILE):
        return Manifest("", {})
    first_line = _read_prefix(directory / CONFIG_FILE, 256).decode("utf-8", "replace").partition("\n")[0]
    if not first_line.startswith(CONFIG_HEADER):
        return Manifest("", {})
    metrics = _read_own_metrics(directory)
    names = {CONFIG_FILE, *metrics.get("files", []), *_iterate_unlisted_names(directory, metrics)}
    names = {name for name in names if is_regular_file(directory, name)}
    if metrics:
        # metrics.json is written last, so a later file has been edited or replaced.
        max_mtime = (directory / METRICS_FILE).stat().st_mtime + MTIME_TOLERANCE_SECONDS
        names = {name for name in names if (directory / name).stat().st_mtime <= max_mtime}
    checksums = {name: compute_checksum(directory / name) for name in sorted(names)}
    return Manifest(first_line.removeprefix(CONFIG_HEADER).strip(), checksums)


def _read_own_metrics(directory: Path) -> dict[str, Any]:
    """Return the content of metrics.json, or an empty dict if it is missing or another tool's."""
    try:
        metrics = json.loads((directory / METRICS_FILE).read_bytes())
        names = metrics["files"]
        is_own = {CONFIG_FILE, METRICS_FILE, REPORT_FILE} <= set(names) and all(
            Path(name).name == name for name in names
        )
    except OSError, ValueError, KeyError, TypeError, RecursionError:
        return {}
    return metrics if is_own else {}


def _iterate_unlisted_names(directory: Path, metrics: dict[str, Any]) -> Iterator[str]:
    """Yield the run's event files, Projector files and checkpoints, which metrics.json does not list."""
    compared_models = metrics.get("models", {})
    for event_directory in [directory, *(directory / name for name in compared_models)]:
        for path in event_directory.glob(EVENT_FILE_PATTERN):
            header = _read_prefix(path, EVENT_HEADER_SIZE) if path.is_file() else b""
            if b"_hparams_/session_start_info" in header and b"protocol" in header:
                yield path.relative_to(directory).as_posix()
    projector_config = directory / PROJECTOR_FILES[0]
    if projector_config.is_file():
        tensor_names = re.findall(rb'tensor_name: "(.*)"', projector_config.read_bytes())
        if set(tensor_names) == {b"positions:00000"}:
            yield from PROJECTOR_FILES
    for path in directory.glob("checkpoints/*.checkpoint"):
        if re.fullmatch("[0-9a-f]{16}", path.stem):
            yield f"checkpoints/{path.name}"
