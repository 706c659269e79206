"""The protocol "test_file" for networks: test pairs that the user supplies."""

import numpy as np
import torch
from torch import Tensor
lazy import pandas as pd

from linkprob.data.network import Network, flatten_pairs
from linkprob.data.splits import PairSplit, find_edge_rows
from linkprob.errors import LinkprobError
lazy from linkprob.data.readers.tables.values import NEGATIVE_LABELS, POSITIVE_LABELS


def parse_labels(column: pd.Series) -> np.ndarray:
    texts = column.map(str).astype(str).str.strip().str.lower()
    is_link = texts.isin(POSITIVE_LABELS).to_numpy()
    is_invalid = ~is_link & ~texts.isin(NEGATIVE_LABELS).to_numpy()
    if is_invalid.any():
        value = column.tolist()[is_invalid.argmax()]
        raise LinkprobError(f"A test label must be 1 or 0, 1 or -1, pos or neg, or true or false; got {value!r}.")
    return is_link


def _may_hold_labels(column: pd.Series) -> bool:
    """Only times and positive weights, which `Network.to_pandas` writes, are known not to mark non-links."""
    if column.name == "weight" and column.dtype.kind in "iuf":
        return not (column > 0).all()
    return column.name not in ("source", "target", "time")


def _get_labels(test: pd.DataFrame) -> np.ndarray:
    """Return whether each row is a link. A column that may hold labels is either used or refused."""
    if "label" in test.columns:
        return parse_labels(test["label"])
    for name, column in test.items():
        if _may_hold_labels(column):
            raise LinkprobError(f"The column {name!r} of test may mark non-links. Rename it to 'label', or drop it.")
    return np.ones(len(test), dtype=bool)


def _encode_test_pairs(
    network: Network, test: pd.DataFrame, labels: np.ndarray, notes: list[str]
) -> tuple[Tensor, Tensor]:
    """Return the distinct ids of the test links and non-links, and add to `notes` what is left out."""
    names = flatten_pairs(test)
    node_indices = network.vocabulary.lookup(names)
    pairs = torch.from_numpy(node_indices.reshape(-1, 2).T.copy())
    is_known = (pairs >= 0).all(0)
    if not is_known.all():
        new_names = list(dict.fromkeys(names[index] for index in np.flatnonzero(node_indices < 0)))
        notes.append(
            f"left out {int((~is_known).sum()):,} test pairs with a node that the training data lacks "
            f"({len(new_names):,} such nodes, the first {new_names[0]!r})"
        )
    is_valid = is_known & network.space.is_valid(pairs.clamp(min=0))
    if invalid_count := int((is_known & ~is_valid).sum()):
        kind = "lie within one side" if network.bipartite else "are self-loops"
        notes.append(f"left out {invalid_count:,} test pairs that {kind}")

    is_link = torch.tensor(labels, device="cpu")
    link_ids = network.space.encode(pairs[:, is_valid & is_link]).unique()
    non_link_ids = network.space.encode(pairs[:, is_valid & ~is_link]).unique()
    conflicting_ids = link_ids[torch.isin(link_ids, non_link_ids)]
    if len(conflicting_ids):
        (pair,) = network.decode_pairs(network.space.decode(conflicting_ids[:1]))
        raise LinkprobError(f"The test pair {pair!r} is labeled both as a link and as a non-link.")
    if duplicate_count := int(is_valid.sum()) - len(link_ids) - len(non_link_ids):
        notes.append(f"merged {duplicate_count:,} repeated test pairs")
    return link_ids, non_link_ids


def _join_pairs(network: Network, link_ids: Tensor, non_link_ids: Tensor, notes: list[str]) -> tuple[Tensor, Tensor]:
    """Return the test pairs and their labels."""
    if not len(link_ids) or not len(non_link_ids):
        kind = "non-link" if len(link_ids) else "link"
        reasons = f": {'; '.join(notes)}" if notes else ""
        raise LinkprobError(f"The test pairs hold no {kind} to test{reasons}.")
    pair_ids = torch.cat([link_ids, non_link_ids])
    return network.space.decode(pair_ids), torch.arange(len(pair_ids), device="cpu") < len(link_ids)


def _split_labeled_pairs(network: Network, link_ids: Tensor, non_link_ids: Tensor, notes: list[str]) -> PairSplit:
    pairs, labels = _join_pairs(network, link_ids, non_link_ids, notes)
    edge_rows = find_edge_rows(network, torch.cat([link_ids, non_link_ids]))
    if len(edge_rows):
        notes.append(f"{len(edge_rows):,} labeled test pairs are edges of the data, and are hidden from the tested fit")
    if contradicted_count := len(find_edge_rows(network, non_link_ids)):
        notes.append(f"{contradicted_count:,} of those edges are labeled as non-links")
    return PairSplit(
        network.drop_edges(edge_rows, pairs), pairs, labels, natural=True, notes=notes, shares_non_links=True
    )


def _split_new_links(network: Network, link_ids: Tensor, seed: int, notes: list[str]) -> PairSplit:
    is_repeat = torch.isin(link_ids, network.edge_ids)
    if repeat_count := int(is_repeat.sum()):
        notes.append(f"left out {repeat_count:,} test links that repeat training edges")
    link_ids = link_ids[~is_repeat]
    excluded_ids = torch.cat([network.get_excluded_ids(), link_ids]).unique()
    non_links = network.space.sample_pairs_excluding(excluded_ids, len(link_ids), np.random.default_rng(seed))
    pairs, labels = _join_pairs(network, link_ids, network.space.encode(non_links), notes)
    return PairSplit(network, pairs, labels, natural=False, notes=notes)


def split_supplied_pairs(network: Network, test: pd.DataFrame | None = None, seed: int = 0) -> list[PairSplit]:
    """Test on the pairs of `test`. The split's notes count every pair that is left out or hidden.

    Args:
        network: The training data.
        test: The columns source, target and optionally label. If some labels mark non-links, all the pairs are
            unknown in training. Otherwise training keeps every edge, and the pairs that are not among those edges are
            tested against as many random non-links.
        seed: Seeds the choice of those non-links.
    """
    if not isinstance(test, pd.DataFrame):
        raise LinkprobError(f"test must be a DataFrame of source, target and any label; got {type(test).__name__}.")
    if test.columns.has_duplicates or not {"source", "target"} <= set(test.columns):
        raise LinkprobError(f"test must have distinct columns that include source and target; got {list(test)}.")
    labels = _get_labels(test)
    notes: list[str] = []
    link_ids, non_link_ids = _encode_test_pairs(network, test, labels, notes)
    if labels.all():
        return [_split_new_links(network, link_ids, seed, notes)]
    return [_split_labeled_pairs(network, link_ids, non_link_ids, notes)]
