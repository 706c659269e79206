import errno
import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
import yaml
from run_helpers import read_files, read_metrics
from tensorboard.backend.event_processing.plugin_event_multiplexer import EventMultiplexer

import linkprob as lp
from linkprob.completion.baselines import Popular
from linkprob.data.embedded import karate
from linkprob.evaluation.calibration import evaluate_missing_links
from linkprob.runs.evaluation_checkpoint import EvaluationCheckpoint
from linkprob.serialization import checkpoint
from linkprob.validation import MAX_SEED


class Observed(Popular):
    """Calls `on_fit` with the model and the training links."""

    on_fit = None

    def __init__(self, seed=0, device="auto"):
        super().__init__(seed=seed, device=device)

    def _fit(self, links, progress):
        Observed.on_fit(self, links)
        super()._fit(links, progress)


def run_quietly(model, data, path, **options):
    model = lp.create(model) if isinstance(model, str) else model
    return lp.run_training(model, data, output_directory=path, verbose=False, **options)


def test_the_result_matches_the_files(links, tmp_path, capsys):
    model = lp.create("counting")
    result = run_quietly(model, links, tmp_path, top=5, validate=True, fraction=0.3)
    metrics = read_metrics(result.output_directory)
    assert result.model is model
    assert result.test.values == lp.evaluate(model, lp.split(links, fraction=0.3)).values
    for part in ("test", "baseline", "validation"):
        assert getattr(result, part).values["mrr"] == metrics[part]["mrr"]
    assert pd.read_csv(tmp_path / "predictions.csv").entity.tolist() == result.predictions.entity.tolist()
    assert len(result.predictions) == 5
    assert lp.load(tmp_path / "model.safetensors").entities == model.entities
    assert yaml.safe_load((tmp_path / "config.yaml").read_text())["protocol"]["fraction"] == 0.3
    assert capsys.readouterr().out == ""


def test_python_and_the_command_line_agree(cli):
    cli("train model=jaccard data=karate seed=3 output_dir=command")
    run_quietly(lp.create("jaccard", seed=3), karate(), "python")
    assert read_metrics("python")["files"] == read_metrics("command")["files"]
    assert read_metrics("python")["test"]["auc"] == read_metrics("command")["test"]["auc"]
    assert Path("python/predictions.csv").read_bytes() == Path("command/predictions.csv").read_bytes()


def test_test_data_may_be_in_memory(links, tmp_path):
    result = run_quietly("popular", links.select(np.arange(100)), tmp_path, test=links.select(np.arange(100, 150)))
    assert result.protocol == "test_file"


def test_the_largest_seed_has_a_validation_split(links, tmp_path):
    assert run_quietly("popular", links, tmp_path, seed=MAX_SEED, protocol="none", validate=True).validation


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [("popular", {}, "is a network"), ("jaccard", {"overwite": True, "protocol": "none"}, "no setting 'overwite'")],
)
def test_invalid_arguments_write_nothing(network, tmp_path, model, options, message):
    with pytest.raises(lp.LinkprobError, match=message):
        run_quietly(model, network, tmp_path / "run", **options)
    assert not (tmp_path / "run").exists()


def test_an_interrupted_overwrite_keeps_the_old_run_and_resumes(links, tmp_path, monkeypatch):
    fits = []

    def interrupt_first_refit(model, training_links):
        is_refit = len(training_links) == len(links)
        is_resumed = bool(model.checkpoint.load_state("fit"))
        fits.append((is_refit, is_resumed))
        if is_refit and not is_resumed:
            model.checkpoint.save_state("fit", {"step": torch.ones(1)})
            raise KeyboardInterrupt

    monkeypatch.setattr(checkpoint, "SAVE_INTERVAL_SECONDS", 0)
    monkeypatch.setattr(Observed, "on_fit", interrupt_first_refit)
    run_quietly("counting", links, tmp_path, protocol="none")
    old_files = read_files(tmp_path)
    with pytest.raises(KeyboardInterrupt):
        run_quietly(Observed(), links, tmp_path, overwrite=True)
    assert read_files(tmp_path) == old_files
    assert len(list(tmp_path.rglob("events.*"))) == 1

    result = run_quietly(Observed(), links, tmp_path, overwrite=True)
    assert fits == [(False, False), (True, False), (True, True)]
    assert result.test.values == result.baseline.values
    assert not list(tmp_path.rglob("*.checkpoint"))


