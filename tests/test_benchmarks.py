import math
import os
from pathlib import Path
from unittest.mock import patch

import pandas as pd
import pytest

import linkprob as lp
from benchmarks import inputs
from benchmarks.__main__ import SUITES, main
from benchmarks.harness import Benchmark, Row
from linkprob.data import simulate
from linkprob.experiments import latent_mapping
from linkprob.prediction.lpcm import LPCM
from linkprob.prediction.svm import model as svm_model

EXPECTED_METRICS = {
    "lpcm": "fraction of draws with 6 groups",
    "inference": "coverage of same:team",
    "context": "time over a full fit's",
    "set_queries": "AUC",
    "features": "seconds to fit",
    "network_queries": "seconds without a filter",
    "mapping": "balanced accuracy",
    "completers": "hits@1",
    "hybrid": "hits@1",
    "stack": "AUC, %",
    "calibration": "observed rate",
    "neural": "seconds to fit",
    "peers": "× similaripy",
    "models": "report seconds",
    "scale": "ARI",
    "readers": "seconds",
    "commands": "predict seconds over import torch",
    "large": "MRR",
    "gpu": "auto seconds",
}
PUBLIC_ONLY_SUITES = {"stack"}


@pytest.mark.parametrize(
    "suite",
    [pytest.param(suite, marks=pytest.mark.realdata if suite in PUBLIC_ONLY_SUITES else ()) for suite in SUITES],
)
def test_quick_run_reports_finite_values(suite, tmp_path, request, monkeypatch):
    # The suite `mapping` creates its own models. Their searches are slow, and other tests cover them.
    monkeypatch.setattr(svm_model, "C_VALUES", [20.0])
    monkeypatch.setattr(svm_model, "WIDTHS", [20.0])
    monkeypatch.setattr(latent_mapping, "LPCM", lambda dim, **settings: LPCM(2, clusters=2, max_steps=20, **settings))
    arguments = [suite, "quick=true", f"output={tmp_path}/rows.csv"]
    if data_directory := request.config.getoption("--data"):
        arguments.append(f"data={Path(data_directory).resolve()}")
    with patch.dict(os.environ):
        main(arguments)
    rows = pd.read_csv(tmp_path / "rows.csv")
    assert EXPECTED_METRICS[suite] in set(rows.metric)
    assert rows.value.map(math.isfinite).all()


def test_named_data_sets_are_the_only_cases(tmp_path):
    main(["peers", "data=teams,karate", "only=similaripy|NetworkX", "quick=true", f"output={tmp_path}/rows.csv"])
    cases = pd.read_csv(tmp_path / "rows.csv").case
    assert set(cases.str.partition(",")[0]) == {"named:teams", "named:karate"}


def test_named_link_split_is_seeded_and_partitions_the_links():
    split, repeated_split = (inputs.load_link_split(Benchmark(), "named:teams") for _ in range(2))
    assert (split.given, split.hidden) == (repeated_split.given, repeated_split.hidden)
    test_links = map(split.get_test_link, range(len(split.hidden)))
    assert sorted(map(sorted, [*split.train, *test_links])) == sorted(map(sorted, simulate.teams()))
    assert split.train.count_entities().all()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("data=grocery", "a directory, or some of .*groceries"),
        ("readers data=karate", "run in completers.*got readers"),
        ("completers data=karate", "No case"),
    ],
)
def test_inapplicable_data_is_refused(arguments, message, tmp_path):
    with pytest.raises(lp.LinkprobError, match=message):
        main([*arguments.split(), f"output={tmp_path}/rows.csv"])


@pytest.mark.parametrize(
    ("value", "bounds", "expected"),
    [(1, {}, ""), (1, {"minimum": 1}, "met"), (1, {"maximum": 0}, "MISSED"), (math.nan, {"minimum": 0}, "MISSED")],
)
def test_verdict_follows_the_bounds(value, bounds, expected):
    assert Row("case", "metric", value, **bounds).verdict == expected
