import numpy as np
import pytest
import torch
from scripted_models import ConstantPredictor

import linkprob as lp
from linkprob.data import simulate
from linkprob.evaluation.calibration import evaluate_missing_links
from linkprob.prediction import scorer
from linkprob.training.progress import ProgressEvent

SIMULATION = simulate.latent_clusters(200, mean_degree=12)


class TruePredictor(ConstantPredictor):
    """Gives the true probability that a link is recorded, plus `value` in log-odds."""

    def _fit(self, network, progress):
        progress(ProgressEvent("fit"))

    def forward(self, pairs):
        probabilities = torch.from_numpy(SIMULATION.probabilities(pairs.numpy()))
        return (probabilities * (1 - self.missing_share)).logit() + self.value


def run_test(model, network, protocol, **options):
    """Return the evaluation, and the number of fits that its test of the listed links added."""
    splits = lp.split(network, protocol, **options)
    events = []
    evaluation = evaluate_missing_links(model, network, splits, lp.evaluate(model, splits), progress=events.append)
    return evaluation, [event.stage for event in events].count("fit")


def test_the_tested_probabilities_are_the_listed_ones():
    network = SIMULATION.network
    evaluation, _ = run_test(TruePredictor(), network, "removed_edges")
    test = evaluation.missing_link_test
    table = TruePredictor().fit(lp.split(network, "removed_edges")[0].train).missing_links(len(test.labels))
    edges = set(network.edges)
    np.testing.assert_array_equal(test.probabilities, table.probability)
    assert test.labels.tolist() == [pair in edges for pair in zip(table.source, table.target, strict=True)]


@pytest.mark.parametrize(("log_odds_bias", "is_calibrated"), [(0.0, True), (1.0, False)])
def test_only_true_probabilities_pass(log_odds_bias, is_calibrated):
    evaluation, _ = run_test(TruePredictor(log_odds_bias, missing_share=0.4), SIMULATION.network, "hidden_pairs")
    facts = evaluation.to_json()["missing_links"]
    assert facts["missing_share"] == 0.4
    assert (abs(facts["mean_probability"] - facts["positive_rate"]) < 0.05) == is_calibrated


@pytest.mark.parametrize(
    ("protocol", "fraction", "expected_fit_count"),
    [("removed_edges", 0.1, 0), ("removed_edges", 0.2, 1), ("hidden_pairs", 0.1, 1), ("chronological", 0.1, 1)],
)
def test_only_a_fit_without_a_random_missing_share_is_reused(protocol, fraction, expected_fit_count):
    edges = SIMULATION.network.edges
    network = lp.Network(edges, SIMULATION.network.nodes, times=range(len(edges)))
    model = TruePredictor()
    _, fit_count = run_test(model, network, protocol, fraction=fraction)
    assert fit_count == expected_fit_count
    assert not model.is_fitted


def test_unknown_pairs_are_not_counted_as_errors():
    network = lp.split(SIMULATION.network, "hidden_pairs", fraction=0.3)[0].train
    evaluation, _ = run_test(TruePredictor(missing_share=0.4), network, "removed_edges")
    facts = evaluation.facts["missing_links"]
    assert facts["mean_probability"] == pytest.approx(facts["positive_rate"], abs=0.06)


def test_a_model_without_probabilities_is_skipped(network):
    evaluation, _ = run_test(lp.create("jaccard"), network, "hidden_pairs")
    assert evaluation.missing_link_test is None
    assert evaluation.notes == []


def test_a_network_too_large_to_search_gets_a_note(network, monkeypatch):
    monkeypatch.setattr(scorer, "MAX_SCANNED_PAIRS", 10)
    evaluation, _ = run_test(ConstantPredictor(), network, "hidden_pairs")
    assert "missing_links" not in evaluation.facts
    assert "not tested" in evaluation.notes[0]
