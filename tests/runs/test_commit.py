"""A commit is interrupted before each of its file operations in turn."""

import errno
import itertools
import os
import shutil
from contextlib import contextmanager

import pytest
from run_helpers import read_files

from linkprob.errors import LinkprobError
from linkprob.runs.config import RunConfig
from linkprob.runs.directory import RunDirectory
from linkprob.serialization.atomic import write_text

FILE_OPERATIONS = ("replace", "unlink", "symlink", "link", "mkdir", "rmdir", "fsync")
FILE_NAMES = {
    "old": ["model.safetensors", "events.out.tfevents.1", "00000/positions/tensors.tsv"],
    "new": ["model.safetensors", "predictions.csv", "katz/events.out.tfevents.2"],
}


@contextmanager
def lock_directory(path, identity):
    directory = RunDirectory(path, RunConfig(overwrite=True), identity, input_paths=[])
    with directory.lock(reserved_names=[]):
        yield directory


def write_run(path, version, before_commit=lambda: None):
    with lock_directory(path, version) as directory:
        for name in FILE_NAMES[version]:
            write_text(directory.staging_path / name, version)
        write_text(directory.checkpoint_path / "fit.checkpoint", version)
        before_commit()
        directory.finish({"version": version})


def recover_directory(path):
    with lock_directory(path, "other"):
        pass


def before_each_operation(patch, callback):
    def wrap(function):
        def call(*arguments, **keywords):
            callback()
            return function(*arguments, **keywords)

        return call

    for name in FILE_OPERATIONS:
        patch.setattr(os, name, wrap(getattr(os, name)))


def refuse_links(*arguments, **keywords):
    raise OSError(errno.EPERM, "Operation not permitted")


@pytest.fixture(autouse=True)
def skip_fsync(monkeypatch):
    monkeypatch.setattr(os, "fsync", lambda descriptor: None)


@pytest.fixture
def versions(request, tmp_path):
    """The visible files before and after the commit. tmp_path/old holds the former."""
    write_text(tmp_path / "old/notes.txt", "the user's")
    if getattr(request, "param", "earlier run") == "earlier run":
        write_run(tmp_path / "old", "old")
    write_text(tmp_path / "new/notes.txt", "the user's")
    write_run(tmp_path / "new", "new")
    return read_files(tmp_path / "old"), read_files(tmp_path / "new")


def copy_at_each_operation(tmp_path, source, action):
    """Return copies of the directory as a kill would leave it, before each file operation of `action`."""
    copies = []
    is_copying = False

    def copy_directory():
        nonlocal is_copying
        if not is_copying:
            is_copying = True
            copies.append(shutil.copytree(source, tmp_path / f"{source.name}-{len(copies)}", symlinks=True))
            is_copying = False

    with pytest.MonkeyPatch.context() as patch:
        action(lambda: before_each_operation(patch, copy_directory))
    return copies


def kill_commit(tmp_path):
    return copy_at_each_operation(tmp_path, tmp_path / "old", lambda start: write_run(tmp_path / "old", "new", start))


@pytest.mark.parametrize("versions", ["earlier run", "no run"], indirect=True)
def test_a_kill_leaves_one_whole_run(tmp_path, versions):
    states = [versions.index(read_files(copy)) for copy in kill_commit(tmp_path)]
    assert states == sorted(states)
    assert states.count(0) > 10
    assert states.count(1) > 10


def test_the_next_run_cleans_up_after_a_kill(tmp_path, versions):
    for copy in kill_commit(tmp_path):
        recover_directory(copy)
        assert read_files(copy) in versions
        assert not any(path.is_symlink() for path in copy.rglob("*"))
        hidden_names = {path.name for path in (copy / ".linkprob").iterdir() if path.suffix != ".partial"}
        assert hidden_names <= {"lock", "manifest.json", "checkpoints"}
        assert ("checkpoints" in hidden_names) == (read_files(copy) == versions[0])


def test_a_kill_during_recovery_leaves_one_whole_run(tmp_path, versions):
    copies = kill_commit(tmp_path)
    source = copies[len(copies) // 3]

    def recover(start):
        start()
        recover_directory(source)

    for copy in copy_at_each_operation(tmp_path, source, recover):
        assert read_files(copy) in versions
    assert read_files(source) == versions[1]


def test_without_links_a_kill_never_mixes_runs(tmp_path, versions, monkeypatch):
    monkeypatch.setattr(os, "symlink", refuse_links)
    for copy in kill_commit(tmp_path):
        files = read_files(copy)
        assert any(files.items() <= version.items() for version in versions)
        assert "metrics.json" not in files or files in versions
        recover_directory(copy)
        assert read_files(copy) in versions


@pytest.mark.parametrize("error_type", [KeyboardInterrupt, OSError])
def test_an_exception_leaves_one_whole_run(tmp_path, versions, error_type):
    for failing_index in itertools.count():
        path = shutil.copytree(tmp_path / "old", tmp_path / str(failing_index))
        operation_indices = itertools.count()

        def fail_once(failing_index=failing_index, operation_indices=operation_indices):
            if next(operation_indices) == failing_index:
                raise error_type(errno.ENOSPC, "No space left on device")

        with pytest.MonkeyPatch.context() as patch:
            try:
                write_run(path, "new", lambda patch=patch, fail_once=fail_once: before_each_operation(patch, fail_once))
            except KeyboardInterrupt, OSError, LinkprobError:
                assert read_files(path) in versions
            else:
                assert read_files(path) == versions[1]
        assert not any(item.is_symlink() for item in path.rglob("*"))
        if next(operation_indices) <= failing_index:
            break
    assert failing_index > 20


def test_a_file_that_appears_during_the_run_is_kept(tmp_path):
    with pytest.raises(LinkprobError, match="did not write"):
        write_run(tmp_path, "new", lambda: write_text(tmp_path / "predictions.csv", "the user's"))
    assert read_files(tmp_path) == {"predictions.csv": b"the user's"}
    (tmp_path / "predictions.csv").rename(tmp_path / "mine.csv")
    recover_directory(tmp_path)
    assert read_files(tmp_path)["predictions.csv"] == b"new"
