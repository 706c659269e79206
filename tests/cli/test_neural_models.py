import json
import shutil
import sys
from pathlib import Path

import neural_models
import numpy as np
import pandas as pd
import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import linkprob as lp

TRAIN = "train --config-dir conf model=dot trainer.max_epochs=3"


@pytest.fixture
def project(cli, monkeypatch):
    """A user's directory, with a model module that is not on the import path."""
    shutil.copy(neural_models.__file__, "local_models.py")
    Path("conf/model").mkdir(parents=True)
    Path("conf/model/dot.yaml").write_text("_target_: local_models.DotProduct\ndim: 4\ntrainer: {learning_rate: 0.5}\n")
    monkeypatch.setattr(sys, "path", [entry for entry in sys.path if entry not in ("", ".")])
    yield
    sys.modules.pop("local_models", None)


def test_training_curves_are_in_the_event_files(cli, project):
    cli(f"{TRAIN} output_dir=run")
    events = EventAccumulator("run").Reload()
    for name in ("loss", "validation_average_precision", "learning_rate", "gradient_norm"):
        values = [event.value for event in events.Scalars(f"training/trainer/{name}")]
        assert len(set(values)) == len(values) > 1


def test_projector_has_the_embedding_with_its_names(cli, project):
    cli(f"{TRAIN} output_dir=run protocol=none")
    model = lp.load("run/model.safetensors", device="cpu")
    assert 'tensor_path: "00000/embedding/tensors.tsv"' in Path("run/projector_config.pbtxt").read_text()
    assert Path("run/00000/embedding/metadata.tsv").read_text().splitlines() == model.nodes
    np.testing.assert_allclose(
        np.loadtxt("run/00000/embedding/tensors.tsv"), model.embedding.weight.detach(), rtol=1e-6
    )


def test_trainer_group_overrides_the_models_own_settings(cli, project):
    cli(f"{TRAIN} output_dir=run protocol=none trainer.optimizer=SGD trainer.optimizer_settings={{momentum:0.5}}")
    expected = {"learning_rate": 0.5, "max_epochs": 3, "optimizer": "SGD", "optimizer_settings": {"momentum": 0.5}}
    assert lp.load("run/model.safetensors").trainer == expected
    assert json.loads(Path("run/metrics.json").read_text())["details"]["epochs"] == 3


def test_sweep_reaches_the_trainer(cli, project):
    cli(f"{TRAIN} -m trainer.learning_rate=0.000001,0.1 refit=false output_dir=sweep")
    assert pd.read_csv("sweep/leaderboard.csv")["trainer.learning_rate"].tolist() == [0.1, 1e-6]


def test_comparison_applies_the_trainer_to_neural_models_only(cli, project):
    cli("compare --config-dir conf models=[dot,jaccard] trainer.max_epochs=1 output_dir=run")
    assert set(pd.read_csv("run/comparison.csv").dropna(subset="auc").model) == {"dot", "jaccard"}


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("train model=jaccard trainer.max_epochs=1", r"trainer\.max_epochs cannot apply"),
        ("compare models=[jaccard] trainer.max_epochs=1", r"trainer\.max_epochs cannot apply"),
        ("train model=gcn trainer.learning_rate=0", r"trainer\.learning_rate must be"),
        ("train model=gcn trainer.max_epoch=1", r"Did you mean 'trainer\.max_epochs'"),
    ],
)
def test_invalid_trainer_setting_is_refused(command, message, cli):
    with pytest.raises(SystemExit, match=message):
        cli(command)
