import json
import os
from pathlib import Path

import pytest
from run_helpers import read_files, read_metrics

from linkprob.errors import LinkprobError
from linkprob.runs.config import RunConfig
from linkprob.runs.directory import lock_run_directory, slugify
from linkprob.serialization.atomic import write_bytes, write_text

EVENTS = b"\x00_hparams_/session_start_info\x00protocol"


@pytest.fixture(autouse=True)
def use_empty_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def lock_directory(identity="a", output_directory="run", overwrite=True, input_paths=()):
    config = RunConfig(output_directory=output_directory, overwrite=overwrite)
    return lock_run_directory(
        config, default_name="name", identity=identity, reserved_names=["nodes.csv"], input_paths=input_paths
    )


def write_run(identity="a", names=("nodes.csv", "curves.png", "report.html"), **options):
    with lock_directory(identity, **options) as directory:
        for name in names:
            write_text(directory.get_file_path(name), identity)
        directory.finish({"model": identity})
    return directory.path


def write_version_0_2_run():
    listed_names = ["config.yaml", "metrics.json", "model.safetensors", "nodes.csv", "report.html"]
    contents = dict.fromkeys([*listed_names, "00000/positions/tensors.tsv", "00000/positions/metadata.tsv"], b"0.1") | {
        "config.yaml": b"# The resolved settings of linkprob run 0123456789abcdef\nseed: 0\n",
        "metrics.json": json.dumps({"models": {"katz": {}}, "files": listed_names}).encode(),
        "projector_config.pbtxt": b'embeddings {\n  tensor_name: "positions:00000"\n}\n',
        "events.out.tfevents.1.host": EVENTS,
        "katz/events.out.tfevents.2.host": EVENTS,
        "checkpoints/0123456789abcdef.checkpoint": b"0.1",
    }
    for name, content in contents.items():
        write_bytes(Path("run", name), content)


@pytest.mark.parametrize("overwrite", [False, True])
@pytest.mark.parametrize("name", ["nodes.csv", "config.yaml", "metrics.json", "report.html", ".linkprob"])
def test_a_foreign_file_with_a_reserved_name_is_refused(name, overwrite):
    write_text(f"run/{name}", "the user's")
    with pytest.raises(LinkprobError, match=f"{name}.* is not linkprob's. Choose another output_directory"):
        write_run(overwrite=overwrite)
    assert os.listdir("run") == [name]  # noqa: PTH208
    assert Path("run", name).read_text() == "the user's"


@pytest.mark.parametrize("name", ["curves.png", ".lock", "events.out.tfevents.1", "checkpoints/a.checkpoint"])
def test_other_foreign_files_outlast_two_runs(name):
    write_text(f"run/{name}", "the user's")
    write_run("a", overwrite=False)
    write_run("b")
    assert Path("run", name).read_text() == "the user's"
    assert [Path("run", name).read_text() for name in read_metrics("run")["files"] if name.endswith(".png")] == ["b"]


@pytest.mark.parametrize("has_linkprob_config", [False, True])
def test_the_file_list_of_another_tool_deletes_nothing(has_linkprob_config):
    write_text("run/metrics.json", '{"files": ["weights.bin"]}')
    write_text("run/weights.bin", "the user's")
    if has_linkprob_config:
        write_text("run/config.yaml", "# The resolved settings of linkprob run 0\n")
    files = read_files("run")
    with pytest.raises(LinkprobError, match=r"metrics\.json"):
        write_run()
    assert read_files("run") == files


def test_an_edited_result_is_not_replaced():
    write_run("a")
    write_text("run/nodes.csv", "annotated")
    with pytest.raises(LinkprobError, match="has changed since"):
        write_run("b")
    assert Path("run/nodes.csv").read_text() == "annotated"


def test_an_edited_stale_file_is_not_deleted():
    write_run("a")
    write_text("run/curves.png", "annotated")
    write_run("b", names=[])
    assert read_files("run").keys() == {"config.yaml", "metrics.json", "curves.png"}


