import torch

from linkprob.training.optimizer import FusedAdam


def test_matches_adamw():
    generator = torch.Generator().manual_seed(0)
    parameter = torch.randn(5, generator=generator)
    expected = parameter.clone().requires_grad_()
    optimizer = FusedAdam([parameter], 0.1, betas=(0.8, 0.9), weight_decay=0.3)
    reference = torch.optim.AdamW([expected], 0.1, betas=(0.8, 0.9), weight_decay=0.3)
    for gradient in torch.randn(10, 5, generator=generator):
        optimizer.step([gradient])
        expected.grad = gradient
        reference.step()
    torch.testing.assert_close(parameter, expected.detach())
