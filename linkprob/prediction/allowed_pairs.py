"""The pairs that a query may return, as the targets of each source. They are never listed all at once."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import torch
from torch import Tensor

from linkprob.core.filters import Filter, FilterArgument, FilterResolver, QuerySets, Selection, list_items
from linkprob.data.pairs import PairSpace
from linkprob.errors import LinkprobError
from linkprob.ops.csr import CSRMatrix
from linkprob.ops.segments import compute_offsets, expand_ranges, partition_by_cost


def _build_set_matrix(rows: Tensor, columns: Tensor, row_count: int, column_count: int) -> CSRMatrix:
    keys = (rows * column_count + columns).sort().values
    offsets = compute_offsets(rows.bincount(minlength=row_count))
    return CSRMatrix.from_tensors(offsets, (keys % column_count).int(), torch.ones_like(keys, dtype=torch.float32))


def build_target_matrix(space: PairSpace, pair_ids: Tensor) -> CSRMatrix:
    """Return the matrix whose sorted row of each node lists the pairs at `pair_ids` of which it can be the source."""
    pairs = space.decode(pair_ids)
    sources, targets = pairs if space.directed else torch.cat([pairs, pairs.flip(0)], 1)
    return _build_set_matrix(sources, targets, space.node_count, space.node_count)


def _build_target_sets(sources: Tensor, query_filter: Filter, space: PairSpace) -> QuerySets:
    """Return each source's candidates that `query_filter.mask` allows, on the other side of a bipartite network."""
    if query_filter.candidates is None:
        row_count = 1
        source_rows = torch.zeros_like(sources)
        targets = query_filter.mask.nonzero()[:, 0]
        rows = torch.zeros_like(targets)
    else:
        matrix, source_rows = query_filter.candidates
        row_count = matrix.row_count
        is_allowed = query_filter.mask[matrix.columns]
        targets = matrix.columns[is_allowed].long()
        rows = matrix.get_entry_rows()[is_allowed]
    if space.side is not None:  # each row is split into its two sides
        row_count *= 2
        rows = 2 * rows + space.side[targets]
        source_rows = 2 * source_rows + ~space.side[sources]
    return QuerySets(_build_set_matrix(rows, targets, row_count, space.node_count), source_rows)


def _build_mask(sets: QuerySets, node_count: int) -> Tensor:
    distinct_rows, inverse = sets.rows.unique(return_inverse=True)
    mask = inverse.new_zeros(len(distinct_rows), node_count, dtype=torch.bool)
    mask[QuerySets(sets.matrix, distinct_rows).get_entries()] = True
    return mask[inverse]


