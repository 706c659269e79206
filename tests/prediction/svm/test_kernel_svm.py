import numpy as np
import pytest
import torch
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from linkprob.ops import device
from linkprob.prediction.svm.config import SVMConfig
from linkprob.prediction.svm.kernel_svm import KernelSVM


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_decisions_match_scikit_learn(kernel, monkeypatch):
    monkeypatch.setattr(device, "CPU_CHUNK_SIZE", 10_000)
    rng = np.random.default_rng(0)
    features = rng.normal(3, 5, (200, 4))
    features[:, 3] = 7  # a constant column
    labels = features[:, 0] + rng.normal(0, 3, 200) > 5
    svm = KernelSVM().fit(torch.tensor(features), labels, SVMConfig(kernel, 2.0, 3.0, "balanced"))
    peer = make_pipeline(StandardScaler(), SVC(C=2, kernel=kernel, gamma=1 / 9, class_weight="balanced"))
    expected = peer.fit(features, labels).decision_function(features)
    np.testing.assert_allclose(svm(torch.tensor(features)), expected, atol=1e-8)


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_one_class_gives_zero_decisions(kernel):
    features = torch.eye(3)
    svm = KernelSVM().fit(features, np.ones(3, dtype=bool), SVMConfig(kernel, 1.0, 1.0, None))
    assert svm(features).tolist() == [0, 0, 0]
