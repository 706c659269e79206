import numpy as np
import torch
from sklearn.preprocessing import StandardScaler

from linkprob.ops.standardizer import Standardizer


def test_matches_scikit_learn_with_a_constant_column():
    sample, values = np.random.default_rng(0).normal(3, [1, 50, 0], size=(2, 20, 3))
    standardizer = Standardizer().fit(torch.tensor(sample), min_std=1e-9, constant_scale=1.0)
    expected = StandardScaler().fit(sample).transform(values + 1)
    np.testing.assert_allclose(standardizer(torch.tensor(values + 1)), expected)
