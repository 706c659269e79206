"""What a neural model needs to continue from an earlier fit, whose vocabulary differs."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import nn
lazy import pandas as pd

from linkprob.data.vocabulary import Vocabulary

MAX_SPECIAL_ROW_COUNT = 4  # rows of an embedding beyond its vocabulary, such as padding


class IndexMap(NamedTuple):
    """How the indices of a vocabulary changed.

    Attributes:
        previous_indices: [size], each name's earlier index, or -1 for a new name.
    """

    previous_size: int
    previous_indices: np.ndarray

    @classmethod
    def from_vocabularies(cls, previous: Vocabulary, current: Vocabulary) -> IndexMap:
        return cls(len(previous), previous.lookup(current.names))

    def add_special_rows(self, count: int, *, at_start: bool) -> IndexMap:
        rows = np.arange(count)
        if at_start:
            shifted_indices = np.where(self.previous_indices < 0, -1, self.previous_indices + count)
            return IndexMap(self.previous_size + count, np.concatenate([rows, shifted_indices]))
        return IndexMap(self.previous_size + count, np.concatenate([self.previous_indices, rows + self.previous_size]))


def _find_previous_indices(previous_size: int, size: int, index_maps: Sequence[IndexMap]) -> np.ndarray | None:
    """Return the earlier index of each index of one dimension, or None if the sizes cannot be related."""
    for index_map in index_maps:
        if (previous_size, size) == (index_map.previous_size, len(index_map.previous_indices)):
            return index_map.previous_indices
    return np.arange(size) if size == previous_size else None


@torch.no_grad()
def copy_parameters(previous: nn.Module, module: nn.Module, index_maps: Sequence[IndexMap]) -> None:
    """Copy each trainable parameter of `previous` into that of the same name in `module`.

    A dimension that has a vocabulary's size in both is mapped by name, and a new name keeps its initial values. So does
    a parameter whose shape changed in another way.
    """
    previous_parameters = dict(previous.named_parameters())
    for name, parameter in module.named_parameters():
        source = previous_parameters.get(name)
        if source is None or not parameter.requires_grad or source.dim() != parameter.dim():
            continue
        owner = module.get_submodule(name.rpartition(".")[0])
        row_maps = list(index_maps)
        if isinstance(owner, nn.Embedding | nn.EmbeddingBag):
            for count in range(1, MAX_SPECIAL_ROW_COUNT + 1):
                row_maps += [
                    index_map.add_special_rows(count, at_start=owner.padding_idx == 0) for index_map in index_maps
                ]
        dimensions = [
            _find_previous_indices(previous_size, size, row_maps if dim == 0 else index_maps)
            for dim, (previous_size, size) in enumerate(zip(source.shape, parameter.shape, strict=True))
        ]
        if any(indices is None for indices in dimensions):
            continue
        values = source.detach()
        is_new = torch.zeros((), dtype=torch.bool, device=parameter.device)
        for dim, indices in enumerate(torch.as_tensor(array, device=parameter.device) for array in dimensions):
            values = values.index_select(dim, indices.clamp(min=0))
            is_new = is_new[..., None] | (indices < 0)
        parameter.copy_(torch.where(is_new, parameter, values))


def shuffle_examples(vocabulary: Vocabulary, members: np.ndarray, sizes: np.ndarray, seed: int) -> np.ndarray:
    """Return a random order of links or edges that depends on their names alone, and so survives added data.

    The first examples are held out for validation. A warm start then validates on none that it has trained on.

    Args:
        members: The concatenated indices of each example's members.
        sizes: [example_count].
    """
    name_hashes = pd.util.hash_array(np.array(list(map(str, vocabulary.names)), dtype=object))
    prefix_sums = np.concatenate([np.zeros(1, np.uint64), name_hashes[members].cumsum()])
    keys = prefix_sums[sizes.cumsum()] - prefix_sums[sizes.cumsum() - sizes]
    repeat_indices = pd.Series(keys).groupby(keys).cumcount().to_numpy(np.uint64)
    return pd.util.hash_array(pd.util.hash_array(keys + np.uint64(seed)) + repeat_indices).argsort()
