import importlib
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

import linkprob as lp
from linkprob.serialization.fingerprint import compute_code_fingerprint, compute_fingerprint

MODEL_SOURCE = """
from linkprob.completion.baselines import Popular
from . import helpers

class Custom(Popular):
    def forward(self, queries):
        import custom_constants
        return helpers.scale(super().forward(queries)) + 1
"""
SOURCES = {
    "custom_package/__init__.py": "",
    "custom_package/model.py": MODEL_SOURCE,
    "custom_package/helpers.py": "def scale(x): return x * 1",
    "custom_constants.py": "VALUE = 1",
    "custom_unrelated.py": "VALUE = 1",
}


def make_long_array(changed_value):
    array = np.zeros(5000)
    array[2500] = changed_value
    return array


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ([(make_long_array(0),)], [(make_long_array(1),)]),
        ({"x": torch.tensor(make_long_array(0))}, {"x": torch.tensor(make_long_array(1))}),
        (np.zeros((2, 3)), np.zeros((3, 2))),
        (lp.LinkSet([[1, 2]]), lp.LinkSet([["1", "2"]])),
        (lp.LinkSet([[1, 2]], times=[1]), lp.LinkSet([[1, 2]], times=[2])),
        (lp.Network([(1, 2), (2, 3)]), lp.Network([(1, 2), (2, 3)], unknown=[(1, 3)])),
    ],
)
def test_any_difference_changes_the_fingerprint(first, second):
    assert compute_fingerprint(first) == compute_fingerprint(first) != compute_fingerprint(second)


@pytest.fixture
def custom_class(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("custom_package").mkdir()
    for name, source in SOURCES.items():
        Path(name).write_text(source)
    monkeypatch.syspath_prepend(tmp_path)
    yield importlib.import_module("custom_package.model").Custom
    for name in [name for name in sys.modules if name.startswith("custom_package")]:
        del sys.modules[name]


@pytest.mark.parametrize(
    ("name", "is_relevant"),
    [
        ("custom_package/model.py", True),
        ("custom_package/helpers.py", True),
        ("custom_constants.py", True),
        ("custom_unrelated.py", False),
    ],
)
def test_code_fingerprint_follows_imports(name, is_relevant, custom_class):
    fingerprint = compute_code_fingerprint(custom_class)
    Path(name).write_text(SOURCES[name].replace("1", "2"))
    assert (compute_code_fingerprint(custom_class) != fingerprint) == is_relevant


def test_class_without_a_source_file_is_hashed_by_its_bytecode():
    def define_class(constant):
        namespace = {"__name__": "notebook_cell"}
        exec(f"class Custom:\n    def forward(self): return {constant}", namespace)
        return namespace["Custom"]

    fingerprints = [compute_code_fingerprint(define_class(constant)) for constant in (1.5, 1.5, 2.5)]
    assert fingerprints[0] == fingerprints[1] != fingerprints[2]
