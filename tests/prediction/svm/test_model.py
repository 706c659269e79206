import numpy as np
import pytest
from lpcm_helpers import SIMULATION, fit_svm, get_fitted_svm
from sklearn.metrics import log_loss, roc_auc_score

import linkprob as lp
from linkprob.prediction.svm import model as model_module

SETTINGS = {
    "linear": {"kernel": "linear", "features": "P", "self_links": True},
    "balanced": {"features": "P", "width": 5, "class_weight": "balanced", "metric": "balanced_accuracy"},
    "cross-fitted": {"cross_fit": 3, "width": 20, "metric": "auc"},
    "sampled": {"max_pairs": 600, "width": 20},
}


@pytest.fixture(scope="module", params=SETTINGS)
def labels_and_probabilities(request):
    (split,) = lp.split(SIMULATION.network, fraction=0.2)
    model = fit_svm(split.train, **SETTINGS[request.param])
    return split.labels.numpy(), model.score_numbers(split.pairs).sigmoid().numpy()


def test_ranks_hidden_links_first(labels_and_probabilities):
    assert roc_auc_score(*labels_and_probabilities) > 0.85


def test_probabilities_of_hidden_pairs_are_calibrated(labels_and_probabilities):
    labels, probabilities = labels_and_probabilities
    assert log_loss(labels, probabilities) < 0.3
    assert probabilities.mean() == pytest.approx(labels.mean(), abs=0.04)


def test_large_network_reranks_the_shortlist_of_the_lpcm(monkeypatch):
    monkeypatch.setattr(model_module, "MAX_EXACT_SEARCH_PAIRS", 0)
    monkeypatch.setattr(model_module, "SHORTLIST_SIZE", 12)
    model = get_fitted_svm()
    expected = model.score(model.lpcm.missing_links(12)).topk(10).values
    np.testing.assert_allclose(model.missing_links(10).score, expected, atol=1e-5)


def test_one_fold_is_refused():
    with pytest.raises(lp.LinkprobError, match="cross_fit must be an integer of at least 2"):
        lp.create("lpcm_svm", cross_fit=1)
