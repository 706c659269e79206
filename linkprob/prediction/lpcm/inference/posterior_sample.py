"""The result of `LPCM.sample_posterior`."""

from dataclasses import dataclass

import torch
from torch import Tensor
lazy import pandas as pd

from linkprob.data.vocabulary import Name
from linkprob.prediction.lpcm.inference.diagnostics import compute_effective_sample_size, compute_split_r_hat

MAX_CONVERGED_R_HAT = 1.05
INTERVAL_QUANTILES = (0.025, 0.975)


def summarize_draws(draws: Tensor) -> pd.DataFrame:
    """Return a row for each quantity of a Tensor[chain_count, chain_length, count]."""
    pooled = draws.flatten(0, 1).double()
    low, high = torch.quantile(pooled, pooled.new_tensor(INTERVAL_QUANTILES), dim=0)
    columns = {"estimate": pooled.mean(0), "sd": pooled.std(0), "low": low, "high": high}
    columns |= {"r_hat": compute_split_r_hat(draws), "effective_sample_size": compute_effective_sample_size(draws)}
    return pd.DataFrame({name: values.cpu().numpy() for name, values in columns.items()})


@dataclass(frozen=True, repr=False, eq=False)
class PosteriorSample:
    """Draws from the exact posterior, chain after chain. Positions and groups are aligned with the model's own.

    Attributes:
        nodes: The names, in the order of the tensors.
        terms: The name of each column of `coefficients`, as in `LPCM.coefficient_table`.
        coefficients: Tensor[draw_count, len(terms)], in the covariates' own units.
        positions: Tensor[draw_count, node_count, dim].
        effects: For each degree effect's name, Tensor[draw_count, node_count].
        groups: Tensor[draw_count, node_count] of indices into the columns of `memberships`.
        memberships: Tensor[node_count, group_count] with the posterior probability of each group.
        centers: Tensor[draw_count, group_count, dim].
        variances: Tensor[draw_count, group_count], along each axis.
        acceptance_rate: The mean acceptance probability after the warm-up.
    """

    nodes: list[Name]
    terms: list[str]
    coefficients: Tensor
    positions: Tensor
    effects: dict[str, Tensor]
    groups: Tensor
    memberships: Tensor
    centers: Tensor
    variances: Tensor
    chain_count: int
    acceptance_rate: float
    _coefficient_table: pd.DataFrame
    _distance_table: pd.DataFrame

    def summary_table(self) -> pd.DataFrame:
        """Return each coefficient's mean, standard deviation, central 95% interval, R-hat and effective sample size."""
        return self._coefficient_table.copy()

    def distance_table(self) -> pd.DataFrame:
        """Return the same for the distance between each two nodes, or in a larger network for a sample of pairs."""
        return self._distance_table.copy()

    def _get_diagnostic(self, name: str) -> pd.Series:
        return pd.concat([self._coefficient_table[name], self._distance_table[name]])

    @property
    def max_r_hat(self) -> float:
        """The highest split R-hat of the coefficients and the distances."""
        return float(self._get_diagnostic("r_hat").max(skipna=False))

    @property
    def min_effective_sample_size(self) -> float:
        """The lowest effective sample size of the coefficients and the distances."""
        return float(self._get_diagnostic("effective_sample_size").min(skipna=False))

    @property
    def is_converged(self) -> bool:
        return self.max_r_hat < MAX_CONVERGED_R_HAT

    def __repr__(self) -> str:
        status = "converged" if self.is_converged else "not converged: raise draw_count or thinning"
        return (
            f"PosteriorSample({len(self.positions):,} draws from {self.chain_count} chains, {len(self.nodes):,} nodes, "
            f"R-hat ≤ {self.max_r_hat:.3f}, effective sample size ≥ {self.min_effective_sample_size:,.0f}, {status})"
        )
