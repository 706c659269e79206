"""From a file's edge list to a `Network`: weights, direction, the partition and side files."""

from itertools import chain

import numpy as np
lazy import pandas as pd

from linkprob.data.network import Network
from linkprob.data.readers.edge_list import EdgeList
from linkprob.data.readers.names import merge_names
from linkprob.data.readers.settings import ReadSettings, format_remedy
from linkprob.data.readers.side_files import read_pairs
from linkprob.data.vocabulary import Vocabulary
from linkprob.errors import LinkprobError
from linkprob.validation import PathLike, validate_positive


def _build_pair_error(edges: EdgeList, row: int | np.integer, problem: str) -> LinkprobError:
    if edges.lines is not None:
        return LinkprobError(f"line {edges.lines[row]}: {problem}")
    source, target = edges.vocabulary.decode(edges.pairs[:, row])
    return LinkprobError(f"edge ({source!r}, {target!r}): {problem}")


def drop_non_links(edges: EdgeList, use_weights: bool, min_weight: float | None) -> None:
    """Drop the pairs that a label or a low weight marks as non-links, and validate the remaining weights."""
    if edges.labels is not None and not edges.labels.all():
        edges.notes.append(f"took {np.count_nonzero(~edges.labels):,} pairs with a negative label as non-links")
        edges.select(edges.labels)
    if not use_weights:
        edges.weights = None
    if edges.weights is None:
        if min_weight is not None:
            raise LinkprobError(f"min_weight needs weights. Name their column with {format_remedy(weight='COLUMN')}.")
        return
    is_missing = ~np.isfinite(edges.weights)
    if is_missing.any():
        problem = f"the weight is missing. To take every row as an edge, add {format_remedy(weight=False)}."
        raise _build_pair_error(edges, is_missing.argmax(), problem)
    if min_weight is not None:
        is_link = edges.weights >= validate_positive("min_weight", min_weight)
        edges.notes.append(f"took {np.count_nonzero(~is_link):,} pairs with a weight below {min_weight:g} as non-links")
        edges.select(is_link)
    elif (edges.weights < 0).any():
        positive_weights = edges.weights[edges.weights > 0]
        remedy = f"If every row is an edge whatever its sign, add {format_remedy(weight=False)}."
        if len(positive_weights):
            threshold = float(positive_weights.min())
            setting = format_remedy(min_weight=int(threshold) if threshold.is_integer() else threshold)
            remedy = f"To take only the positive pairs as links, add {setting}."
        raise _build_pair_error(edges, (edges.weights < 0).argmax(), f"the weight is negative. {remedy}")


def add_prefixes(edges: EdgeList, pairs: pd.DataFrame) -> pd.DataFrame:
    """Give a side file's pairs the prefixes that the main file's names got, unless they have them already."""
    columns = {
        column: [name if name in edges.vocabulary else prefix + name for name in pairs[column]]
        for column, prefix in zip(("source", "target"), edges.prefixes, strict=True)
        if prefix
    }
    return pairs.assign(**columns)


def _replace_vocabulary(edges: EdgeList, vocabulary: Vocabulary, new_indices: np.ndarray) -> None:
    edges.pairs = new_indices[edges.pairs]
    edges.unknown = new_indices[edges.unknown]
    if edges.is_second_kind is not None:
        second_kind_indices = new_indices[edges.is_second_kind]
        edges.is_second_kind = np.zeros(len(vocabulary), dtype=bool)
        edges.is_second_kind[second_kind_indices] = True
    edges.vocabulary = vocabulary


