"""The model file: a state_dict, with the model's identity and settings in the header."""

from pathlib import Path
from typing import Any, NamedTuple

from linkprob.errors import LinkprobError
from linkprob.ops.module import State
from linkprob.serialization.migrations import FORMAT_VERSION, STATE_VERSION, migrate_header
from linkprob.serialization.tensor_file import read_tensor_file, write_tensor_file
from linkprob.validation import PathLike


class ModelFile(NamedTuple):
    """A built-in model has a `registry_name`, and a user's model has a `class_path`."""

    registry_name: str | None
    class_path: str | None
    settings: dict[str, Any]
    state: State
    state_version: int = STATE_VERSION


def write_model_file(path: PathLike, model_file: ModelFile) -> None:
    header = {
        "format": FORMAT_VERSION,
        "state_version": model_file.state_version,
        "model": model_file.registry_name,
        "class": model_file.class_path,
        "settings": model_file.settings,
    }
    write_tensor_file(path, header, model_file.state)


def _validate_version(path: Path, name: str, version: int, max_version: int) -> None:
    if version > max_version:
        raise LinkprobError(
            f"{path} has {name} {version}, and this linkprob reads up to {max_version}. Upgrade linkprob."
        )


def read_model_file(path: PathLike) -> ModelFile:
    """Read a file of any released format. Its state stays in the version that it was saved in."""
    path = Path(path).expanduser()
    if not path.is_file():
        raise LinkprobError(f"There is no model file at {path}.")
    header, state = read_tensor_file(path)
    try:
        _validate_version(path, "model format", header["format"], FORMAT_VERSION)
        header = migrate_header(header)
        _validate_version(path, "state version", header["state_version"], STATE_VERSION)
        return ModelFile(header["model"], header["class"], {**header["settings"]}, state, header["state_version"])
    except (KeyError, TypeError) as error:
        raise LinkprobError(f"{path} is not a linkprob model file: its header is invalid.") from error
