import pytest
import torch

from linkprob.ops import device
from linkprob.ops.pair_products import compute_pair_products


@pytest.mark.parametrize("seed", range(3))
def test_values_match_indexing_and_gradients_match_finite_differences(seed, monkeypatch):
    monkeypatch.setattr(device, "CPU_CHUNK_SIZE", 100)
    generator = torch.Generator().manual_seed(seed)
    left, right = (torch.randn(count, 3, generator=generator).double().requires_grad_() for count in (6, 9))
    pairs = torch.randint(5, (2, 30), generator=generator)
    torch.testing.assert_close(compute_pair_products(left, right, pairs), (left[pairs[0]] * right[pairs[1]]).sum(1))
    assert torch.autograd.gradcheck(compute_pair_products, (left, right, pairs))
