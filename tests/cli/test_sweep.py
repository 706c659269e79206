"""Sweeps with real launchers and sweepers."""

import json
import logging
import os
from pathlib import Path

import pandas as pd
import pytest
import submitit
import yaml
from joblib.externals.loky import get_reusable_executor

TESTS_DIRECTORY = Path(__file__).parents[1]
SWEEP = "train -m output_dir=sweep"
JOBLIB = "hydra/launcher=joblib hydra.launcher.n_jobs=2"


@pytest.fixture(autouse=True)
def configure_workers(monkeypatch):
    """Let workers import the tests' models, and end those that joblib would reuse in another directory."""
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join(map(str, [TESTS_DIRECTORY.parent, TESTS_DIRECTORY])))
    yield
    get_reusable_executor(reuse=True).shutdown(kill_workers=True)


def read_jobs():
    return {path: json.loads(path.read_text()) for path in Path().glob("sweep/*/metrics.json")}


def read_leaderboard():
    return pd.read_csv("sweep/leaderboard.csv")


def test_joblib_ranks_by_validation_and_a_rerun_skips(cli, capsys):
    command = f"{SWEEP} model=cgraph model.half_life=0.1,50,-1 seed=0,1"
    with pytest.raises(SystemExit, match="2 of 6 jobs failed"):
        cli(f"{command} {JOBLIB}")
    assert "linkprob train model=cgraph model.half_life=50\n" in capsys.readouterr().out
    table = read_leaderboard()
    assert table["model.half_life"].tolist() == [50, 0.1, -1]
    assert table.jobs.tolist() == [2, 2, 0]
    assert table["validation"][0] != table["test"][0]
    assert table["validation sd"][0] > 0
    assert "model.half_life must be" in table.failed[2]
    assert ["Traceback" in log.read_text() for log in Path().glob("sweep/*.error.log")] == [True, True]
    jobs = read_jobs()
    assert len({job["baseline"]["mrr"] for job in jobs.values()}) == 2  # a split for each seed

    with pytest.raises(SystemExit):
        cli(command)
    assert capsys.readouterr().out.count("Finished earlier") == 4
    assert read_jobs() == jobs

    # This reuses the workers, which take seconds to start.
    with pytest.raises(SystemExit, match=r"2 of 2 jobs failed.* top: .*'nope' not found"):
        cli(f"{SWEEP} model=popular seed=0,1 top=${{nope}} {JOBLIB}")


def test_joblib_continues_after_a_killed_job(cli):
    with pytest.raises(SystemExit, match=r"1 of 3 jobs failed.* killed"):
        cli(f"{SWEEP} model=popular model._target_=sweep_models.Killed seed=1,0,2 protocol=none refit=false {JOBLIB}")
    assert read_leaderboard().jobs.tolist() == [2]


def test_submitit_resumes_a_requeued_job_after_a_killed_one(cli, monkeypatch):
    monkeypatch.setattr(submitit.Job, "_results_timeout_s", 1)
    models = "model=popular model._target_=sweep_models.Killed,sweep_models.TimedOut seed=1"
    with pytest.raises(SystemExit, match=r"1 of 2 jobs failed.* killed"):
        cli(f"{SWEEP} {models} protocol=none refit=false hydra/launcher=submitit_local")
    assert Path("fits.log").read_text().split() == ["started", "resumed"]
    assert read_leaderboard().jobs.tolist() == [1, 0]


def test_the_slurm_config_allows_timeouts(cli):
    launcher = yaml.safe_load(cli("train hydra/launcher=slurm --cfg hydra"))["hydra"]["launcher"]
    assert launcher["_target_"].endswith("SlurmLauncher")
    assert launcher["max_num_timeout"] > 0


def test_one_sweep_may_have_both_tasks(cli):
    output = cli(f"{SWEEP} model=popular,jaccard protocol=none refit=false")
    assert read_leaderboard().jobs.tolist() == [1, 1]
    assert {job["task"] for job in read_jobs().values()} == {"completion", "prediction"}
    assert output.count("linkprob train model=") == 2


def test_optuna_maximizes_the_validation_metric(cli):
    search = "'model.penalty=tag(log,interval(0.01,1000))' hydra/sweeper=search hydra.sweeper.n_trials=3"
    output = cli(f"{SWEEP} model=ease {search} refit=false")
    best_value = max(job["validation"]["mrr"] for job in read_jobs().values())
    table = read_leaderboard()
    assert len(table) == 3
    assert table["validation"][0] == pytest.approx(best_value)
    [results_path] = Path("sweep").rglob("optimization_results.yaml")
    assert yaml.safe_load(results_path.read_text())["best_value"] == best_value
    assert "HYDRA" not in output
    logging.getLogger("optuna").setLevel(logging.INFO)  # as importing it does, after Hydra has configured logging
    assert not logging.getLogger("optuna.storages._in_memory").isEnabledFor(logging.INFO)
    [refit_command] = [line for line in output.splitlines() if line.startswith("linkprob train")]
    assert "refit=false" not in refit_command


def test_a_comma_in_an_existing_path_separates_nothing(cli):
    Path("a,b.txt").write_text("x y\ny z\nx z\nx y z\n" * 5)
    Path("c.txt").write_text("x y\ny z\nx z\nx y z\n" * 6)
    assert cli("train -m model=popular protocol=none data.path=a,b.txt").count("Finished") == 1
    assert cli("train -m model=popular protocol=none data.path=\"'a,b.txt',c.txt\"").count("Finished") == 2
