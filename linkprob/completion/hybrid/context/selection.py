"""Which context columns say something about the members of a link. The others are left out, so they cost nothing."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
lazy from scipy import sparse

from linkprob.completion.hybrid.embedding import compute_z_score, normalize_rows
from linkprob.data.linkset import LinkSet

MIN_Z_SCORE = 3.0
MAX_TESTED_PAIR_COUNT = 20_000
MAX_LAG = 4
MAX_COLUMN_COUNT = 8
MAX_HISTORY_COUNT = 2
MAX_MEDIAN_HISTORY_SIZE = 200  # links of one category


class ContextColumn(NamedTuple):
    """`kind` is one of `ContextEncoder.kinds`, or "history" for a category with few links, such as a customer."""

    name: str
    kind: str


def find_given_values(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return (link index, float64 value) for each value that an encoded column gives."""
    matrix = values if values.ndim == 2 else values[:, None]
    link_indices, slots = np.nonzero(~np.isnan(matrix) if matrix.dtype.kind == "f" else matrix)
    return link_indices, matrix[link_indices, slots].astype(np.float64)


def _score_column(link_vectors: sparse.csr_array, values: np.ndarray, rng: np.random.Generator) -> float:
    """Return the z-score by which links with the same category or adjacent numbers are more alike than at random."""
    link_indices, given_values = find_given_values(values)
    order = np.lexsort((rng.random(len(link_indices)), given_values))
    starts = np.tile(np.arange(len(order)), MAX_LAG)
    stops = starts + np.repeat(np.arange(1, MAX_LAG + 1), len(order))
    first, second = order[np.stack([starts, stops])[:, stops < len(order)]]
    if values.dtype.kind != "f":
        is_same = given_values[first] == given_values[second]
        first = first[is_same]
        second = second[is_same]
    sample = rng.permutation(len(first))[:MAX_TESTED_PAIR_COUNT]
    first_links = link_indices[first[sample]]
    second_links = link_indices[second[sample]]

    def compute_cosines(other_links: np.ndarray) -> np.ndarray:
        return (link_vectors[first_links] * link_vectors[other_links]).sum(1) * (first_links != other_links)

    return compute_z_score(compute_cosines(second_links) - compute_cosines(np.roll(second_links, 1)))


def _has_short_histories(categories: np.ndarray) -> bool:
    link_counts = np.bincount(categories)
    return bool(np.median(link_counts[categories[categories > 0]]) <= MAX_MEDIAN_HISTORY_SIZE)


def select_context_columns(
    links: LinkSet, context: Mapping[str, np.ndarray], kinds: Mapping[str, str], seed: int
) -> list[ContextColumn]:
    """Return the informative columns, the most informative first.

    Args:
        context: The encoded columns, with a row for each link.
        kinds: The kind of each.
    """
    if not context:
        return []
    rarities = np.log1p(len(links) / links.count_entities().clip(min=1))
    link_vectors = normalize_rows(links.to_scipy() @ sparse.diags_array(rarities))
    z_scores = {
        name: _score_column(link_vectors, values, np.random.default_rng(seed)) for name, values in context.items()
    }
    names = sorted((name for name in context if z_scores[name] >= MIN_Z_SCORE), key=lambda name: -z_scores[name])
    del names[MAX_COLUMN_COUNT:]
    history_names = [name for name in names if kinds[name] == "category" and _has_short_histories(context[name])]
    del history_names[MAX_HISTORY_COUNT:]
    return [ContextColumn(name, "history" if name in history_names else kinds[name]) for name in names]
