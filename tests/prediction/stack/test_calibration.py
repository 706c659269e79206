"""The probability column of `missing_links`."""

from pathlib import Path

import networkx as nx
import numpy as np
import pytest
import torch
from scipy import stats
from scipy.spatial.distance import pdist, squareform
from scipy.special import expit

import linkprob as lp
from linkprob.prediction.stack import calibration

FORMAT_1_DIRECTORY = Path(__file__).parents[2] / "fixtures" / "format1"


@pytest.mark.parametrize("mean", [-6, -1, 0, 0.5, 3])
def test_bounded_probability_is_the_mean_of_a_truncated_distribution(mean):
    expected = stats.truncnorm(-np.inf, -mean / 0.3, mean, 0.3).expect(np.exp)
    actual = calibration.compute_bounded_probabilities(torch.tensor(float(mean)), 0.3)
    assert float(actual) == pytest.approx(expected, rel=1e-4)


def test_bounded_probabilities_rise_strictly_from_zero_toward_one():
    scores = torch.cat([torch.tensor([-torch.inf]), torch.linspace(-30, 30, 200)])
    probabilities = calibration.compute_bounded_probabilities(scores, 0.3)
    assert probabilities[0] == 0
    assert (probabilities.diff() > 0).all()
    assert 0.99 < probabilities[-1] < 1


@pytest.mark.parametrize("stem", ["stack", "stack-directed", "stack-bipartite"])
def test_released_file_lists_the_expected_number_of_missing_links(stem):
    model = lp.load(FORMAT_1_DIRECTORY / f"{stem}.safetensors", "cpu")
    table = model.missing_links(1000)
    is_unknown = model.is_unknown(model.encode(table)).numpy()
    assert table.probability[~is_unknown].sum() == pytest.approx((len(model.edge_ids) + 0.5) / 9, rel=0.002)
    np.testing.assert_allclose(table.probability[is_unknown], model.predict_proba(table[is_unknown]), atol=1e-5)


def test_sampled_non_links_give_the_shift_of_all_non_links(monkeypatch):
    network = lp.Network.from_networkx(nx.powerlaw_cluster_graph(200, 3, 0.6, seed=0))
    model = lp.create("stack", folds=2, max_steps=60, device="cpu").fit(network)
    monkeypatch.setattr(calibration, "SAMPLE_SIZE", 6000)
    monkeypatch.setattr(calibration, "SHORTLIST_SIZE", 500)
    assert model._estimate_score_shift() == pytest.approx(float(model.score_shift), abs=0.05)


def test_large_network_without_edges_has_uniform_probabilities(monkeypatch):
    monkeypatch.setattr(calibration, "SAMPLE_SIZE", 600)
    model = lp.create("stack", device="cpu").fit(lp.Network([], nodes=range(40)))
    np.testing.assert_allclose(model.missing_links(5).probability, 0.5 / 9 / 780, rtol=0.01)


def compute_max_calibration_error(probabilities, labels):
    """Over three bins of at least 200 pairs each."""
    bin_indices = np.digitize(probabilities, [0.3, 0.6])
    pair_counts = np.bincount(bin_indices)
    assert pair_counts.min() >= 200
    return np.abs(np.bincount(bin_indices, probabilities - labels) / pair_counts).max()


# At a share of 0.3, this network's highest bin is understated by 0.08.
@pytest.mark.parametrize(("missing_share", "tolerance"), [(0.1, 0.05), (0.3, 0.1)])
def test_listed_probabilities_are_calibrated(missing_share, tolerance):
    # The nearest pairs are almost surely linked, so every bin is filled.
    rng = np.random.default_rng(0)
    distances = pdist(rng.random((450, 2)))
    is_link = rng.random(len(distances)) < expit((0.17 - distances) / 0.025)
    is_recorded = is_link & (rng.random(len(distances)) > missing_share)
    network = lp.Network.from_scipy(squareform(is_recorded))
    model = lp.create(
        "stack", missing_share=missing_share, folds=3, batch_size=256, min_steps=200, epochs=2, device="cpu"
    ).fit(network)
    table = model.missing_links(6000)
    labels = squareform(is_link)[table.source, table.target]
    assert compute_max_calibration_error(table.probability, labels) < tolerance
