import re
from pathlib import Path

import pandas as pd
import pytest
import yaml
from run_helpers import UNUSUAL_NAMES, read_files, read_metrics, write_baskets, write_ring

import linkprob as lp

CHEAP_LPCM = "model=lpcm model.dim=2 model.degree_effects=false model.clusters=2"


def test_the_default_network_run(cli):
    output = cli("train model=lpcm")
    for text in ["77 nodes", "resource_allocation (baseline)", "Valjean", "runs/lpcm-lesmis"]:
        assert text in output
    metrics = read_metrics("runs/lpcm-lesmis")
    assert metrics["test"]["auc"] > 0.8
    assert metrics["baseline"]["auc"] > 0.8
    assert 0 < metrics["test"]["missing_links"]["mean_probability"] < 1
    assert {"model.safetensors", "predictions.csv", "report.html", "config.yaml", "nodes.csv"} <= set(metrics["files"])
    assert all(Path("runs/lpcm-lesmis", name).stat().st_size for name in metrics["files"])
    assert yaml.safe_load(Path("runs/lpcm-lesmis/config.yaml").read_text())["model"]["dim"] == "auto"

    model = lp.load("runs/lpcm-lesmis/model.safetensors")
    assert len(model.edge_ids) == 254
    assert model.missing_links(1, "Valjean").target[0] in cli("predict run=runs/lpcm-lesmis node=Valjean k=1")
    assert "Group" in cli("predict run=runs/lpcm-lesmis neighbours=[Myriel,Napoleon]")
    assert "Least likely" in cli("predict run=runs/lpcm-lesmis surprising=true")
    Path("pairs.csv").write_text("Valjean,Cosette\nValjan,Javert\nMyriel,Marius\n")
    output = cli("predict run=runs/lpcm-lesmis pairs=pairs.csv output=out.csv")
    assert "line 2: Unknown name 'Valjan'. Did you mean 'Valjean'" in output
    expected = model.predict_proba([("Valjean", "Cosette"), ("Myriel", "Marius")]).tolist()
    assert pd.read_csv("out.csv").probability.tolist() == pytest.approx(expected)

    cli("train model=jaccard protocol=none output_dir=runs/lpcm-lesmis overwrite=true")
    unlisted_names = read_files("runs/lpcm-lesmis").keys() - read_metrics("runs/lpcm-lesmis")["files"]
    assert [name.partition(".")[0] for name in unlisted_names] == ["events"]  # no Projector file remains


@pytest.mark.parametrize(
    "name", ["café (2024), final [1].tsv", "2024", "null.tsv", "it's a=b & #1; ~${x}.txt", "数据.tsv"]
)
def test_paths_need_no_extra_quotes(cli, name):
    write_baskets(name)
    cli("train model=counting protocol=none", f"data.path={name}", f"output_dir=out/{name}")
    assert read_metrics(f"out/{name}")["data"] == name
    assert "Smith, J" in cli("predict given=007", f"run=out/{name}")


def test_names_stay_text_in_a_run(cli):
    write_baskets("baskets.tsv")
    cli("train model=cgraph data.path=baskets.tsv protocol=none output_dir=links")
    cli(f"train {CHEAP_LPCM} data.path=baskets.tsv data.layout=links protocol=none output_dir=network")
    for directory in ("links", "network"):
        page = Path(directory, "report.html").read_text("utf-8")
        assert "<script>alert" not in page
        assert "&lt;script&gt;alert" in page
    nodes = pd.read_csv("network/nodes.csv", dtype=str, keep_default_na=False).node
    assert set(nodes) == set(UNUSUAL_NAMES) - {"=1+1"} | {"'=1+1"}


def test_earlier_runs_are_kept(cli):
    cli("train model=popular protocol=none")
    assert "runs/popular-teams-2" in cli("train model=popular protocol=none")
    with pytest.raises(SystemExit, match=r"overwrite=true replaces them\. Choose another output_dir\."):
        cli("train model=counting output_dir=runs/popular-teams")
    assert read_metrics("runs/popular-teams")["model"] == "popular"
    cli("train model=counting protocol=none output_dir=runs/popular-teams overwrite=true refit=false")
    assert read_metrics("runs/popular-teams")["model"] == "counting"
    assert not Path("runs/popular-teams/model.safetensors").exists()
    assert len(list(Path("runs/popular-teams").glob("events*"))) == 1


def test_an_unfinished_run_continues_in_its_directory(cli):
    cli("train model=popular protocol=none")
    Path("runs/popular-teams/metrics.json").unlink()
    assert "Saved in runs/popular-teams\n" in cli("train model=popular protocol=none")


