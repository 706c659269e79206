import numpy as np
import pytest
import torch
from lpcm_helpers import SIMULATION, get_fitted_lpcm
from sklearn.metrics import log_loss, roc_auc_score

import linkprob as lp
from linkprob.prediction.lpcm.held_out import HeldOutScores, Trial, create_folds, score_held_out_pairs, select_trial

(SPLIT,) = lp.split(SIMULATION.network, "hidden_pairs")
FOLDS = create_folds(SPLIT.train, 0, torch.device("cpu"))


def test_folds_hide_disjoint_observed_pairs():
    network = SPLIT.train
    held_out_ids = []
    for fold in FOLDS:
        link_ids = network.space.encode(fold.links)
        non_link_ids = network.space.encode(fold.non_links)
        assert torch.isin(link_ids, network.edge_ids).all()
        assert not torch.isin(non_link_ids, network.get_excluded_ids()).any()
        assert torch.isin(torch.cat([link_ids, non_link_ids, network.unknown_ids]), fold.network.unknown_ids).all()
        assert not torch.isin(link_ids, fold.network.edge_ids).any()
        held_out_ids += [*link_ids.tolist(), *non_link_ids.tolist()]
    assert len(set(held_out_ids)) == len(held_out_ids) > 0.9 * (network.edge_count + network.non_link_count)


def test_scores_are_the_balanced_log_loss_and_the_auc():
    model = get_fitted_lpcm()
    folds = FOLDS[:2]
    labels = []
    probabilities = []
    for fold in folds:
        odds = model.score_numbers(torch.cat([fold.links, fold.non_links], 1)).double().exp().numpy()
        probabilities += list(odds / (odds + fold.network.edge_count / fold.network.non_link_count))
        labels += [1] * fold.links.shape[1] + [0] * fold.non_links.shape[1]
    expected = log_loss(labels, probabilities, sample_weight=1 / np.bincount(labels)[labels])
    posterior = model.posterior.select_fits(torch.tensor([0, 0]))
    scores = score_held_out_pairs(posterior, model.build_fit_config(SPLIT.train), folds)
    assert scores.loss == pytest.approx(expected, 1e-4)
    assert scores.auc == pytest.approx(roc_auc_score(labels, probabilities), 1e-3)


def create_trial(name, loss, auc, std=0.0):
    noise = std * np.tile([-1.0, 1.0], 50)
    return Trial(name, HeldOutScores([loss + noise] * 2, [auc + noise / 4] * 2), None)


@pytest.mark.parametrize(
    ("loss", "auc", "std", "expected"),
    [
        (0.9, 0.85, 1.0, "flexible"),
        (0.9, 0.85, 2.0, "simplest"),  # the standard error is 0.14
        (0.995, 0.801, 0.0, "simplest"),
        (1.1, 0.85, 0.5, "flexible"),  # the AUC's standard error is 0.018
        (0.9, 0.75, 0.0, "simplest"),
    ],
)
def test_flexible_trial_needs_a_higher_auc_and_a_clear_gain(loss, auc, std, expected):
    trials = [create_trial("flexible", loss, auc, std), create_trial("simplest", 1.0, 0.8)]
    assert select_trial(trials).structure == expected


@pytest.mark.parametrize(("auc", "expected_dim"), [(0.86, 4), (0.851, 8)])
def test_auc_decides_among_the_eligible_trials_unless_it_ties(auc, expected_dim):
    trials = [create_trial(8, 0.5, 0.85), create_trial(4, 0.9, auc), create_trial(2, 1.0, 0.8)]
    assert select_trial(trials).structure == expected_dim
