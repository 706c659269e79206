import numpy as np
import pytest
import torch

from linkprob.ops.device import resolve_device
from linkprob.ops.topk import TopK, find_sparse_topk, find_topk, merge_topk

DEVICE = resolve_device("auto")
pytestmark = [pytest.mark.parametrize("column_count", [6, 131, 5003]), pytest.mark.parametrize("k", [1, 5])]


def make_scores(column_count):
    """Has many ties, both zeros and -inf."""
    rng = np.random.default_rng(column_count)
    scores = rng.normal(-1, 1, (9, column_count)).round(0).astype(np.float32)
    scores[rng.random(scores.shape) < 0.1] = -np.inf
    return torch.tensor(scores, device=DEVICE)


def sort_columns(scores, k):
    return np.argsort(-scores.cpu().numpy(), axis=1, kind="stable")[:, :k]


def test_find_topk_matches_a_stable_sort(column_count, k):
    scores = make_scores(column_count)
    result = find_topk(scores, k)
    np.testing.assert_array_equal(result.columns.cpu(), sort_columns(scores, k))
    assert torch.equal(result.scores, scores.gather(1, result.columns))


def test_sparse_topk_matches_dense_topk(column_count, k):
    scores = make_scores(column_count)
    scores[0] = -torch.inf
    rows, columns = scores.isfinite().nonzero().T
    result = find_sparse_topk(rows, columns, scores[rows, columns], len(scores), k)
    expected = find_topk(scores, k)
    is_filled = expected.scores.isfinite()
    assert torch.equal(result.scores, expected.scores)
    assert torch.equal(result.columns[is_filled], expected.columns[is_filled])


def test_merged_halves_match_the_whole(column_count, k):
    scores = make_scores(column_count)
    middle = column_count // 2
    right = find_topk(scores[:, middle:], k)
    merged = merge_topk([find_topk(scores[:, :middle], k), TopK(right.columns + middle, right.scores)], k)
    np.testing.assert_array_equal(merged.columns.cpu(), sort_columns(scores, k))
