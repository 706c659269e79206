import math

import numpy as np
import pytest
import torch
from completion_helpers import for_each_seed

from linkprob.completion.hybrid import tail


def normalize_weights(weights, ceilings, tail_sizes):
    return tail.TailScale.from_weights(weights, ceilings, tail_sizes).compute_fractions(weights.clone())


@for_each_seed
@pytest.mark.parametrize("ceiling_factor", [1, 3, 30, math.inf])
def test_fractions_sum_to_one_stay_below_the_ceiling_and_keep_their_order(seed, ceiling_factor):
    generator = torch.Generator().manual_seed(seed)
    weights = (2 * torch.randn(20, 50, generator=generator)).exp() * (torch.rand(20, 50, generator=generator) < 0.7)
    tail_sizes = (weights > 0).sum(1, keepdim=True).float()
    ceilings = ceiling_factor * math.exp(tail.LOG_MARGIN) / tail_sizes
    fractions = normalize_weights(weights, ceilings, tail_sizes)
    np.testing.assert_allclose(fractions.sum(1), 1, atol=1e-5)
    assert (fractions < ceilings).all()
    assert torch.equal(fractions == 0, weights == 0)
    assert (fractions.gather(1, weights.argsort(1)).diff() >= 0).all()


def test_weights_below_the_ceiling_are_only_normalized():
    fractions = normalize_weights(torch.tensor([[1.0, 0, 3]]), torch.tensor([[0.9]]), torch.tensor([[2.0]]))
    assert fractions.tolist() == [[0.25, 0, 0.75]]


def test_planted_mixture_weights_are_recovered():
    generator = torch.Generator().manual_seed(0)
    components = torch.rand(6, 300, generator=generator) ** 8
    weights = torch.tensor([3.0, 0.2, 1.0, 0.4, 0.4, 1.0])
    answers = torch.multinomial(weights @ components, 20_000, replacement=True, generator=generator)
    mixture = tail.TailMixture()
    mixture.fit(components.T[answers], components.sum(1).expand(len(answers), -1))
    np.testing.assert_allclose(mixture.values, weights, atol=0.1)
