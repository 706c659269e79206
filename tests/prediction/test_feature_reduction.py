import numpy as np
import pytest
import torch
from scipy import sparse
from sklearn.decomposition import PCA
from sklearn.preprocessing import StandardScaler, normalize

from linkprob.prediction.feature_reduction import compute_principal_components, normalize_features, reduce_features

RNG = np.random.default_rng(0)
WORDS = (RNG.random((60, 30)) < 0.2).astype(float)
NUMBERS = RNG.normal(5, 1, (60, 3))


def test_words_get_tf_idf_and_numbers_are_standardized():
    actual = normalize_features(sparse.csr_array(np.hstack([WORDS, NUMBERS]))).toarray()
    word_fraction = WORDS.sum() / (WORDS.sum() + NUMBERS.size)
    expected_numbers = StandardScaler().fit_transform(NUMBERS) * ((1 - word_fraction) / 3) ** 0.5
    expected_words = normalize(WORDS * np.log(60 / WORDS.sum(0))) * word_fraction**0.5
    np.testing.assert_allclose(actual, np.hstack([expected_numbers, expected_words]), atol=1e-6)


def test_units_of_the_columns_have_no_effect():
    values = np.hstack([WORDS, NUMBERS])
    rescaled = normalize_features(sparse.csr_array(values * 10 ** RNG.uniform(-6, 6, 33)))
    np.testing.assert_allclose(rescaled.toarray(), normalize_features(sparse.csr_array(values)).toarray(), atol=1e-6)


def test_components_match_scikit_learn():
    values = RNG.normal(1, 1, (80, 20)) * 0.6 ** np.arange(20)
    actual = compute_principal_components(sparse.csr_array(values), 8, torch.Generator().manual_seed(0))
    np.testing.assert_allclose(actual[:, :4].abs(), np.abs(PCA(4).fit_transform(values)), atol=1e-3)


@pytest.mark.parametrize(
    ("values", "expected_count"),
    [(np.zeros((5, 3)), 0), (np.full((5, 3), 0.1), 0), (np.zeros((5, 0)), 0), (np.eye(5, 9), 4), (NUMBERS, 3)],
)
def test_components_without_variance_are_dropped(values, expected_count):
    components = reduce_features(sparse.csr_array(values), 16, torch.Generator().manual_seed(0))
    assert components.shape == (len(values), expected_count)
    assert components.isfinite().all()
