"""Standardization of feature columns."""

from typing import Self

import torch
from torch import Tensor

from linkprob.ops.module import StateModule


class Standardizer(StateModule):
    """Maps each column to (value − mean) × inverse_std. Unlike scikit-learn's scaler, it runs on any device."""

    mean: Tensor  # [column_count]
    inverse_std: Tensor  # [column_count]

    def __init__(self) -> None:
        super().__init__()
        self.declare("mean", "inverse_std")

    def fit(self, sample: Tensor, *, min_std: float, constant_scale: float) -> Self:
        """Take the moments of `sample`, a Tensor[row_count, column_count].

        Args:
            min_std: A column whose standard deviation does not exceed this is constant.
            constant_scale: The `inverse_std` of a constant column. 0 ignores the column and 1 keeps its unit.
        """
        std = sample.std(0, correction=0)
        self.mean = sample.mean(0)
        self.inverse_std = torch.where(std > min_std, 1 / std, constant_scale)
        return self

    def forward(self, values: Tensor) -> Tensor:
        """Standardize a Tensor[..., column_count]."""
        return (values - self.mean).mul_(self.inverse_std)
