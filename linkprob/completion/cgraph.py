"""cGraph (Kubica et al. 2003), as in section 4.5 of Goldenberg, Kubica and Komarek."""

from collections.abc import Mapping
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor

from linkprob.completion.cooccurrence import RowSumCompleter, compute_cooccurrence
from linkprob.completion.dense_row_sums import prefers_dense_sums, sum_rows_at_members
from linkprob.completion.queries import Queries
from linkprob.completion.tuning import create_refit_factory, tune_hyperparameter
from linkprob.data.linkset import LinkSet
from linkprob.errors import LinkprobError, format_setting
from linkprob.ops.csr import CSRMatrix
from linkprob.ops.device import get_chunk_size
from linkprob.ops.module import rename_keys
from linkprob.ops.segments import partition_by_cost, scatter_sum
from linkprob.training.progress import ProgressCallback
from linkprob.validation import Auto, validate_positive, validate_unless_auto

HALF_LIFE_FRACTIONS = (0.01, 0.03, 0.1, 0.3, 1)  # of the time span
TYPE_WEIGHT_GRID = (0.1, 0.3, 1.0, 3.0, 10.0)
MAX_TUNED_TYPE_COUNT = 6  # the most frequent type, which keeps the weight 1, is one of them
MAX_HALF_LIFE_COUNT = 30  # older links keep a small positive weight
RELATIVE_EPSILON = 1e-13

type TypeWeights = dict[str, float]


def compute_size_weights(links: LinkSet) -> np.ndarray:
    """Return 1 / (size − 1) for each link, so that a link gives each member a total weight of 1."""
    return 1 / np.maximum(links.sizes - 1, 1)


def compute_time_weights(times: np.ndarray, half_life: float) -> np.ndarray:
    """Return weights that are 1 at the latest time and halve with each `half_life` before it."""
    return 0.5 ** np.minimum((times.max() - times) / half_life, MAX_HALF_LIFE_COUNT)


def _lookup_type_weights(types: np.ndarray, type_weights: TypeWeights) -> np.ndarray:
    names, inverse = np.unique(types, return_inverse=True)
    return np.array([type_weights.get(name, 1.0) for name in names.tolist()])[inverse]


def _validate_type_weights(type_weights: object) -> TypeWeights | Auto | None:
    if isinstance(type_weights, Mapping):
        return {str(name): validate_positive(f"type_weights[{name}]", weight) for name, weight in type_weights.items()}
    if type_weights is None:
        return None
    if type_weights == "auto":
        return "auto"
    raise LinkprobError(
        f"{format_setting('model.type_weights')} must be auto or a weight for each type; got {type_weights!r}."
    )


def _build_missing_column_error(setting: str, column: str) -> LinkprobError:
    return LinkprobError(
        f"{format_setting(f'model.{setting}')} needs a {column} for each link. "
        f"Read the data with {format_setting(f'data.{column}', 'COLUMN')}."
    )


