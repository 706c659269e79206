"""Sweeps that run in this process. tests/cli/test_sweep.py has the other launchers."""

import sys
from pathlib import Path

import pandas as pd
import pytest
from run_helpers import write_ring

SWEEP = "train -m model=popular protocol=none output_dir=sweep"
MODEL_SOURCE = """
from linkprob.completion.baselines import Popular

class Edited(Popular):
    def forward(self, queries):
        return super().forward(queries) * {sign}
"""


def test_a_change_of_model_code_reruns_the_job(cli, monkeypatch, tmp_path):
    monkeypatch.syspath_prepend(tmp_path)
    outputs = []
    for sign in ("1", "1", "-1.0"):
        Path("edited_model.py").write_text(MODEL_SOURCE.format(sign=sign))
        outputs.append(cli(f"{SWEEP} model._target_=edited_model.Edited"))
        del sys.modules["edited_model"]
    assert ["Finished earlier" in output for output in outputs] == [False, True, False]


def test_a_change_of_test_labels_reruns_the_job(cli):
    write_ring("edges.csv")
    outputs = []
    for labels in ("1100", "1100", "1000"):
        rows = [f"n0,n{target},{label}\n" for target, label in zip((3, 4, 9, 10), labels, strict=True)]
        Path("test.csv").write_text("source,target,label\n" + "".join(rows))
        outputs.append(cli("train -m model=jaccard data.path=edges.csv protocol.path=test.csv refit=false"))
    assert ["Finished earlier" in output for output in outputs] == [False, True, False]


@pytest.mark.parametrize("overwrite", ["false", "true"])
def test_a_foreign_leaderboard_is_refused(cli, overwrite):
    Path("sweep").mkdir()
    Path("sweep/leaderboard.csv").write_text("team,jobs\n")
    with pytest.raises(SystemExit, match=r"leaderboard\.csv.* another output_dir\."):
        cli(f"{SWEEP} overwrite={overwrite}")
    assert [path.read_text() for path in Path("sweep").iterdir()] == ["team,jobs\n"]


def test_a_leaderboard_of_version_0_2_is_replaced(cli):
    Path("sweep/.launches").mkdir(parents=True)
    Path("sweep/leaderboard.csv").write_text("model,jobs,figure\n")
    cli(SWEEP)
    assert pd.read_csv("sweep/leaderboard.csv").jobs.tolist() == [1]


def test_a_failed_job_exits_with_an_error_after_the_leaderboard(cli, capsys):
    with pytest.raises(SystemExit, match="1 of 2 jobs failed"):
        cli(f"{SWEEP} top=1,-1")
    assert "Leaderboard" in capsys.readouterr().out
    assert pd.read_csv("sweep/leaderboard.csv").jobs.tolist() == [1, 0]


def test_an_edited_error_log_is_kept(cli):
    for _ in range(2):
        with pytest.raises(SystemExit):
            cli(f"{SWEEP} top=-1")
    [log] = Path("sweep").glob("*.error.log")
    log.write_text("annotated")
    with pytest.raises(SystemExit):
        cli(f"{SWEEP} top=-1")
    assert log.read_text() == "annotated"
    assert len(list(Path("sweep").glob("*.error.log"))) == 2


def test_a_job_that_succeeds_deletes_its_error_log(cli):
    command = "train -m model=jaccard data.path=edges.csv protocol=none output_dir=sweep"
    with pytest.raises(SystemExit):
        cli(command)
    write_ring("edges.csv")
    cli(command)
    assert not list(Path("sweep").glob("*.error.log"))


def test_escape_codes_in_settings_are_not_printed(cli, capsys):
    with pytest.raises(SystemExit) as exit_info:
        cli(SWEEP, "data.path=a\x1b[31m.csv")
    output = "".join(capsys.readouterr()) + str(exit_info.value)
    assert "Failed: model=popular protocol=none data.path=a [31m.csv" in output
    assert "\x1b" not in output


@pytest.mark.parametrize(("model", "setting"), [("popular data.layout=lines", "attributes"), ("jaccard", "features")])
def test_a_side_table_is_an_input_of_the_job(cli, model, setting):
    write_ring("edges.csv")
    command = (
        f"train -m protocol=none refit=false output_dir=sweep data.path=edges.csv model={model} data.{setting}=a.csv"
    )
    outputs = []
    for size in (1, 1, 2):
        Path("a.csv").write_text("name,size\n" + "".join(f"n{index},{index * size}\n" for index in range(20)))
        outputs.append(cli(command))
    assert ["Finished earlier" in output for output in outputs] == [False, True, False]