def add_side_files(edges: EdgeList, nodes: list[str] | None, unknown: PathLike | None) -> None:
    """Add the nodes without edges and the unknown pairs. Listed nodes come first, in their order."""
    if nodes is None and unknown is None:
        return
    known = edges.vocabulary
    unknown_names = []
    if unknown is not None:
        unknown_names = add_prefixes(edges, read_pairs(unknown)).to_numpy(dtype=object).ravel().tolist()
    vocabulary = Vocabulary.from_names(chain(nodes or (), known.names, unknown_names))
    _replace_vocabulary(edges, vocabulary, vocabulary.encode(known.names))
    unknown_pairs = vocabulary.encode(unknown_names).reshape(-1, 2).T
    edges.unknown = np.hstack([unknown_pairs, edges.unknown])
    if edges.is_second_kind is not None:  # a new node is of the other kind than its partner
        is_new = known.lookup(vocabulary.names) < 0
        sources, targets = unknown_pairs
        is_target_second = is_new[targets] & ~edges.is_second_kind[sources]
        edges.is_second_kind[targets[is_target_second]] = True
        has_only_new_source = is_new[sources] & ~is_new[targets]
        is_source_second = has_only_new_source & ~edges.is_second_kind[targets]
        edges.is_second_kind[sources[is_source_second]] = True


def merge_spellings(edges: EdgeList, ignore_case: bool | None) -> None:
    merged = merge_names(edges.vocabulary, ignore_case)
    edges.notes += merged.notes
    if merged.vocabulary is not edges.vocabulary:
        _replace_vocabulary(edges, merged.vocabulary, merged.new_indices)


def _resolve_partition(edges: EdgeList, settings: ReadSettings) -> np.ndarray | bool:
    if edges.is_second_kind is None or settings.bipartite is False:
        return bool(settings.bipartite)
    if settings.directed:
        raise LinkprobError(f"a bipartite network has no direction. Remove {format_remedy(directed=True)}.")
    pairs = np.hstack([edges.pairs, edges.unknown])
    is_within_kind = edges.is_second_kind[pairs[0]] == edges.is_second_kind[pairs[1]]
    if is_within_kind.any():
        source, target = edges.vocabulary.decode(pairs[:, is_within_kind.argmax()])
        raise LinkprobError(
            f"the network has two kinds of node, but the pair ({source!r}, {target!r}) is within one kind. "
            f"Correct it, or add {format_remedy(bipartite=False)}."
        )
    return edges.is_second_kind


def _resolve_direction(edges: EdgeList, settings: ReadSettings) -> bool:
    if settings.directed is not None:
        return settings.directed
    remedy = f"{format_remedy(directed=True)} keeps directions"
    if edges.directed is None:
        edges.notes.append(f"read as undirected; {remedy}")
        return False
    # Each test pair would leak through its reverse.
    if edges.directed and edges.pairs.size and edges.is_undirected is None and edges.is_symmetric(edges.weights):
        edges.notes.append(f"read as undirected, because every edge is listed in both directions; {remedy}")
        return False
    return edges.directed


def _add_reverse_edges(edges: EdgeList, rows: np.ndarray) -> None:
    pair_count = edges.pairs.shape[1]
    edges.select(np.concatenate([np.arange(pair_count), rows]))
    edges.pairs[:, pair_count:] = edges.pairs[::-1, pair_count:].copy()


def build_network(edges: EdgeList, settings: ReadSettings) -> Network:
    partition = _resolve_partition(edges, settings)
    is_bipartite = partition is not False
    directed = bool(settings.directed) if is_bipartite else _resolve_direction(edges, settings)
    if directed and edges.is_undirected is not None:
        _add_reverse_edges(edges, np.flatnonzero(edges.is_undirected))
    elif not directed and edges.directed is False and edges.times is None and edges.is_symmetric(edges.weights):
        edges.select(edges.pairs[0] <= edges.pairs[1])  # as in a symmetric matrix, these are not repeats
    elif not directed and edges.weights is not None and edges.is_symmetric(edges.weights):
        edges.weights = edges.weights / 2  # merging adds the two listings of each edge
    network = Network.from_indices(
        edges.vocabulary, edges.pairs, edges.unknown, directed, edges.weights, edges.times, partition
    )
    network.notes[:0] = edges.notes
    return network
