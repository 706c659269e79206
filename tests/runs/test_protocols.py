from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from run_helpers import read_metrics
from scripted_models import ConstantPredictor

import linkprob as lp
from linkprob.runs.evaluation_checkpoint import EvaluationCheckpoint
from linkprob.serialization import checkpoint

RING = lp.Network([(index, (index + step) % 12) for index in range(12) for step in (1, 2)])
TEST_PAIRS = {"test": np.array([[0, 3], [1, 12]]), "test_negatives": np.array([[0, 6], [1, 7]])}


def test_a_run_states_whether_it_beat_the_baseline(cli):
    output = cli("train model=counting output_dir=run refit=false")
    verdict = read_metrics("run")["versus_baseline"]
    assert (verdict["baseline"], verdict["metric"], verdict["outcome"]) == ("popular", "mrr", "better")
    assert verdict["summary"].startswith("counting beat popular (baseline) in mrr")
    assert verdict["summary"] in output
    assert "counting beat popular" in Path("run/report.html").read_text("utf-8")


def test_a_bipartite_network_gets_a_baseline_above_chance(tmp_path):
    network = lp.Network(nx.davis_southern_women_graph().edges, bipartite=True)
    run = lp.run_training(lp.create("jaccard"), network, output_directory=tmp_path, fraction=0.3, refit=False)
    assert run.test.values["auc"] == 0.5
    assert run.versus_baseline.difference < 0


def test_a_fixed_split_fits_once_and_saves_that_fit(tmp_path, monkeypatch):
    fitted_networks = []
    monkeypatch.setattr(ConstantPredictor, "_fit", lambda self, network, progress: fitted_networks.append(network))
    options = {"validation": [(2, 5)], "validation_negatives": [(2, 8)], **TEST_PAIRS}
    run = lp.run_training(ConstantPredictor(), RING, output_directory=tmp_path, **options)
    assert len(fitted_networks) == 1
    assert run.model.nodes == [*RING.nodes, 12]
    assert run.validation.facts["pairs"] == 2


def test_a_fixed_split_cannot_be_validated_without_validation_pairs(tmp_path):
    with pytest.raises(lp.LinkprobError, match="validation_path"):
        lp.run_training(lp.create("jaccard"), RING, output_directory=tmp_path, validate=True, **TEST_PAIRS)


def test_a_sweep_ranks_by_the_given_validation_pairs(cli):
    # Only the first of these pairs has a common neighbor, and the second has the higher degrees.
    edges = [(0, 1), (1, 2), (3, 4), (3, 5), (6, 7), (6, 8)]
    np.savez("split.npz", train_pos=edges, test_pos=[(4, 5)], test_neg=[(0, 3)], valid_pos=[(3, 6)], valid_neg=[(0, 2)])
    cli("train -m model=jaccard,preferential_attachment data.path=split.npz protocol.metric=hits@1 output_dir=sweep")
    table = pd.read_csv("sweep/leaderboard.csv")
    assert table[["model", "figure", "validation", "test"]].to_numpy().tolist() == [
        ["preferential_attachment", "hits@1", 1, 0],
        ["jaccard", "hits@1", 0, 1],
    ]


def test_validation_asks_the_same_kind_of_query(links, tmp_path):
    context = pd.DataFrame({"customer": np.arange(len(links)) % 30, "shop": 0})
    options = {"protocol": "last_link", "column": "customer", "max_given": 1, "validate": True, "refit": False}
    run = lp.run_training(
        lp.create("popular"), lp.LinkSet(links, context=context), output_directory=tmp_path, **options
    )
    assert run.validation.notes == run.test.notes


def test_a_checkpoint_keeps_the_validation_and_the_paired_samples(tmp_path, monkeypatch):
    monkeypatch.setattr(checkpoint, "SAVE_INTERVAL_SECONDS", 0)
    splits = lp.split(RING, validation=[(2, 5)], validation_negatives=[(2, 8)], **TEST_PAIRS)
    expected = lp.evaluate(lp.create("jaccard"), splits)
    EvaluationCheckpoint(tmp_path, "run").get_or_compute("test", lambda: expected)
    restored = EvaluationCheckpoint(tmp_path, "run").get_or_compute("test", pytest.fail)
    assert restored.validation.metrics == expected.validation.metrics
    np.testing.assert_array_equal(restored.samples, expected.samples)
