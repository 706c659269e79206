import torch

from linkprob.core.ranker import Ranker, RankerSchedule, train_ranker
from linkprob.training.progress import ignore_progress


def test_ranker_learns_an_interaction_of_unscaled_features():
    generator = torch.Generator().manual_seed(0)
    inputs = torch.randn(2000, 2, generator=generator)
    labels = (inputs.prod(1) > 0).float()
    features = inputs * torch.tensor([1000, 0.01]) + 5
    ranker = Ranker()
    ranker.reset_parameters(features, 2, 16, generator)
    features = ranker.standardize(features)
    assert not ranker(features).any()

    def compute_loss(indices):
        return torch.nn.functional.softplus(ranker(features[indices]) * (1 - 2 * labels[indices])).mean(1)

    is_held_out = torch.arange(2000) < 400
    schedule = RankerSchedule(step_count=200, batch_size=64, learning_rate=0.03, weight_decay=0)
    train_ranker(ranker, compute_loss, is_held_out, schedule, generator, ignore_progress)
    accuracies = ((ranker(features) > 0) == labels)[:, is_held_out].float().mean(1)
    assert (accuracies > 0.93).all()
