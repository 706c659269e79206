"""Training queries for the ranker: links that are held out from the sources, with members hidden."""

import math
from collections.abc import Iterator, Mapping
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from linkprob.completion.hybrid.sources import SourceData
from linkprob.completion.queries import Queries
from linkprob.data.linkset import LinkSet

MAX_FOLD_COUNT = 10
MAX_TIME_WINDOW_COUNT = 4  # each has a fold's fraction of the latest links
LAST_LINK_FOLD_COUNT = 2
TARGET_QUERIES_PER_LINK = 2
MAX_QUERIES_PER_LINK = 4
TRUNCATED_FRACTION = 0.25  # of the queries, which may lack more than the hidden member
EMPTY_FRACTION = 0.15  # of those, if side information can stand in for the members
NO_CONTEXT_FRACTION = 0.25  # of the queries
COLUMN_DROPOUT = 0.08
UNLINKED_FRACTION = 0.03  # of the entities


class Fold(NamedTuple):
    training_rows: np.ndarray
    held_out_rows: np.ndarray


class Examples(NamedTuple):
    """Each tensor is [query_count]."""

    queries: Queries
    hidden_members: Tensor
    link_rows: Tensor  # the link that each query came from
    is_complete: Tensor  # whether the hidden member is the only one missing


def _iterate_time_windows(times: np.ndarray, rows: np.ndarray, window_count: int, link_count: int) -> Iterator[Fold]:
    """Hold out up to `link_count` of the latest `rows` in all. Each window trains on earlier links only."""
    quantiles = 1 - np.arange(window_count + 1) / MAX_FOLD_COUNT
    boundaries = np.unique(np.quantile(times[rows], quantiles, method="lower"))
    if len(boundaries) == 1:
        boundaries = np.unique(times)[-2:]
    for start, stop in pairwise(boundaries):
        window_rows = rows[(times[rows] > start) & (times[rows] <= stop)]
        yield Fold(np.flatnonzero(times <= start), window_rows[: link_count // (len(boundaries) - 1)])


def _iterate_last_link_folds(
    times: np.ndarray, groups: np.ndarray, rows: np.ndarray, link_count: int
) -> Iterator[Fold]:
    """Hold out up to `link_count` of `rows` in all, each the last link of a group that has earlier ones."""
    order = np.lexsort((times, groups))
    sorted_groups = groups[order]
    is_last = np.diff(sorted_groups, append=-1) != 0
    is_first = np.diff(sorted_groups, prepend=-1) != 0
    last_rows = rows[np.isin(rows, order[is_last & ~is_first & (sorted_groups > 0)])]
    # One part stays in training, as most groups' last links do when a model is queried.
    for part in np.array_split(last_rows, LAST_LINK_FOLD_COUNT + 1)[:LAST_LINK_FOLD_COUNT]:
        held_out_rows = part[: link_count // LAST_LINK_FOLD_COUNT]
        yield Fold(np.setdiff1d(np.arange(len(times)), held_out_rows), held_out_rows)


def iterate_folds(
    links: LinkSet, query_count: int, rng: np.random.Generator, groups: np.ndarray | None = None
) -> Iterator[Fold]:
    """Hold out enough links for about `query_count` queries.

    With times, half of those links are in time windows, so that the ranker learns both to repair old records and to
    complete new ones. With `groups` too, such as each link's encoded customer, a third are their groups' last links.
    """
    usable_rows = rng.permutation(np.flatnonzero(links.sizes > 1))
    link_count = query_count // TARGET_QUERIES_PER_LINK
    if links.times is not None:
        link_count //= 2 if groups is None else 3
    fold_count = min(math.ceil(link_count * MAX_FOLD_COUNT / max(len(usable_rows), 1)), MAX_FOLD_COUNT)
    for rows in np.array_split(usable_rows, MAX_FOLD_COUNT)[:fold_count]:
        held_out_rows = rows[: link_count if groups is None else link_count // fold_count]
        yield Fold(np.setdiff1d(np.arange(len(links)), held_out_rows), held_out_rows)
    if links.times is not None and len(usable_rows):
        yield from _iterate_time_windows(links.times, usable_rows, min(fold_count, MAX_TIME_WINDOW_COUNT), link_count)
        if groups is not None:
            yield from _iterate_last_link_folds(links.times, groups, usable_rows, link_count)


def _sample_context(
    context: Mapping[str, np.ndarray], rows: np.ndarray, rng: np.random.Generator, device: torch.device
) -> dict[str, Tensor]:
    """Return the context of the links at `rows`. Some queries lose all of it, and some lose single columns."""
    if not context:
        return {}
    has_context = rng.random(len(rows)) >= NO_CONTEXT_FRACTION
    columns = {}
    for name, values in context.items():
        is_dropped = ~has_context | (rng.random(len(rows)) < COLUMN_DROPOUT * (len(context) > 1))
        query_values = values[rows]
        query_values[is_dropped] = np.nan if values.dtype.kind == "f" else 0
        columns[name] = torch.as_tensor(query_values, device=device)
    return columns


def remove_random_entities(links: LinkSet, rng: np.random.Generator) -> LinkSet:
    """Take a few entities out of all links, so that queries contain members that have attributes only."""
    is_kept = (rng.random(len(links.vocabulary)) >= UNLINKED_FRACTION)[links.members]
    sizes = np.bincount(links.get_link_indices()[is_kept], minlength=len(links))
    return LinkSet.from_indices(links.vocabulary, links.members[is_kept], sizes, links.times, links.types)


def sample_examples(
    data: SourceData,
    rows: np.ndarray,
    is_linked_entity: np.ndarray,
    queries_per_link: int,
    rng: np.random.Generator,
    device: torch.device,
) -> Examples:
    """Make queries from each link at `rows`, hiding its members in turn.

    Args:
        is_linked_entity: Marks the entities that the fold trains on. The others are never hidden. They are given only
            if attributes can describe them.
    """
    held_out_links = data.links.select(rows)
    is_linked = is_linked_entity[held_out_links.members]
    member_links = held_out_links.get_link_indices()[is_linked]
    shuffled_members = held_out_links.members[is_linked][np.argsort(member_links + rng.random(len(member_links)))]
    link_sizes = np.bincount(member_links, minlength=len(held_out_links))
    link_offsets = link_sizes.cumsum() - link_sizes

    # Every link gives equally many queries, as in evaluation, so a short link repeats its members.
    given_link_sizes = held_out_links.sizes if data.use_attributes else link_sizes
    usable_links = np.flatnonzero((given_link_sizes > 1) & (link_sizes > 0))
    link_indices = np.repeat(usable_links, queries_per_link)
    hidden_positions = np.tile(np.arange(queries_per_link), len(usable_links))
    sizes = link_sizes[link_indices]
    offsets = link_offsets[link_indices]

    # Truncated sizes are log-uniform, since users most often give one or two members.
    is_truncated = rng.random(len(sizes)) < TRUNCATED_FRACTION
    query_sizes = np.where(is_truncated, (sizes ** rng.random(len(sizes))).astype(np.int64), sizes).clip(max=sizes - 1)
    if data.use_empty_queries:
        query_sizes[is_truncated & (rng.random(len(sizes)) < EMPTY_FRACTION)] = 0

    # The given members follow the hidden one cyclically.
    query_index = np.repeat(np.arange(len(sizes)), query_sizes)
    steps = np.arange(len(query_index)) - (query_sizes.cumsum() - query_sizes)[query_index] + 1
    given_positions = (hidden_positions[query_index] + steps) % sizes[query_index]
    given_members = shuffled_members[offsets[query_index] + given_positions]
    if data.use_attributes:
        query_links = held_out_links.select(link_indices)
        is_unlinked = ~is_linked_entity[query_links.members]
        query_index = np.concatenate([query_index, query_links.get_link_indices()[is_unlinked]])
        given_members = np.concatenate([given_members, query_links.members[is_unlinked]])
        given_members = given_members[np.argsort(query_index, kind="stable")]
    return Examples(
        queries=Queries.from_sizes(
            torch.as_tensor(given_members, device=device),
            torch.as_tensor(np.bincount(query_index, minlength=len(sizes)), device=device),
            _sample_context(data.context, rows[link_indices], rng, device),
        ),
        hidden_members=torch.as_tensor(shuffled_members[offsets + hidden_positions % sizes], device=device),
        link_rows=torch.as_tensor(rows[link_indices], device=device),
        is_complete=torch.as_tensor(query_sizes == sizes - 1, device=device),
    )
