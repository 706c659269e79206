import json
from typing import ClassVar

import pytest
import torch
from make_fixtures import CURRENT_DIRECTORY, FIXTURE_DIRECTORY, compute_answers, iterate_cases

import linkprob as lp
from linkprob.ops.module import StateModule, rename_keys
from linkprob.serialization.migrations import migrate_state

RELEASED_FILES = sorted(FIXTURE_DIRECTORY.glob("*/*.safetensors"))
for_each_file = pytest.mark.parametrize("path", RELEASED_FILES, ids=lambda path: f"{path.parent.name}/{path.stem}")


@for_each_file
def test_released_file_answers_as_before(path):
    expected = json.loads(path.with_suffix(".json").read_text())
    answers = compute_answers(lp.load(path, device="cpu"))
    assert answers["names"] == expected["names"]
    for key in ("scores", "context_scores"):
        assert answers.get(key, []) == pytest.approx(expected.get(key, []), rel=1e-3, abs=0.01)
    assert answers["details"] == expected["details"]
    assert answers.get("coefficients", {}) == pytest.approx(expected.get("coefficients", {}))


@for_each_file
def test_released_file_can_be_saved_again(path, tmp_path):
    model = lp.load(path, device="cpu")
    model.save(tmp_path / "model.safetensors")
    assert compute_answers(lp.load(tmp_path / "model.safetensors", device="cpu")) == compute_answers(model)


def test_every_case_has_a_file_in_the_current_format():
    stems = {path.stem for path in CURRENT_DIRECTORY.glob("*.safetensors")}
    assert stems == {stem for stem, _, _ in iterate_cases()}


class Base(StateModule):
    state_migrations: ClassVar = {2: rename_keys({"old": "new"})}


class Parent(Base):
    state_migrations: ClassVar = {2: rename_keys({"kid": "child"})}

    def __init__(self):
        super().__init__()
        self.child = Base()
        self.other = StateModule()


def test_each_class_migrates_only_its_own_keys():
    state = dict.fromkeys(["old", "older", "kid.old", "other.old"], torch.zeros(1))
    assert migrate_state(Parent(), state, 1).keys() == {"new", "older", "child.new", "other.old"}
    assert migrate_state(Parent(), state, 2).keys() == state.keys()