@dataclass(frozen=True, eq=False)
class AllowedPairs:
    """Query i may pair sources[i] with any other node that is in `targets`, in all of `required` and in no `excluded`.

    Attributes:
        sources: Tensor[query_count] of node indices.
    """

    sources: Tensor
    node_count: int
    targets: QuerySets
    required: tuple[QuerySets, ...] = ()
    excluded: tuple[QuerySets, ...] = ()

    @classmethod
    def from_filter(cls, sources: Tensor, query_filter: Filter | None, space: PairSpace) -> Self:
        query_filter = query_filter or Filter(sources.new_ones(space.node_count, dtype=torch.bool))
        excluded = () if query_filter.excluded is None else (query_filter.excluded,)
        return cls(sources, space.node_count, _build_target_sets(sources, query_filter, space), excluded=excluded)

    @classmethod
    def resolve(
        cls,
        resolver: FilterResolver,
        space: PairSpace,
        nodes: Selection,
        candidates: FilterArgument,
        exclude: FilterArgument,
    ) -> Self:
        """Construct from the arguments of `Predictor.predict_neighbors`."""
        is_named = nodes is not None and not isinstance(nodes, Mapping)
        indices = resolver.encode_names(list_items(nodes)) if is_named else resolver.find_indices(nodes)
        sources = torch.as_tensor(indices, device=resolver.device)
        query_filter = resolver.resolve(candidates, exclude, len(sources))
        is_known = sources >= 0  # an ignored name still has its item in a filter for each source
        return cls.from_filter(sources[is_known], query_filter and query_filter.select(is_known), space)

    @property
    def query_count(self) -> int:
        return len(self.sources)

    @property
    def max_pair_count(self) -> int:
        """An upper bound on the number of pairs."""
        return int(self.targets.sizes.sum())

    def select(self, query_indices: Tensor | slice) -> Self:
        """Return some of the queries, which are renumbered from 0."""
        return replace(
            self,
            sources=self.sources[query_indices],
            targets=self.targets.select(query_indices),
            required=tuple(sets.select(query_indices) for sets in self.required),
            excluded=tuple(sets.select(query_indices) for sets in self.excluded),
        )

    def split(self, costs: Tensor, max_cost: int) -> Iterator[Self]:
        """Yield consecutive chunks of the queries, whose Tensor[query_count] of `costs` sum to about `max_cost`."""
        for start, stop in partition_by_cost(costs, max_cost):
            yield self.select(slice(start, stop))

    def subtract(self, matrix: CSRMatrix) -> Self:
        """Return the pairs that are not entries of the node × node `matrix`."""
        if not len(matrix.columns):
            return self
        return replace(self, excluded=(*self.excluded, QuerySets(matrix, self.sources)))

    def intersect(self, matrix: CSRMatrix) -> Self:
        """Return the pairs that are entries of the node × node `matrix`."""
        return replace(self, targets=QuerySets(matrix, self.sources), required=(*self.required, self.targets))

    def _is_retained(self, query_indices: Tensor, targets: Tensor) -> Tensor:
        is_retained = targets != self.sources[query_indices]
        for sets in self.required:
            is_retained &= sets.contains(query_indices, targets)
        for sets in self.excluded:
            is_retained &= ~sets.contains(query_indices, targets)
        return is_retained

    def contains(self, query_indices: Tensor, targets: Tensor) -> Tensor:
        """Return whether each query may return each target."""
        return self.targets.contains(query_indices, targets) & self._is_retained(query_indices, targets)

    @cached_property
    def _query_indices_by_node(self) -> Tensor:
        query_indices = torch.arange(self.query_count, device=self.sources.device)
        return self.sources.new_full((self.node_count,), -1).index_put_((self.sources,), query_indices)

    def contains_pairs(self, pairs: Tensor) -> Tensor:
        """Return whether each of a Tensor[2, pair_count] is allowed in that order. The sources must be distinct."""
        query_indices = self._query_indices_by_node[pairs[0]]
        has_query = query_indices >= 0
        return has_query.masked_scatter(has_query, self.contains(query_indices[has_query], pairs[1, has_query]))

    def get_node_masks(self) -> Tensor:
        """Return bool Tensor[2, node_count] that marks at least every possible source, and every possible target."""
        masks = self.sources.new_zeros(2, self.node_count, dtype=torch.bool)
        _, targets = QuerySets(self.targets.matrix, self.targets.rows.unique()).get_entries()
        masks[0, self.sources] = True
        masks[1, targets] = True
        return masks

    def get_entries(self, min_count: int | None = None) -> tuple[Tensor, Tensor]:
        """Return the pairs as sorted (query index, target). With `min_count`, a query may stop after that many."""
        matrix, rows = self.targets
        sizes = self.targets.sizes
        if min_count is not None and not self.required:
            sizes = sizes.clamp(max=min_count + 1 + sum(sets.sizes for sets in self.excluded))
        query_indices, entry_indices = expand_ranges(matrix.offsets[rows], sizes)
        targets = matrix.columns.index_select(0, entry_indices).long()
        is_retained = self._is_retained(query_indices, targets)
        return query_indices[is_retained], targets[is_retained]

    def build_mask(self) -> Tensor:
        """Return bool Tensor[query_count, node_count] of the pairs."""
        mask = _build_mask(self.targets, self.node_count)
        for sets in self.required:
            mask &= _build_mask(sets, self.node_count)
        for sets in self.excluded:
            mask[sets.get_entries()] = False
        return mask.scatter_(1, self.sources[:, None], False)


def resolve_missing_link_filters(
    resolver: FilterResolver, space: PairSpace, nodes: Selection, candidates: FilterArgument, exclude: FilterArgument
) -> AllowedPairs | None:
    """Return what the arguments of `Predictor.missing_links` allow, with distinct sources, or None without any."""
    if nodes is not None:
        allowed = AllowedPairs.resolve(resolver, space, nodes, candidates, exclude)
        if len(allowed.sources.unique()) < allowed.query_count:
            raise LinkprobError("nodes must be distinct; got a name twice.")
        return allowed
    if candidates is None and exclude is None:
        return None
    is_allowed = torch.ones(space.node_count, dtype=torch.bool, device=resolver.device)
    if candidate_filter := resolver.resolve(candidates, None, None):
        is_allowed = candidate_filter.mask
        if space.side is not None and is_allowed.any():
            is_allowed = is_allowed | ~torch.isin(space.side.long(), space.side[is_allowed].long())
    if exclusion_filter := resolver.resolve(None, exclude, None):
        is_allowed = is_allowed & exclusion_filter.mask
    is_source = is_allowed if space.side is None else is_allowed & ~space.side
    return AllowedPairs.from_filter(is_source.nonzero()[:, 0], Filter(is_allowed), space)
