"""The baseline for links that have a customer: what that customer had before."""

import numpy as np
import torch
from torch import Tensor
lazy from scipy import sparse

from linkprob.completion.queries import Queries
from linkprob.completion.sparse_terms import ScoreTerms, SparseTermCompleter
from linkprob.completion.tensor_base import SPARSE_ENTRY_COST
from linkprob.data.column_kinds import is_customer_name
from linkprob.data.linkset import LinkSet
from linkprob.errors import LinkprobError, format_setting
from linkprob.ops.csr import CSRMatrix
from linkprob.training.progress import ProgressCallback
from linkprob.validation import validate_choice


def find_customer_column(kinds: dict[str, str]) -> str | None:
    """Return the first of a `ContextEncoder`'s category columns whose name, such as "user_id", means a customer."""
    return next((name for name, kind in kinds.items() if kind == "category" and is_customer_name(name)), None)


class History(SparseTermCompleter, registry_name="history"):
    """score(a) = the number of the customer's training links that contain a, plus a's popularity as a fraction below 1.

    Popularity thus breaks ties, and answers a query without a known customer.

    Args:
        column: The context column that identifies the customer. "auto" finds it by its name, and without one the
            model ranks by popularity.

    Attributes:
        customer_counts: Has a row for each index of the column, and a column for each entity.
    """

    reads_context = True
    scores_empty_queries = True

    def __init__(self, column: str = "auto", seed: int = 0, device: str | torch.device = "auto") -> None:
        super().__init__(seed, device)
        if not isinstance(column, str):
            raise LinkprobError(f"{format_setting('model.column')} must be auto or a column's name; got {column!r}.")
        self.column = column
        self.customer_counts = CSRMatrix()

    def _get_column(self) -> str | None:
        kinds = self.context_encoder.kinds
        if self.column == "auto":
            return find_customer_column(kinds)
        category_columns = [name for name, kind in kinds.items() if kind == "category"]
        return validate_choice("model.column", self.column, ["auto", *category_columns])

    def _get_customers(self, queries: Queries) -> Tensor:
        column = self._get_column()
        return torch.zeros_like(queries.sizes) if column is None else queries.context[column]

    def _fit(self, links: LinkSet, progress: ProgressCallback) -> None:
        column = self._get_column()
        customers = self._get_customers(self.encode_links(links)).cpu().numpy()[links.get_link_indices()]
        has_customer = customers > 0
        cells = (customers[has_customer], links.members[has_customer])
        shape = (1 if column is None else self.context_encoder.sizes[column], self.entity_count)
        counts = sparse.csr_array((np.ones(len(cells[0]), np.float32), cells), shape=shape)
        self.customer_counts = CSRMatrix.from_scipy(counts, self.device)
        self.set_fit_metadata(column=column)

    def _estimate_term_costs(self, queries: Queries) -> Tensor:
        return SPARSE_ENTRY_COST * self.customer_counts.get_row_sizes(self._get_customers(queries))

    def _compute_terms(self, queries: Queries) -> ScoreTerms:
        popularities = self.counts.float() / (self.counts.max() + 1)
        query_index, entities, link_counts = self.customer_counts.gather_rows(self._get_customers(queries))
        query_constants = popularities.new_zeros(queries.query_count)
        return ScoreTerms.from_bias(popularities, query_constants, query_index, entities, link_counts)