@pytest.mark.parametrize("model_name", ["counting", "lpcm"])
def test_an_evaluation_is_restored_exactly(model_name, links, network, tmp_path, monkeypatch):
    monkeypatch.setattr(checkpoint, "SAVE_INTERVAL_SECONDS", 0)
    if model_name == "counting":
        expected = lp.evaluate(lp.create("counting"), lp.split(links))
    else:
        model = lp.create("lpcm", dim=2, degree_effects=True, clusters=2, starts=1, max_steps=20)
        splits = lp.split(network)
        expected = evaluate_missing_links(model, network, splits, lp.evaluate(model, splits))
    EvaluationCheckpoint(tmp_path, "run").get_or_compute("test", lambda: expected)
    restored = EvaluationCheckpoint(tmp_path, "run").get_or_compute("test", pytest.fail)
    expected.reusable_fit = None  # a model is not part of the checkpoint
    np.testing.assert_equal(vars(restored), vars(expected))
    assert list(map(type, vars(restored).values())) == list(map(type, vars(expected).values()))


def test_tensorboard_finds_a_run_during_and_after_training(links, tmp_path, monkeypatch):
    def list_runs():
        return list(EventMultiplexer().AddRunsFromDirectory(str(tmp_path)).Runs())

    runs_during_fit = []
    monkeypatch.setattr(Observed, "on_fit", lambda *_: runs_during_fit.extend(list_runs()))
    run_quietly(Observed(), links, tmp_path / "run", protocol="none")
    assert runs_during_fit == ["run/.linkprob/in_progress"]
    assert list_runs() == ["run"]


def test_a_full_disk_at_any_write_keeps_the_old_run(links, tmp_path, monkeypatch):
    run_quietly("counting", links, tmp_path, protocol="none")
    old_files = read_files(tmp_path)
    write_count = 0

    def fail_at_limit(descriptor):
        nonlocal write_count
        write_count += 1
        if write_count > write_limit:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(os, "fsync", fail_at_limit)
    for write_limit in range(6):  # noqa: B007
        write_count = 0
        with pytest.raises(lp.LinkprobError, match="No space left"):
            run_quietly("popular", links, tmp_path, protocol="none", overwrite=True)
        assert read_files(tmp_path) == old_files


@pytest.mark.parametrize(("fraction", "is_warm"), [(0.1, True), (0.2, False)])
def test_the_refit_starts_from_a_test_fit_that_lacks_little(links, tmp_path, monkeypatch, fraction, is_warm):
    """The first refit is interrupted, so the second gets the tested model from the checkpoint."""
    starts = []

    def interrupt_first_refit(model, training_links, progress):
        if len(training_links) == len(links):
            starts.append(model.previous_fit and model.previous_fit.training_links.link_count)
            if len(starts) == 1:
                raise KeyboardInterrupt
        fit_counting(model, training_links, progress)

    counting_class = type(lp.create("counting"))
    fit_counting = counting_class._fit
    monkeypatch.setattr(checkpoint, "SAVE_INTERVAL_SECONDS", 0)
    monkeypatch.setattr(counting_class, "refit_start", "tested_fit")
    monkeypatch.setattr(counting_class, "_fit", interrupt_first_refit)
    with pytest.raises(KeyboardInterrupt):
        run_quietly("counting", links, tmp_path, fraction=fraction)
    run_quietly("counting", links, tmp_path, fraction=fraction)
    assert starts == [135 if is_warm else None] * 2
    assert [path.name for path in tmp_path.rglob("*.safetensors")] == ["model.safetensors"]
