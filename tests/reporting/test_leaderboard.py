import statistics

import pytest

from linkprob.reporting.leaderboard import JobResult, build_leaderboard


def build_result(validation, test=0.5, **settings):
    return JobResult(settings, validation, "auc", validation, test)


def test_seeds_are_pooled():
    values = [0.6, 0.7, 0.9]
    results = [build_result(value, model="a", seed=str(seed)) for seed, value in enumerate(values)]
    [row] = build_leaderboard(results).table.to_dict("records")
    assert row["jobs"] == 3
    assert row["validation"] == pytest.approx(statistics.mean(values))
    assert row["validation sd"] == pytest.approx(statistics.stdev(values))


def test_the_test_value_does_not_rank():
    leaderboard = build_leaderboard([build_result(0.6, 0.9, model="a"), build_result(0.7, 0.1, model="b")])
    assert leaderboard.best_settings == [{"model": "b"}]


def test_each_data_set_has_its_own_winner():
    values = {("x", "a"): 0.9, ("x", "b"): 0.8, ("y", "a"): 0.5, ("y", "b"): 0.6}
    results = [build_result(value, data=data, model=model) for (data, model), value in values.items()]
    assert build_leaderboard(results).best_settings == [{"data": "x", "model": "a"}, {"data": "y", "model": "b"}]


def test_settings_with_a_failed_job_rank_last():
    failure = JobResult({"model": "a", "seed": "1"}, error="No memory.")
    table = build_leaderboard([build_result(0.9, model="a", seed="0"), failure, build_result(0.1, model="b")]).table
    assert table["model"].tolist() == ["b", "a"]
    assert table["failed"][1] == "1: No memory."
