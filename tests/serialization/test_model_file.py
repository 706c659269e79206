import json
import pickle
from pathlib import Path

import pytest
import safetensors.torch
import torch
from custom_models import Novelty

import linkprob as lp
from linkprob.completion.cgraph import CGraph
from linkprob.serialization.migrations import FORMAT_VERSION, STATE_VERSION
from linkprob.serialization.model_file import ModelFile, read_model_file, write_model_file


class InheritedCGraph(CGraph):
    pass


@pytest.fixture
def path(tmp_path, links):
    path = tmp_path / "model.safetensors"
    lp.create("counting").fit(links).save(path)
    return path


def serialize_header(header):
    return safetensors.torch.save({}, {"linkprob": json.dumps(header)})


def test_built_in_model_is_saved_without_code_names(path):
    assert read_model_file(path)[:2] == ("counting", None)
    assert b"linkprob." not in path.read_bytes()


@pytest.mark.parametrize("model_class", [Novelty, InheritedCGraph])
def test_custom_model_loads_as_its_own_class(model_class, path, links):
    model_class().fit(links).save(path)
    assert type(lp.load(path)) is model_class


def test_truncated_file_is_refused(path):
    path.write_bytes(path.read_bytes()[:-9])
    with pytest.raises(lp.LinkprobError, match="truncated"):
        lp.load(path)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "not a linkprob model"),
        (pickle.dumps({"weights": [1]}), "not a linkprob model"),
        (safetensors.torch.save({"x": torch.ones(1)}), "not a linkprob model"),
        (serialize_header({}), "not a linkprob model"),
        (serialize_header({"format": FORMAT_VERSION + 1}), "Upgrade linkprob"),
        (serialize_header({"format": FORMAT_VERSION, "state_version": STATE_VERSION + 1}), "Upgrade linkprob"),
    ],
    ids=["empty", "pickle", "foreign", "checkpoint", "newer_format", "newer_state"],
)
def test_other_file_is_refused(content, message, path):
    path.write_bytes(content)
    with pytest.raises(lp.LinkprobError, match=message):
        lp.load(path)


def test_state_mismatch_names_its_keys(path):
    model_file = read_model_file(path)
    model_file.state["tallies"] = model_file.state.pop("counts")
    write_model_file(path, model_file)
    with pytest.raises(lp.LinkprobError, match=r"Counting .* missing keys \['counts'\], unexpected keys \['tallies'\]"):
        lp.load(path)


@pytest.mark.parametrize(
    ("class_path", "message"), [("this.Zen", "Import this first"), ("os.getcwd", "not a linkprob model")]
)
def test_file_cannot_run_code(class_path, message, path, capsys):
    write_model_file(path, ModelFile(None, class_path, {}, {}))
    with pytest.raises(lp.LinkprobError, match=message):
        lp.load(path)
    assert not capsys.readouterr().out


@pytest.mark.skipif(not Path("/proc/self/maps").exists(), reason="lists memory maps through /proc")
def test_file_is_not_mapped_after_reading(path):
    state = read_model_file(path).state
    assert str(path) not in Path("/proc/self/maps").read_text()
    assert state["counts"].sum() > 0
