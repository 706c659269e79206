"""An inverted index of the distinct training links."""

from typing import ClassVar

import numpy as np
import torch
from torch import Tensor

from linkprob.completion.queries import Queries
from linkprob.data.linkset import LinkSet
from linkprob.ops.csr import CSRMatrix
from linkprob.ops.module import StateModule, rename_keys
from linkprob.ops.segments import expand_ranges, scatter_sum


def deduplicate_links(links: LinkSet) -> tuple[LinkSet, np.ndarray]:
    """Return one link for each set of members, the most repeated first, and each original link's row among them."""
    _, first_rows, inverse = np.unique(links.compute_hashes(), return_index=True, return_inverse=True)
    order = np.argsort(-np.bincount(inverse), kind="stable")
    return links.select(first_rows[order]), order.argsort()[inverse]


class LinkIndex(StateModule):
    """The incidence matrix of the distinct links, and its transpose.

    Attributes:
        members: Has a row for each distinct link.
        links: Has a row for each entity.
    """

    state_migrations: ClassVar = {2: rename_keys({"repeats": "repeat_counts"})}

    repeat_counts: Tensor  # float32 [link_count]
    sizes: Tensor  # float32 [link_count]

    def __init__(self) -> None:
        super().__init__()
        self.members = CSRMatrix()
        self.links = CSRMatrix()
        self.declare("repeat_counts", "sizes")

    @property
    def link_count(self) -> int:
        return len(self.sizes)

    def build_index(self, links: LinkSet, device: torch.device) -> np.ndarray:
        """Index `links`, and return the row of `members` for each."""
        distinct_links, rows = deduplicate_links(links)
        links_by_entity = distinct_links.to_scipy().T.tocsr()
        self.members = CSRMatrix.from_scipy(links_by_entity.T.tocsr(), device)  # transposing twice sorts each row
        self.links = CSRMatrix.from_scipy(links_by_entity, device)
        self.repeat_counts = torch.as_tensor(np.bincount(rows), device=device).float()
        self.sizes = torch.as_tensor(distinct_links.sizes, device=device).float()
        return rows

    def count_overlaps(self, queries: Queries) -> Tensor:
        """Return Tensor[query_count, link_count] with the number of members that each query and link share."""
        overlaps = self.sizes.new_zeros(queries.query_count, self.link_count)
        return self.links.add_rows(overlaps, queries.query_index, queries.members)

    def find_overlaps(self, queries: Queries) -> tuple[Tensor, Tensor, Tensor]:
        """Return the nonzero cells of `count_overlaps` as (query index, link index, count)."""
        member_indices, link_index, _ = self.links.gather_rows(queries.members)
        keys = queries.query_index.index_select(0, member_indices) * self.link_count + link_index
        keys, counts = keys.sort().values.unique_consecutive(return_counts=True)
        query_index = keys // self.link_count
        return query_index, keys - query_index * self.link_count, counts

    def find_supersets(self, queries: Queries, max_link_count: int | None = None) -> tuple[Tensor, Tensor]:
        """Return (query index, link index) for each link that contains all members of a non-empty query.

        Args:
            max_link_count: Limits each query's search to that many links of its rarest member, the most repeated.
        """
        two_rarest = queries.select_rarest(2)
        rarest = two_rarest.select_rarest(1)
        link_counts = self.links.get_row_sizes(rarest.members)
        if max_link_count is not None:
            link_counts = link_counts.clamp(max=max_link_count)
        rarest_indices, entry_indices = expand_ranges(self.links.offsets[rarest.members], link_counts)
        query_index = rarest.query_index[rarest_indices]
        link_index = self.links.columns[entry_indices].long()

        # The second rarest member rules out most links, at one lookup each.
        second_members = two_rarest.members[two_rarest.offsets[1:][query_index] - 1]
        remaining = self.members.get_values(link_index, second_members).nonzero()[:, 0]
        query_index = query_index[remaining]
        link_index = link_index[remaining]

        match_indices, member_indices = queries.get_entry_indices(query_index)
        is_member = self.members.get_values(link_index[match_indices], queries.members[member_indices])
        is_superset = scatter_sum(match_indices, is_member, len(link_index)) == queries.sizes[query_index]
        return query_index[is_superset], link_index[is_superset]
