"""A prior on memberships that depends on node covariates: the mixture of experts of Gormley and Murphy (2010).

Without it, the ELBO charges for memberships but not for a covariate, so a term that follows the groups absorbs them.
"""

from collections.abc import Mapping
from functools import cached_property
from typing import Self

import numpy as np
import torch
from torch import Tensor
lazy import pandas as pd

from linkprob.data.network import Network
from linkprob.ops.module import StateModule
from linkprob.ops.standardizer import Standardizer
from linkprob.serialization.json_tensor import decode_json, encode_json

PRIOR_COEFFICIENT_VARIANCE = 9.0
MAX_LEVEL_COUNT = 32  # of one factor; rarer levels share the intercept
MIN_LEVEL_SIZE = 2


def _encode_levels(name: str, column: pd.Series) -> dict[str, np.ndarray]:
    """Return an indicator [node_count] for each of the most frequent levels of `column`."""
    codes, levels = column.factorize(sort=True)
    level_sizes = np.bincount(codes[codes >= 0], minlength=len(levels))
    frequent_codes = np.sort(np.argsort(-level_sizes, kind="stable")[:MAX_LEVEL_COUNT])
    return {f"{name}={levels[code]}": codes == code for code in frequent_codes if level_sizes[code] >= MIN_LEVEL_SIZE}


class MembershipDesign(StateModule):
    """The node features of the membership prior, which all fits share. Without covariates there are no rows.

    Attributes:
        standardizer: Maps original units to `features`. It leaves the intercept and the indicators unchanged.
    """

    features: Tensor  # [term_count, node_count]
    encoded_terms: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.declare("features", "encoded_terms")
        self.standardizer = Standardizer()

    def fit(self, network: Network, is_factor: Mapping[str, bool], device: torch.device) -> Self:
        """Encode the node covariates that are the keys of `is_factor`, as level indicators or as quantities."""
        if network.covariates is None or not is_factor:
            return self.to(device)
        columns = {"intercept": np.ones(len(network.vocabulary))}
        for name, column in network.covariates.rename(columns=str)[list(is_factor)].items():
            if is_factor[name]:
                columns |= _encode_levels(name, column)
            else:
                quantities = column.astype(float)
                columns[name] = quantities.fillna(quantities.mean()).fillna(0).to_numpy()
        values = torch.tensor(np.column_stack(list(columns.values())), dtype=torch.float64, device=device)
        is_indicator = ((values == 0) | (values == 1)).all(0)
        self.standardizer.fit(values, min_std=0.0, constant_scale=0.0)
        self.standardizer.mean.masked_fill_(is_indicator, 0)
        self.standardizer.inverse_std.masked_fill_(is_indicator, 1)
        self.features = self.standardizer(values).T.float().contiguous()
        self.encoded_terms = encode_json(list(columns), device)
        return self

    @property
    def term_count(self) -> int:
        return len(self.features)

    @property
    def terms(self) -> list[str]:
        """The name of each row of `features`: "intercept", a numeric column's name, or "COLUMN=LEVEL"."""
        return decode_json(self.encoded_terms) if self.term_count else []

    @cached_property
    def rank(self) -> int:
        """The number of independent features. A factor's levels add up to the intercept."""
        return int(torch.linalg.matrix_rank(self.features.double())) if self.term_count else 1

    def select_nodes(self, nodes: Tensor) -> MembershipDesign:
        """Return a design with only the features of `nodes`."""
        design = MembershipDesign()
        design.features = self.features[:, nodes]
        return design

    @cached_property
    def inverse_curvature(self) -> Tensor:
        """[term_count, term_count], the inverse of Böhning's (1992) bound on the Hessian of a multinomial logit."""
        features = self.features.double()
        prior_precision = torch.diag(features.new_full((self.term_count,), 1 / PRIOR_COEFFICIENT_VARIANCE))
        return torch.linalg.inv(features @ features.T / 2 + prior_precision).to(self.features.dtype)


class MembershipPrior(StateModule):
    """P(node a is in group g) = softmax over g of coefficients[g] · features[:, a], at the coefficients' mode.

    Methods take `is_active`, Tensor[fit_count, group_count, 1], which marks the groups that each fit has.
    """

    coefficients: Tensor  # [fit_count, group_count, term_count]

    def __init__(self, design: MembershipDesign | None = None) -> None:
        super().__init__()
        self.declare("coefficients")
        self.design = MembershipDesign() if design is None else design

    @property
    def has_covariates(self) -> bool:
        return self.design.term_count > 0

    def reset_parameters(self, is_active: Tensor) -> None:
        self.coefficients = is_active.new_zeros(*is_active.shape[:2], self.design.term_count, dtype=torch.float32)

    def compute_log_weights(self, is_active: Tensor) -> Tensor:
        """Return Tensor[fit_count, group_count, node_count] with each node's prior log-probability of each group."""
        return (self.coefficients @ self.design.features).masked_fill(~is_active, -torch.inf).log_softmax(1)

    def update(self, memberships: Tensor, is_active: Tensor, iteration_count: int) -> None:
        """Raise the coefficients' posterior in place, given `memberships`. The bound makes every step an ascent."""
        for _ in range(iteration_count):
            residuals = memberships - self.compute_log_weights(is_active).exp()
            gradients = residuals @ self.design.features.T - self.coefficients / PRIOR_COEFFICIENT_VARIANCE
            self.coefficients += gradients @ self.design.inverse_curvature

    def compute_kl(self, is_active: Tensor) -> Tensor:
        """Return Tensor[fit_count] with the coefficients' cost in the ELBO, by a diagonal Laplace approximation."""
        weights = self.compute_log_weights(is_active).exp()
        information = (weights * (1 - weights)) @ self.design.features.square().T
        squared_standard_scores = self.coefficients.square() / PRIOR_COEFFICIENT_VARIANCE
        return (squared_standard_scores + (PRIOR_COEFFICIENT_VARIANCE * information).log1p()).sum((1, 2)) / 2
