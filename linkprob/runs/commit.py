"""Replacing the files of one run by those of another, as one atomic step.

A run directory may hold other people's files, so the directory itself cannot be swapped. Instead:

1. A journal lists the old and the new files. From then on, `complete_commit` can finish an interrupted commit.
2. Each of those names becomes a symlink through `current`, which points at hard links of the old files.
3. `current` is pointed at the new files. This one rename switches every name.
4. The new files replace their symlinks, and the remaining symlinks are deleted.

A file system without links skips 2 and 3. There the old files are deleted before any new one appears, so a kill can
leave a run incomplete until `complete_commit`, but never mixed with another.
"""

import json
import os
import shutil
from contextlib import suppress
from pathlib import Path

from linkprob.errors import LinkprobError
from linkprob.runs.manifest import MANIFEST_FILE, METRICS_FILE, STATE_DIRECTORY, Manifest, read_manifest
from linkprob.runs.ownership import compute_checksum, is_inner_path, is_occupied
from linkprob.serialization.atomic import write_text

NEW_DIRECTORY = f"{STATE_DIRECTORY}/new"
OLD_DIRECTORY = f"{STATE_DIRECTORY}/old"
CHECKPOINT_DIRECTORY = f"{STATE_DIRECTORY}/checkpoints"
CURRENT_LINK = f"{STATE_DIRECTORY}/current"
TEMPORARY_LINK = f"{STATE_DIRECTORY}/link"
JOURNAL_FILE = f"{STATE_DIRECTORY}/journal.json"


def delete_tree(path: Path) -> None:
    """Delete a directory of linkprob's working files, if it exists."""
    shutil.rmtree(path, ignore_errors=True)


def commit_files(directory: Path, identity: str) -> None:
    """Make the files in `NEW_DIRECTORY` the run of `directory`. The caller holds the directory's lock."""
    new_directory = directory / NEW_DIRECTORY
    paths = sorted(path for path in new_directory.rglob("*") if path.is_file())
    journal = {
        "identity": identity,
        "checksums": {path.relative_to(new_directory).as_posix(): compute_checksum(path) for path in paths},
        "old_checksums": read_manifest(directory).checksums,
    }
    write_text(directory / JOURNAL_FILE, json.dumps(journal))
    complete_commit(directory)


def complete_commit(directory: Path) -> None:
    """Finish the journaled commit, if there is one, and delete the working files of any commit."""
    journal_path = directory / JOURNAL_FILE
    if journal_path.is_file():
        journal = json.loads(journal_path.read_bytes())
        _Commit(directory, list(journal["checksums"]), Manifest("", journal["old_checksums"])).apply()
        delete_tree(directory / CHECKPOINT_DIRECTORY)
        journal_path.replace(directory / MANIFEST_FILE)
    for name in (CURRENT_LINK, TEMPORARY_LINK):
        (directory / name).unlink(missing_ok=True)
    for name in (NEW_DIRECTORY, OLD_DIRECTORY):
        delete_tree(directory / name)


class _Commit:
    """Steps 2 to 4, from whatever state an interruption left them in."""

    def __init__(self, directory: Path, new_names: list[str], old_manifest: Manifest) -> None:
        self._directory = directory
        self._old_manifest = old_manifest
        # metrics.json marks a finished run, so it appears last and disappears first.
        new_names = sorted(filter(is_inner_path, new_names), key=lambda name: name == METRICS_FILE)
        self._pending_names = [name for name in new_names if (directory / NEW_DIRECTORY / name).exists()]
        self._has_moved_files = len(self._pending_names) < len(new_names)
        stale_names = sorted(old_manifest.checksums.keys() - new_names)
        self._stale_names = list(filter(self._is_replaceable, stale_names))

    def _get_link_target(self, name: str) -> Path:
        return Path(*[os.pardir] * name.count("/"), CURRENT_LINK, name)

    def _is_link(self, name: str, target: Path) -> bool:
        path = self._directory / name
        return path.is_symlink() and path.readlink() == target

    def _is_replaceable(self, name: str) -> bool:
        return self._is_link(name, self._get_link_target(name)) or self._old_manifest.owns(self._directory, name)

    @property
    def _is_switched(self) -> bool:
        return self._is_link(CURRENT_LINK, Path(Path(NEW_DIRECTORY).name))

    def _replace_with_link(self, name: str, target: Path) -> None:
        temporary_path = self._directory / TEMPORARY_LINK
        temporary_path.unlink(missing_ok=True)
        temporary_path.symlink_to(target, target_is_directory=name == CURRENT_LINK)
        temporary_path.replace(self._directory / name)

    def _switch_links(self) -> None:
        self._replace_with_link(CURRENT_LINK, Path(Path(OLD_DIRECTORY).name))
        for name in [*self._pending_names, *self._stale_names]:
            path = self._directory / name
            if path.is_symlink():
                continue
            if path.exists():
                old_path = self._directory / OLD_DIRECTORY / name
                old_path.parent.mkdir(parents=True, exist_ok=True)
                old_path.unlink(missing_ok=True)
                old_path.hardlink_to(path)
            path.parent.mkdir(parents=True, exist_ok=True)
            self._replace_with_link(name, self._get_link_target(name))
        self._replace_with_link(CURRENT_LINK, Path(Path(NEW_DIRECTORY).name))

    def apply(self) -> None:
        for name in self._pending_names:
            if is_occupied(self._directory, name) and not self._is_replaceable(name):
                raise LinkprobError(
                    f"Cannot write {self._directory / name}, because linkprob did not write what is there. "
                    f"The new run is in {self._directory / NEW_DIRECTORY}. Move that file and repeat the command."
                )
        if not self._is_switched and not self._has_moved_files:
            with suppress(OSError):
                self._switch_links()

        deleted_names = self._stale_names if self._is_switched else [*self._pending_names, *self._stale_names]
        for name in sorted(deleted_names, key=lambda name: name != METRICS_FILE):
            (self._directory / name).unlink(missing_ok=True)
        for name in self._pending_names:
            (self._directory / name).parent.mkdir(parents=True, exist_ok=True)
            (self._directory / NEW_DIRECTORY / name).replace(self._directory / name)
        for name in filter(is_inner_path, self._old_manifest.checksums):
            for parent in Path(name).parents[:-1]:
                with suppress(OSError):  # the directory still has files
                    (self._directory / parent).rmdir()
