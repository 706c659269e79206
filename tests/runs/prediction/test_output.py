import shutil
from contextlib import chdir
from pathlib import Path

import pandas as pd
import pytest
from run_helpers import read_files, write_ring

import linkprob as lp
from linkprob.prediction.base import Predictor
from linkprob.runs.config import ConfigSource, PredictConfig
from linkprob.runs.prediction import networks
from linkprob.runs.prediction.command import run_prediction


@pytest.fixture(scope="module")
def ring_directory(tmp_path_factory):
    """A run, an output of it, and an output that has been edited."""
    with chdir(tmp_path_factory.mktemp("ring")):
        write_ring("edges.csv")
        lp.run_training(lp.create("jaccard"), lp.read_network("edges.csv"), output_directory="run", protocol="none")
        for name in ("pairs.csv", "annotated.csv"):
            run_prediction(PredictConfig(run="run", output=name), ConfigSource())
        Path("annotated.csv").write_text(Path("annotated.csv").read_text() + "n0,n9,checked\n")
        return Path.cwd()


@pytest.fixture
def ring_run(cli, ring_directory):
    shutil.copytree(ring_directory, ".", dirs_exist_ok=True)


def test_an_earlier_output_is_replaced_only_with_overwrite(cli, ring_run):
    cli("predict run=run k=2 output=out.csv")
    with pytest.raises(SystemExit, match="overwrite=true"):
        cli("predict run=run k=3 output=out.csv")
    cli("predict run=run k=3 output=out.csv overwrite=true")
    assert len(pd.read_csv("out.csv")) == 3
    assert not Path("out.backup.csv").exists()


def test_an_output_of_version_0_2_is_replaced_and_backed_up(cli, ring_run):
    Path("out.csv").write_text("source,target,score\na,b,0.5\n")
    assert "out.backup.csv" in cli("predict run=run k=3 output=out.csv overwrite=true")
    assert len(pd.read_csv("out.csv")) == 3
    assert Path("out.backup.csv").read_text() == "source,target,score\na,b,0.5\n"


@pytest.mark.parametrize(
    ("output", "message"),
    [
        ("pairs.csv", "is an input"),
        ("symlink.csv", "is an input"),
        ("run/../run/model.safetensors", "is an input"),
        ("run/predictions.csv", "part of a saved run"),
        ("edges.csv", "not an unchanged output"),
        ("annotated.csv", "not an unchanged output"),
        ("out.xlsx", "suffix"),
    ],
)
def test_other_files_are_never_replaced(cli, ring_run, output, message):
    Path("symlink.csv").symlink_to("pairs.csv")
    files = read_files(".")
    with pytest.raises(SystemExit, match=message):
        cli(f"predict run=run pairs=pairs.csv output={output} overwrite=true")
    assert read_files(".") == files


def test_the_suffix_selects_the_format(cli, ring_run):
    for overwrite in ("false", "true"):
        cli(f"predict run=run output=out.parquet overwrite={overwrite}")
    expected = lp.load("run/model.safetensors").missing_links(10)
    assert pd.read_parquet("out.parquet").to_dict("list") == expected.to_dict("list")


@pytest.mark.parametrize(
    ("model", "query"), [("jaccard", "pairs=q.csv"), ("jaccard", "k=3"), ("counting", "queries=q.csv")]
)
def test_escape_codes_in_names_are_not_printed(cli, model, query):
    prefix = "n\x1b[31m\x9b"
    write_ring("edges.csv", prefix)
    Path("q.csv").write_text(f"{prefix}1,{prefix}5\n{prefix}2,{prefix}9\n{prefix}77,{prefix}5\n", "utf-8")
    layout = "lines" if model == "counting" else "edges"
    output = cli(f"train model={model} data.path=edges.csv data.layout={layout} protocol=none output_dir=run")
    answer = cli(f"predict run=run {query}")
    assert "n [31m " in answer
    assert {"\x1b", "\x9b"}.isdisjoint(output + answer)


def test_a_failure_in_a_later_chunk_keeps_the_earlier_output(cli, ring_run, monkeypatch):
    cli("predict run=run nodes=all output=out.csv")
    files = read_files(".")
    predict_neighbors = Predictor.predict_neighbors

    def fail_on_last_node(model, k, nodes, **options):
        if model.nodes[-1] in nodes:
            raise KeyboardInterrupt
        return predict_neighbors(model, k, nodes, **options)

    monkeypatch.setattr(networks, "MAX_CHUNK_NODE_COUNT", 5)
    monkeypatch.setattr(Predictor, "predict_neighbors", fail_on_last_node)
    with pytest.raises(SystemExit):
        cli("predict run=run nodes=all k=2 output=out.csv overwrite=true")
    assert read_files(".") == files
