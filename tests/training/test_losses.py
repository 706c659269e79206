import math

import pytest
import torch

from linkprob.training.losses import compute_ranking_loss


def compute_negative_log_sigmoid(value):
    return math.log1p(math.exp(-value))


@pytest.mark.parametrize(
    ("loss", "expected"),
    [
        ("softmax", -math.log(math.exp(2) / (math.exp(1) + math.exp(2) + math.exp(-1)))),
        ("binary", compute_negative_log_sigmoid(2) + sum(map(compute_negative_log_sigmoid, [-1, 1])) / 2),
        ("robust", compute_negative_log_sigmoid(2) - sum(math.log(1 - 0.8 / (1 + math.exp(x))) for x in [-1, 1]) / 2),
        ("pairwise", sum(map(compute_negative_log_sigmoid, [1, 3])) / 2),
    ],
)
def test_loss_matches_its_formula_and_ignores_masked_candidates(loss, expected):
    scores = torch.tensor([[1.0, 2.0, -math.inf, -1.0]], requires_grad=True)
    value = compute_ranking_loss(loss, scores, torch.tensor([1]))
    value.backward()
    assert value.item() == pytest.approx(expected)
    assert scores.grad.sign().tolist() == [[1, -1, 0, 1]]