def test_a_symlink_to_a_result_is_not_replaced():
    write_run("a")
    Path("run/nodes.csv").rename("nodes.csv")
    Path("run/nodes.csv").symlink_to("../nodes.csv")
    with pytest.raises(LinkprobError, match=r"nodes\.csv"):
        write_run("b")
    assert Path("run/nodes.csv").is_symlink()


def test_a_manifest_cannot_name_files_outside_its_directory():
    write_run("a")
    write_text("outside.csv", "a")
    manifest = json.loads(Path("run/.linkprob/manifest.json").read_text())
    checksum = manifest["checksums"]["nodes.csv"]
    manifest["checksums"] |= {"../outside.csv": checksum, str(Path("outside.csv").absolute()): checksum}
    write_text("run/.linkprob/manifest.json", json.dumps(manifest))
    write_run("b")
    assert Path("outside.csv").exists()


@pytest.mark.parametrize("spelling", ["run/curves.png", "run/../run/nodes.csv", "alias/nodes.csv", "symlink.csv"])
def test_a_result_that_is_an_input_is_not_replaced(spelling):
    write_run("a")
    Path("alias").symlink_to("run")
    Path("symlink.csv").symlink_to("run/nodes.csv")
    with pytest.raises(LinkprobError, match="its own input"):
        write_run("b", input_paths=[Path(spelling)])
    assert read_metrics("run")["model"] == "a"


def test_results_are_replaced_only_with_overwrite():
    write_run("a")
    with pytest.raises(LinkprobError, match="overwrite=True"):
        write_run("a", overwrite=False)


def test_default_directories_are_numbered():
    write_text("runs/name/config.yaml", "the user's")
    paths = [write_run(output_directory=None, overwrite=False) for _ in range(2)]
    assert paths == [Path("runs/name-2"), Path("runs/name-3")]


def test_a_locked_directory_is_refused():
    with lock_directory("a"), pytest.raises(LinkprobError, match="in use"):
        write_run("b")


def test_a_run_of_version_0_2_is_replaced_entirely():
    write_version_0_2_run()
    foreign_files = {"notes.txt": b"", "events.out.tfevents.9.other": b"loss", "nested/events.out.tfevents.3": EVENTS}
    for name, content in foreign_files.items():
        write_bytes(Path("run", name), content)
    with pytest.raises(LinkprobError, match="already holds results"):
        write_run(overwrite=False)
    write_run(names=[])
    assert read_files("run").keys() == {"config.yaml", "metrics.json", *foreign_files}
    assert not Path("run/00000").exists()


def test_a_later_edit_of_a_run_of_version_0_2_is_not_replaced():
    write_version_0_2_run()
    edit_time = Path("run/metrics.json").stat().st_mtime + 3600
    os.utime("run/nodes.csv", (edit_time, edit_time))
    with pytest.raises(LinkprobError, match=r"nodes\.csv"):
        write_run()


def save_partial_results(identity):
    with pytest.raises(KeyboardInterrupt), lock_directory(identity) as directory:
        write_text(directory.get_file_path("nodes.csv"), "partial")
        directory.save_partial_results()
        raise KeyboardInterrupt


def test_partial_results_are_kept_for_the_same_run():
    save_partial_results("a")
    assert read_files("run").keys() == {"config.yaml", "nodes.csv"}
    with pytest.raises(LinkprobError, match="already holds results"):
        write_run("b", overwrite=False)
    write_run("a", overwrite=False)
    assert Path("run/nodes.csv").read_text() == "a"


def test_partial_results_leave_an_earlier_run_whole():
    files = read_files(write_run("a"))
    save_partial_results("b")
    assert read_files("run") == files


@pytest.mark.parametrize("text", ["../a/b", "..", "数" * 200])
def test_a_slug_is_one_short_file_name(text):
    slug = slugify(text)
    assert Path("parent", slug).resolve().parent.name == "parent"
    assert len(slug.encode()) <= 100
