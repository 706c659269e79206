"""A block of independent normal factors with normal priors."""

from typing import ClassVar

import torch
from torch import Tensor, nn

from linkprob.ops.module import StateModule, create_empty_parameter, rename_keys


class Gaussian(StateModule):
    """The factor q = N(mean, std²), with the prior N(prior_mean, 1 / prior_precision).

    Tensors are [fit_count, row_count, column_count]. In a spherical factor, all rows share one row of `log_std`.
    """

    state_migrations: ClassVar = {2: rename_keys({"log_sd": "log_std"})}

    prior_mean: Tensor
    prior_precision: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.mean = create_empty_parameter()
        self.log_std = create_empty_parameter()
        self.declare("prior_mean", "prior_precision")

    def reset_parameters(self, mean: Tensor, *, std: float, prior_variance: float, spherical: bool = False) -> None:
        """Start at `mean` and `std`, with a prior centered on 0."""
        self.mean = nn.Parameter(mean.contiguous())
        self.log_std = nn.Parameter(torch.full_like(mean[:, :1] if spherical else mean, std).log())
        self.prior_mean = torch.zeros_like(mean)
        self.prior_precision = torch.full_like(self.log_std, 1 / prior_variance)

    @property
    def variance(self) -> Tensor:
        return (2 * self.log_std).exp()

    def sample(self, generator: torch.Generator) -> Tensor:
        """Return a reparameterized draw of the shape of `mean`."""
        noise = torch.randn(self.mean.shape, generator=generator, device=generator.device, dtype=self.mean.dtype)
        return torch.addcmul(self.mean, self.log_std.exp(), noise)

    def compute_kl(self) -> Tensor:
        """Return Tensor[fit_count] with KL(q ‖ prior)."""
        second_moment = self.prior_precision * ((self.mean - self.prior_mean).square() + self.variance)
        return ((second_moment - self.prior_precision.log() - 1) / 2 - self.log_std).sum((1, 2))

    def compute_kl_mean_gradient(self) -> Tensor:
        """Return the gradient of `compute_kl` by `mean`. Autograd would double a small step's cost."""
        return self.prior_precision * (self.mean - self.prior_mean)

    def compute_kl_log_std_gradient(self) -> Tensor:
        """Return the gradient of `compute_kl` by `log_std`."""
        rows_per_std = self.mean.shape[1] // self.log_std.shape[1]
        return (self.prior_precision * self.variance - 1) * rows_per_std