class CGraph(RowSumCompleter, registry_name="cgraph"):
    """score(a) = the mean over b in q of W_ba / Σ_{c ∉ q} W_bc, where W_ba = Σ U(L) T(L) / (|L| − 1).

    The sum is over the links L that contain a and b. Equation 6's denominator cancels.

    Args:
        half_life: T halves with each such span before the latest link, in the times' unit (days for dates).
            None ignores time, and "auto" chooses by validation on the latest links.
        type_weights: U for each type, or 1 if it is not listed. None ignores types, and "auto" chooses by validation.
    """

    state_migrations: ClassVar = {2: rename_keys({"totals": "row_sums"})}

    row_sums: Tensor  # float64 [entity_count], of W

    def __init__(
        self,
        half_life: float | Auto | None = None,
        type_weights: Mapping[str, float] | Auto | None = None,
        seed: int = 0,
        device: str | torch.device = "auto",
    ) -> None:
        super().__init__(seed, device)
        self.half_life: float | Auto | None = None
        if half_life is not None:
            self.half_life = validate_unless_auto(validate_positive, "half_life", half_life)
        self.type_weights = _validate_type_weights(type_weights)
        self.declare("row_sums")

    def _choose_half_life(self, links: LinkSet, progress: ProgressCallback) -> float | None:
        if self.half_life != "auto":
            if self.half_life is not None and links.times is None:
                raise _build_missing_column_error("half_life", "time")
            return self.half_life
        time_span = 0.0 if links.times is None else float(np.ptp(links.times))
        if not time_span:
            return None
        grid = [*(time_span * fraction for fraction in HALF_LIFE_FRACTIONS), None]
        return tune_hyperparameter(
            self,
            links,
            "half_life",
            grid,
            progress,
            create_trial=create_refit_factory(self, "half_life", type_weights=None),
            chronological=True,
        )

    def _choose_type_weights(
        self, links: LinkSet, half_life: float | None, progress: ProgressCallback
    ) -> TypeWeights | None:
        if self.type_weights != "auto":
            if self.type_weights is not None and links.types is None:
                raise _build_missing_column_error("type_weights", "type")
            return self.type_weights
        if links.types is None:
            return None
        names, link_counts = np.unique(links.types, return_counts=True)
        type_weights: TypeWeights | None = None
        for name in names[np.argsort(-link_counts)][1:MAX_TUNED_TYPE_COUNT].tolist():
            grid = [(type_weights or {}) | {name: weight} for weight in TYPE_WEIGHT_GRID]
            type_weights = tune_hyperparameter(
                self,
                links,
                "type_weights",
                grid,
                progress,
                create_trial=create_refit_factory(self, "type_weights", half_life=half_life),
            )
        return type_weights

    def _fit(self, links: LinkSet, progress: ProgressCallback) -> None:
        half_life = self._choose_half_life(links, progress)
        type_weights = self._choose_type_weights(links, half_life, progress)
        link_weights = compute_size_weights(links)
        if half_life and links.times is not None:
            link_weights *= compute_time_weights(links.times, half_life)
        if type_weights and links.types is not None:
            link_weights *= _lookup_type_weights(links.types, type_weights)
        self.pairs = CSRMatrix.from_scipy(compute_cooccurrence(links, link_weights), self.device)
        self.row_sums = self.pairs.reduce_rows("sum", self.pairs.values.double())
        self.set_fit_metadata(half_life=half_life, type_weights=type_weights)

    def _sum_pair_weights(self, queries: Queries) -> Tensor:
        """Return float64 Σ_{c ∈ q} W_bc for each member b, by a lookup of each pair."""
        first_entries, second_entries = queries.get_entry_pairs()
        first_members = queries.members[first_entries]
        second_members = queries.members[second_entries]
        # The rarer member has the higher index and the shorter row.
        pair_weights = self.pairs.get_values(
            first_members.maximum(second_members), first_members.minimum(second_members)
        ).double()
        member_count = len(queries.members)
        first_sums = scatter_sum(first_entries, pair_weights, member_count)
        return first_sums + scatter_sum(second_entries, pair_weights, member_count)

    def _sum_inside_weights(self, queries: Queries) -> Tensor:
        """`_sum_pair_weights` in bounded memory. Long queries take dense sums, since their pairs are too many."""
        chunk_ranges = partition_by_cost(queries.sizes.square(), get_chunk_size(self.device))
        if len(chunk_ranges) > 1 and prefers_dense_sums(self.pairs, queries):
            return sum_rows_at_members(self.pairs, queries)
        return torch.cat([self._sum_pair_weights(chunk) for chunk in queries.split(chunk_ranges)])

    def compute_member_weights(self, queries: Queries) -> Tensor:
        """Return 1 / (|q| Σ_{c ∉ q} W_bc) for each member b, or 0 if b has no neighbor outside q."""
        row_sums = self.row_sums[queries.members]
        outside_sums = row_sums - self._sum_inside_weights(queries)
        weights = 1 / (outside_sums * queries.sizes[queries.query_index])
        return torch.where(outside_sums > row_sums * RELATIVE_EPSILON, weights, 0).float()
