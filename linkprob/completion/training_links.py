"""The links that a completer was fitted on, saved so that it can recognize them and score them out of fold."""

from collections.abc import Mapping
from functools import cached_property

import numpy as np
import torch
from torch import Tensor
lazy import pandas as pd

from linkprob.core.attribute_table import AttributeTable
from linkprob.data.column_kinds import split_categories
from linkprob.data.linkset import LinkSet
from linkprob.data.table_encoding import convert_to_numbers
from linkprob.data.vocabulary import Vocabulary
from linkprob.ops.module import StateModule

TYPE_COLUMN = "type"  # reserved, so no context column has this name


def _compute_keys(links: LinkSet, use_times: bool) -> np.ndarray:
    hashes = links.compute_hashes()
    return hashes + (links.times + 0.0).view(np.uint64) if use_times and links.times is not None else hashes


class TrainingLinks(StateModule):
    """It is empty in a model that is fitted within another, and in the files of earlier releases."""

    members: Tensor  # int32 [member_count]
    sizes: Tensor  # int32 [link_count]
    times: Tensor  # float64 [link_count], or empty

    def __init__(self) -> None:
        super().__init__()
        self.declare("members", "sizes", "times")
        self.table = AttributeTable()  # the types and the context

    @property
    def link_count(self) -> int:
        return len(self.sizes)

    def store(self, links: LinkSet, device: torch.device, *, keep_context: bool) -> None:
        self.clear_cache()
        self.members = torch.as_tensor(links.members.astype(np.int32), device=device)
        self.sizes = torch.as_tensor(links.sizes.astype(np.int32), device=device)
        if links.times is not None:
            self.times = torch.as_tensor(links.times.copy(), device=device)
        table = links.context if keep_context else None
        if links.types is not None:
            table = pd.concat([table, pd.DataFrame({TYPE_COLUMN: links.types})], axis=1)
        self.table.fit(table, device)

    def restore_members(self, vocabulary: Vocabulary) -> LinkSet:
        times = self.times.cpu().numpy() if len(self.times) else None
        return LinkSet.from_indices(vocabulary, self.members.cpu().numpy(), self.sizes.long().cpu().numpy(), times)

    def restore(self, vocabulary: Vocabulary, context_kinds: Mapping[str, str]) -> LinkSet:
        """Return the links, with context columns that are again of the kinds `context_kinds`."""
        links = self.restore_members(vocabulary)
        columns: dict[str, object] = {}
        for name in self.table.columns:
            values = self.table.get_column(name)
            if name == TYPE_COLUMN:
                links.types = values.astype(str)
            elif context_kinds[name] == "number":
                columns[name] = convert_to_numbers(pd.Series(values, name=name))
            elif context_kinds[name] == "list":
                columns[name] = [split_categories(value) for value in values]
            else:
                columns[name] = pd.Categorical(values)
        if columns:
            links.context = pd.DataFrame(columns)
        return links

    @cached_property
    def _sorted_keys(self) -> dict[bool, tuple[np.ndarray, np.ndarray]]:
        """The keys with and without times, and their rows. They are computed on first use."""
        return {}

    def find_rows(self, links: LinkSet, vocabulary: Vocabulary) -> tuple[np.ndarray, np.ndarray]:
        """Match `links` to the training links with the same members, and the same time if both have times.

        Returns:
            For each link, the number of matches, and the row of one if there is any. Repeats take different rows.
        """
        use_times = links.times is not None and len(self.times) > 0
        if use_times not in self._sorted_keys:
            training_keys = _compute_keys(self.restore_members(vocabulary), use_times)
            order = training_keys.argsort(kind="stable")
            self._sorted_keys[use_times] = (training_keys[order], order)
        sorted_keys, order = self._sorted_keys[use_times]

        members = vocabulary.lookup(links.vocabulary.names)[links.members]
        has_new_member = np.bincount(links.get_link_indices()[members < 0], minlength=len(links)) > 0
        keys = _compute_keys(LinkSet.from_indices(vocabulary, members.clip(min=0), links.sizes, links.times), use_times)
        starts = np.searchsorted(sorted_keys, keys)
        match_counts = np.where(has_new_member, 0, np.searchsorted(sorted_keys, keys, "right") - starts)
        repeat_indices = pd.Series(keys).groupby(keys).cumcount().to_numpy() % match_counts.clip(min=1)
        return match_counts, order.take(starts + repeat_indices, mode="clip")
