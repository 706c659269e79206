"""The data that all entities' regressions share."""

from functools import cached_property

import numpy as np
import torch
from torch import Tensor
lazy from scipy import sparse

from linkprob.completion.cooccurrence import compute_cooccurrence
from linkprob.completion.link_index import deduplicate_links
from linkprob.data.linkset import LinkSet
from linkprob.ops.csr import CSRMatrix
from linkprob.ops.segments import scatter_sum

DENSE_SPEEDUP = 45  # of an entry in the dense layout over one in the sparse layout
DENSE_VECTOR_PASS_COUNT = 8  # over the weights and logits, for each matrix product


def _store_all_pairs(pair_counts: sparse.csr_array) -> sparse.csr_array:
    """Return the same matrix with every off-diagonal cell stored, zeros included."""
    shifted_counts = pair_counts.toarray() + 1
    np.fill_diagonal(shifted_counts, 0)
    matrix = sparse.csr_array(shifted_counts)
    matrix.data -= 1
    return matrix


class TrainingData:
    """The distinct links as a 0/1 design matrix, with a last column of ones for the intercept.

    Attributes:
        members: The design matrix [distinct_link_count, entity_count + 1].
        links: Its transpose, with each link's repeat count as the value.
        repeat_counts: Tensor[distinct_link_count].
        counts: Tensor[entity_count], the links that contain each entity.
        pairs: Symmetric. Has an entry for each free weight, whose value is the pair's co-occurrence count.
    """

    def __init__(self, links: LinkSet, device: torch.device, *, use_all_pairs: bool) -> None:
        pair_counts = compute_cooccurrence(links)
        self.pairs = CSRMatrix.from_scipy(_store_all_pairs(pair_counts) if use_all_pairs else pair_counts, device)
        distinct_links, rows = deduplicate_links(links)
        intercept_column = np.ones((len(distinct_links), 1), np.float32)
        design_matrix = sparse.hstack([distinct_links.to_scipy(), intercept_column], format="csr")
        self.members = CSRMatrix.from_scipy(design_matrix, device)
        self.repeat_counts = torch.as_tensor(np.bincount(rows), device=device).float()
        self.links = CSRMatrix.from_scipy(design_matrix.T.tocsr(), device)
        self.links.values = self.repeat_counts[self.links.columns]
        self.counts = torch.as_tensor(links.count_entities(), device=device).float()
        self.link_count = len(links)
        self.distinct_link_count = len(distinct_links)
        self.entity_count = len(links.vocabulary)

    def compute_initial_intercepts(self, targets: Tensor) -> Tensor:
        return ((self.counts[targets] + 0.5) / (self.link_count + 1)).logit()

    @cached_property
    def sparse_costs(self) -> Tensor:
        """Tensor[entity_count]: the entries of each entity's regression in the sparse layout."""
        feature_link_counts = self.links.offsets.diff()[self.pairs.columns]
        return scatter_sum(self.pairs.get_entry_rows(), feature_link_counts, self.entity_count) + 1

    @property
    def dense_cost(self) -> int:
        """The cost of any one regression in the dense layout, in the unit of `sparse_costs`."""
        vector_cost = DENSE_VECTOR_PASS_COUNT * (self.distinct_link_count + self.entity_count)
        return (len(self.members.columns) + vector_cost) // DENSE_SPEEDUP + 1

    @property
    def total_cost(self) -> int:
        """The cost of one pass over all regressions, each in its cheaper layout."""
        return int(self.sparse_costs.clamp(max=self.dense_cost).sum())
