"""Telling the files that linkprob wrote from all others, which it never replaces or deletes."""

import hashlib
import os
from collections.abc import Callable, Iterable, Iterator
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

from linkprob.serialization.atomic import write_text


def compute_checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def is_inner_path(name: str) -> bool:
    """Return whether `name` is a relative path that stays inside its base directory."""
    return not Path(name).anchor and os.pardir not in Path(name).parts


def is_regular_file(directory: Path, name: str) -> bool:
    """Return whether the relative path `name` is a file inside `directory`, reached through no symlink."""
    path = directory.resolve() / name
    return is_inner_path(name) and path.is_file() and path.resolve() == path


def has_checksum(directory: Path, name: str, checksum: str | None) -> bool:
    """Return whether `name` is a regular file in `directory` that still has the recorded `checksum`."""
    return checksum is not None and is_regular_file(directory, name) and compute_checksum(directory / name) == checksum


def is_occupied(directory: Path, name: str) -> bool:
    """Return whether the relative path `name` exists, or has a file or symlink in place of a parent directory."""
    parents = [directory / parent for parent in Path(name).parents[:-1]]
    return os.path.lexists(directory / name) or any(parent.is_symlink() or parent.is_file() for parent in parents)


def is_input(path: Path, input_paths: Iterable[Path]) -> bool:
    """Return whether `path` is the same file as an input, however either is spelled."""
    return path.exists() and any(input_path.exists() and path.samefile(input_path) for input_path in input_paths)


def iterate_numbered_names(stem: str, suffix: str = "") -> Iterator[str]:
    """Yield STEM.SUFFIX, STEM-2.SUFFIX, STEM-3.SUFFIX and so on."""
    yield stem + suffix
    for number in count(2):
        yield f"{stem}-{number}{suffix}"


class TrackedFile:
    """An output outside a run directory. A hidden file beside it records the checksum of what linkprob wrote."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._record_path = path.with_name(f".{path.name}.linkprob")

    @property
    def exists(self) -> bool:
        return os.path.lexists(self.path)

    @property
    def has_record(self) -> bool:
        return self._record_path.is_file()

    @property
    def is_owned(self) -> bool:
        """Whether the file is exactly as linkprob wrote it."""
        if not self.has_record or not is_regular_file(self.path.parent, self.path.name):
            return False
        return compute_checksum(self.path) in self._record_path.read_text("ascii", "replace").split()

    def write(self, write_content: Callable[[Path], None]) -> None:
        """Replace the file atomically. `write_content` gets a temporary path with the same name."""
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(prefix=".linkprob-", dir=self.path.parent) as temporary_directory:
            temporary_path = Path(temporary_directory, self.path.name)
            write_content(temporary_path)
            # With both checksums on record, the file is owned whether or not the replacement is interrupted.
            checksums = [compute_checksum(path) for path in (temporary_path, self.path) if path.exists()]
            write_text(self._record_path, "\n".join(checksums))
            temporary_path.replace(self.path)

    def delete_if_owned(self) -> None:
        if self.is_owned:
            self.path.unlink()
            self._record_path.unlink()
