import torch
from lpcm_helpers import create_generator

from linkprob.prediction.lpcm.inference.relabeling import match_groups


def test_switched_labels_are_undone():
    generator = create_generator()
    reference = torch.eye(4).repeat(1, 5)
    memberships = (4 * reference + torch.randn(10, 4, 20, generator=generator)).softmax(1)
    permutations = torch.rand(10, 4, generator=generator).argsort()
    switched = memberships.take_along_dim(permutations[..., None], 1)
    assert torch.equal(match_groups(switched, reference), permutations.argsort())
