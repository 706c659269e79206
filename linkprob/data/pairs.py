"""Pairs of nodes: by name, and by integer id, so that they can be sampled without listing them all."""

from collections.abc import Iterable, Sequence
from itertools import chain
from typing import Any

import numpy as np
import torch
from torch import Tensor
lazy import pandas as pd

from linkprob.data.vocabulary import Name, Vocabulary
from linkprob.errors import LinkprobError

type Pairs = Iterable[Sequence[Name]] | pd.DataFrame


def flatten_pairs(pairs: Pairs) -> list[Name]:
    """Return [source, target, source, target, ...] from a list, an array or a table of pairs."""
    values: Any = pairs
    if hasattr(values, "columns"):  # isinstance would import pandas
        if {"source", "target"} <= set(values.columns):
            values = values[["source", "target"]]
        values = values.to_numpy(dtype=object)
    rows = values.tolist() if isinstance(values, np.ndarray | Tensor) else list(values)
    if not (set(map(type, rows)) <= {list, tuple} and set(map(len, rows)) <= {2}):
        for row in rows:
            if isinstance(row, str) or not hasattr(row, "__len__") or len(row) != 2:
                raise LinkprobError(f"Expected a list of (source, target) pairs; found {row!r} in it.")
    return list(chain.from_iterable(rows))


def encode_flat_pairs(vocabulary: Vocabulary, names: list[Name]) -> np.ndarray:
    """Return the node indices [2, pair_count] of the result of `flatten_pairs`."""
    return np.ascontiguousarray(vocabulary.encode(names).reshape(-1, 2).T)


class PairSpace:
    """The pairs that could be edges, with ids from 0 to `pair_count` - 1. Pairs are Tensor[2, ...] of node indices.

    Args:
        side: In a bipartite network, a boolean Tensor[node_count] that marks the second kind of node.
    """

    def __init__(self, node_count: int, directed: bool, side: Tensor | None = None) -> None:
        self.node_count = node_count
        self.directed = directed
        self.side = side
        if side is None:
            self.pair_count = node_count * (node_count - 1) // (1 if directed else 2)
        else:
            self._first_nodes = (~side).nonzero()[:, 0]
            self._second_nodes = side.nonzero()[:, 0]
            self._index_in_side = torch.where(side, side.cumsum(0), (~side).cumsum(0)) - 1
            self.pair_count = len(self._first_nodes) * len(self._second_nodes)

    @property
    def is_symmetric(self) -> bool:
        """Whether the two ends of a pair are interchangeable."""
        return not self.directed and self.side is None

    def to(self, device: torch.device) -> PairSpace:
        return PairSpace(self.node_count, self.directed, None if self.side is None else self.side.to(device))

    def is_valid(self, pairs: Tensor) -> Tensor:
        """Return False for self-loops, and for pairs within one side of a bipartite network."""
        sources, targets = pairs if self.side is None else self.side[pairs]
        return sources != targets

    def canonicalize(self, pairs: Tensor) -> Tensor:
        """Return each pair in the one order in which it is stored."""
        if self.directed:
            return pairs
        sources, targets = pairs if self.side is None else self.side[pairs]
        return torch.where(sources > targets, pairs.flip(0), pairs)

    def encode(self, pairs: Tensor) -> Tensor:
        """Return the id of each valid pair."""
        sources, targets = self.canonicalize(pairs)
        if self.side is not None:
            return self._index_in_side[sources] * len(self._second_nodes) + self._index_in_side[targets]
        if self.directed:
            return sources * (self.node_count - 1) + targets - (targets > sources).long()
        return targets * (targets - 1) // 2 + sources

    def decode(self, pair_ids: Tensor) -> Tensor:
        """Return the canonical pair of each id."""
        if self.side is not None:
            second_count = len(self._second_nodes)
            sources = self._first_nodes[pair_ids // second_count]
            targets = self._second_nodes[pair_ids % second_count]
        elif self.directed:
            sources = pair_ids // (self.node_count - 1)
            targets = pair_ids % (self.node_count - 1)
            targets += targets >= sources
        else:
            targets = ((8 * pair_ids + 1).double().sqrt_().add_(1) / 2).long()
            sources = pair_ids - (targets * (targets - 1) >> 1)
        return torch.stack([sources, targets])

    def select_pairs_excluding(self, excluded_ids: Tensor, ranks: Tensor) -> Tensor:
        """Return the pairs at `ranks` among those whose ids are not in the sorted `excluded_ids`."""
        included_before = excluded_ids - torch.arange(len(excluded_ids), device=excluded_ids.device)
        return self.decode(ranks + torch.searchsorted(included_before, ranks, right=True))

    def sample_pairs_excluding(self, excluded_ids: Tensor, count: int, rng: np.random.Generator) -> Tensor:
        """Draw `count` distinct pairs whose ids are not in the sorted `excluded_ids`, or all if there are fewer."""
        available_count = self.pair_count - len(excluded_ids)
        ranks = np.sort(rng.choice(available_count, min(count, available_count), replace=False, shuffle=False))
        return self.select_pairs_excluding(excluded_ids, torch.as_tensor(ranks, device=excluded_ids.device))