def test_a_covariates_file_in_the_output_directory_is_kept(cli):
    write_ring("edges.csv")
    Path("p").mkdir()
    Path("p/nodes.csv").write_text("name,age\n" + "".join(f"n{index},{index}\n" for index in range(20)))
    files = read_files("p")
    with pytest.raises(SystemExit, match=r"its own input p/nodes\.csv"):
        cli("train model=lpcm data.path=edges.csv data.covariates=p/nodes.csv output_dir=p overwrite=true")
    assert read_files("p") == files


@pytest.mark.parametrize(
    "arguments",
    [
        "model=jaccard data.path=run/predictions.csv protocol=none",
        "model=jaccard data.path=edges.csv data.unknown=run/predictions.csv",
        "model=jaccard data.path=edges.csv protocol.path=run/predictions.csv",
        "--config-dir run --config-name config",
    ],
)
def test_a_run_that_reads_its_output_directory_is_refused(cli, arguments):
    write_ring("edges.csv")
    cli("train model=jaccard data.path=edges.csv protocol=none top=20 output_dir=run")
    files = read_files("run")
    with pytest.raises(SystemExit, match="its own input"):
        cli(f"train output_dir=run overwrite=true {arguments}")
    assert read_files("run") == files


@pytest.mark.parametrize("protocol", ["kfold", "chronological", "test_file protocol.path=test.txt"])
def test_protocols(cli, protocol):
    Path("test.txt").write_text("lab1-0,lab1-1,lab1-2,lab1-3,lab1-5\nlab2-0,lab2-1,lab2-2,lab2-4,lab2-6\n")
    cli(f"train model=cgraph protocol={protocol} output_dir=run refit=false")
    assert read_metrics("run")["protocol"] == protocol.split()[0]
    assert read_metrics("run")["test"]["hits@100"] > 0.8


def test_compare_finds_a_model_in_a_config_directory(cli):
    Path("conf/model").mkdir(parents=True)
    Path("conf/model/mine.yaml").write_text("_target_: custom_models.DegreeSum\npower: 0.5\n")
    cli("compare --config-dir conf models=[mine] +settings.mine.power=1 data=karate output_dir=run")
    assert read_metrics("run")["models"].keys() == {"mine"}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("trian", "Did you mean 'train'"),
        ("train data.path=tiny.cvs", r"no file tiny\.cvs. Did you mean 'tiny\.csv'"),
        ("train 'data.path=a\x1b[31m.csv'", r"no file a \[31m\.csv"),
        ("train model=cgrph", "no model 'cgrph'. Did you mean 'cgraph'"),
        ("train model.dims=3", "no setting model.dims. Did you mean 'model.dim'"),
        ("train model=cgraph model.dim=3", "settings: half_life, type_weights"),
        ("train +model.colour=3", "no setting 'colour'"),
        ("train model.dim=0", "model.dim must be .*an integer"),
        ("train seed=1,2", "Add -m"),
        ("train seed=99999999999999999999", "Error: seed must be an integer of at most"),
        ("train top=${nope}", "Cannot resolve top"),
        ("train data=3", "takes the name of a choice"),
        ("train tiny.csv", "NAME=VALUE"),
        ("train model=cgraph data=karate", "is a network"),
        ("train model=cgraph data.path=tiny.csv data.directed=true", "data.directed is for networks"),
        ("train model=cgraph protocol=hidden_pairs", "protocol for a link set"),
        ("train protocol.folds=3", "no setting 'folds'"),
        ("train model=cgraph data.path=tiny.csv", "Too little data"),
        ("train data.path=tiny.csv", "Too little data"),
        ("train device=cuda:99", "no such GPU"),
        ("predict", "run=DIRECTORY"),
        ("predict run=nowhere", "no model file"),
        ("predict run=nowhere chance=-1", "Error: chance must be"),
        ("compare data.path=tiny.csv", "task=completion"),
        ("compare models=[lpcm,cgraph]", "cgraph is a completion model"),
        ("compare models=[cgrph]", "Did you mean 'cgraph'"),
        ("compare models=[]", "models must be"),
        ("compare models=[lpcm] +settings.lpcm.seed=-1", "Error: seed must be"),
    ],
)
def test_user_errors_are_short(cli, arguments, message):
    Path("tiny.csv").write_text("a,b\n")
    with pytest.raises(SystemExit) as exit_info:
        cli(arguments)
    assert re.search(message, str(exit_info.value))
    assert str(exit_info.value).count("\n") < 2
    assert not Path("runs").exists()
