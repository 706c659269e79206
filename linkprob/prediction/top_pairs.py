"""A running selection of the pairs with the highest scores."""

from collections.abc import Iterator

import torch
from torch import Tensor

from linkprob.data.pairs import PairSpace
from linkprob.ops.segments import search_sorted_keys
from linkprob.prediction.allowed_pairs import AllowedPairs


def iterate_all_pairs(space: PairSpace, chunk_size: int, device: torch.device) -> Iterator[Tensor]:
    """Yield every possible pair once, in chunks Tensor[2, chunk_size]."""
    for start in range(0, space.pair_count, chunk_size):
        yield space.decode(torch.arange(start, min(start + chunk_size, space.pair_count), device=device))


class TopKPairs:
    """The k best valid pairs of all updates so far. The earlier pair wins a tie.

    Args:
        excluded_ids: The sorted ids of the pairs that are never selected, such as the edges.
        allowed: The only pairs that are selected, by default all. Its sources must be distinct.

    Attributes:
        pairs: Tensor[2, at most k] of node indices, best first.
        scores: Their scores.
    """

    def __init__(self, k: int, space: PairSpace, excluded_ids: Tensor, allowed: AllowedPairs | None = None) -> None:
        self.k = k
        self.space = space
        self.excluded_ids = excluded_ids
        self.allowed = allowed
        self.pairs = excluded_ids.new_empty(2, 0)
        self.scores = excluded_ids.new_empty(0, dtype=torch.float32)

    @property
    def is_full(self) -> bool:
        return len(self.scores) == self.k

    @property
    def threshold(self) -> float:
        """The score that a pair must exceed to be selected."""
        if not self.is_full:
            return -torch.inf
        return float(self.scores[-1]) if self.k else torch.inf

    @property
    def max_pair_count(self) -> int:
        """An upper bound on the number of pairs that `iterate_pairs` yields."""
        if self.allowed is None or 2 * self.allowed.max_pair_count > self.space.pair_count:
            return self.space.pair_count  # listing a wide filter's pairs would cost more than it saves
        return self.allowed.max_pair_count

    def get_node_masks(self) -> Tensor:
        """Return bool Tensor[2, node_count] that marks at least every allowed source, and every allowed target."""
        if self.allowed is None:
            return self.pairs.new_ones(2, self.space.node_count, dtype=torch.bool)
        return self.allowed.get_node_masks()

    def is_allowed(self, pairs: Tensor) -> Tensor:
        """Return whether the filter allows each of a Tensor[2, pair_count], in either order if it has no direction."""
        if self.allowed is None:
            return self.space.is_valid(pairs)
        is_allowed = self.allowed.contains_pairs(pairs)
        return is_allowed if self.space.directed else is_allowed | self.allowed.contains_pairs(pairs.flip(0))

    def iterate_pairs(self, chunk_size: int) -> Iterator[Tensor]:
        """Yield distinct pairs that include every allowed one, in chunks of about `chunk_size`."""
        if self.allowed is None or self.max_pair_count == self.space.pair_count:
            yield from iterate_all_pairs(self.space, chunk_size, self.pairs.device)
            return
        for chunk in self.allowed.split(self.allowed.targets.sizes + 1, chunk_size):
            query_indices, targets = chunk.get_entries()
            pairs = torch.stack([chunk.sources[query_indices], targets])
            if not self.space.directed:
                is_repeat = pairs[0] > pairs[1]
                is_repeat &= self.allowed.contains_pairs(pairs.flip(0))
                pairs = pairs[:, ~is_repeat]
            yield pairs

    def get_first_pairs(self, count: int) -> Tensor:
        """Return `count` pairs that could be selected, or all if there are fewer."""
        if self.allowed is None:
            ranks = torch.arange(min(count, self.space.pair_count - len(self.excluded_ids)), device=self.pairs.device)
            return self.space.select_pairs_excluding(self.excluded_ids, ranks)
        first_pairs = self.pairs[:, :0]
        for pairs in self.iterate_pairs(max(count, self.space.node_count)):
            _, is_excluded = search_sorted_keys(self.excluded_ids, self.space.encode(pairs))
            first_pairs = torch.cat([first_pairs, pairs[:, ~is_excluded & self.is_allowed(pairs)]], 1)
            if first_pairs.shape[1] >= count:
                break
        return first_pairs[:, :count]

    def update(self, pairs: Tensor, scores: Tensor) -> None:
        """Merge a Tensor[2, pair_count] of distinct pairs, which may repeat those of earlier updates."""
        is_candidate = scores > self.threshold
        is_candidate.masked_scatter_(is_candidate.clone(), self.is_allowed(pairs[:, is_candidate]))
        pairs = pairs[:, is_candidate]
        scores = scores[is_candidate]
        pair_ids = self.space.encode(pairs)
        _, is_excluded = search_sorted_keys(self.excluded_ids, pair_ids)
        is_new = ~is_excluded & ~torch.isin(pair_ids, self.space.encode(self.pairs))
        merged_scores, order = torch.cat([self.scores, scores[is_new]]).sort(descending=True, stable=True)
        self.pairs = torch.cat([self.pairs, pairs[:, is_new]], 1)[:, order[: self.k]]
        self.scores = merged_scores[: self.k]
