import pytest
import torch
from lpcm_helpers import create_generator

from linkprob.prediction.lpcm.geometry import compute_distances, compute_squared_distances


@pytest.mark.parametrize("network_count", [1, 2])
def test_distances_have_exact_values_and_gradients(network_count):
    generator = create_generator()
    positions = torch.randn(2, 3, 5, generator=generator, dtype=torch.float64, requires_grad=True)
    pairs = torch.randint(5, (network_count, 2, 12), generator=generator)
    expected = (compute_squared_distances(positions, pairs) + 0.1).sqrt()
    torch.testing.assert_close(compute_distances(positions, pairs, 0.1), expected)
    assert torch.autograd.gradcheck(compute_distances, (positions, pairs, 0.1))
