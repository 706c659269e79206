import torch
from lpcm_helpers import create_generator
from sklearn.metrics import adjusted_rand_score

from linkprob.prediction.lpcm import kmeans


def test_each_fit_gets_its_own_number_of_groups_from_a_sample(monkeypatch):
    monkeypatch.setattr(kmeans, "MIN_SAMPLE_SIZE", 1)
    generator = create_generator()
    groups = torch.arange(400) % 4
    points = torch.tensor([0.0, 5.0, 100.0, 105.0])[groups] + torch.rand(2, 1, 400, generator=generator)
    is_active = (torch.arange(4) < torch.tensor([[4], [2]]))[..., None]
    four_groups, two_groups = kmeans.cluster_points(points, is_active, generator).argmax(1)
    assert adjusted_rand_score(groups, four_groups) == 1
    assert adjusted_rand_score(groups // 2, two_groups) == 1
