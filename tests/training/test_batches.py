import torch

from linkprob.training.batches import BatchSampler
from linkprob.training.config import TrainerConfig


def test_each_epoch_is_a_new_permutation():
    sampler = BatchSampler(TrainerConfig(batch_size=4, max_epochs=2), 10, 100, 0, torch.device("cpu"))
    indices = torch.cat([sampler.get_batch(step) for step in range(1, sampler.step_count + 1)]).tolist()
    assert sorted(indices[:10]) == sorted(indices[10:]) == list(range(10))
    assert indices[:10] != indices[10:]
