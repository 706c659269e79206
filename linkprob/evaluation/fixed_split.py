"""The protocol "fixed_split": a benchmark's own test and validation pairs, none of which is left out."""

import re
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
lazy import pandas as pd

from linkprob.data.network import Network
from linkprob.data.splits import BenchmarkRules, PairSplit
from linkprob.data.vocabulary import Vocabulary
from linkprob.errors import LinkprobError, format_setting
from linkprob.evaluation.labeled_pairs import LabeledPairs, PairData, convert_labeled_pairs
from linkprob.validation import validate_boolean, validate_integer

DEFAULT_HIT_CUTOFFS = (1, 3, 10, 20, 50, 100)


def _parse_hit_cutoffs(hits: int | Sequence[int], metric: str) -> tuple[int, ...]:
    """Return the values of K in `hits`, and that of the main metric."""
    values = hits if isinstance(hits, list | tuple | range) else [hits]
    cutoffs = {validate_integer("hits", value) for value in values}
    if match := re.fullmatch(r"hits@([1-9][0-9]*)", str(metric)):
        cutoffs.add(int(match[1]))
    elif metric not in ("mrr", "auc"):
        raise LinkprobError(
            f"{format_setting('protocol.metric')} must be mrr, auc or hits@K, such as hits@20; got {metric!r}."
        )
    return tuple(sorted(cutoffs))


def _encode_pairs(network: Network, name: str, pairs: LabeledPairs) -> tuple[Network, Tensor]:
    """Return `network` with the nodes that only `pairs` has, and Tensor[2, pair_count] with the positives first."""
    try:
        codes, distinct_values = pd.factorize(np.concatenate([pairs.positives, pairs.negatives]).ravel())
    except TypeError as error:
        raise LinkprobError(f"The {name} pairs must hold names, which are text or numbers: {error}.") from error
    if (codes < 0).any():
        raise LinkprobError(f"The {name} pairs have {np.count_nonzero(codes < 0):,} missing names.")
    names = network.vocabulary.match_types(distinct_values.tolist())
    vocabulary = Vocabulary.from_names([*network.vocabulary.names, *names])
    node_indices = vocabulary.encode(names)[codes].reshape(-1, 2)
    node_count = len(network.vocabulary)
    if (node_indices[: len(pairs.positives)] >= node_count).any(1).all():
        raise LinkprobError(
            f"Every positive {name} pair has a node that the training network lacks, such as "
            f"{vocabulary.names[node_count]!r}. Pairs must hold the nodes' names."
        )
    if len(vocabulary) > node_count:
        is_target = np.isin(np.arange(node_count, len(vocabulary)), node_indices[:, 1])
        network = network.add_nodes(vocabulary.names[node_count:], is_second_kind=is_target)
    return network, torch.from_numpy(node_indices.T.copy())


def _get_pair_ids(split: PairSplit, is_link: bool) -> np.ndarray:
    """Return the ids of the positives or of the negatives, without those that cannot be edges."""
    space = split.train.space
    return space.encode(split.pairs[:, (split.labels == is_link) & space.is_valid(split.pairs)]).numpy()


def _count_overlap(pair_ids: np.ndarray, other_ids: np.ndarray) -> int:
    return int(np.count_nonzero(np.isin(pair_ids, other_ids)))


def _describe_irregular_pairs(split: PairSplit, name: str, allow_repeats: bool) -> list[str]:
    """Return a note for each kind of irregular pair, or refuse positives that leak."""
    network = split.train
    link_ids = _get_pair_ids(split, is_link=True)
    non_link_ids = _get_pair_ids(split, is_link=False)
    repeat_count = _count_overlap(link_ids, network.edge_ids.numpy())
    if repeat_count and not allow_repeats:
        raise LinkprobError(
            f"{repeat_count:,} of the {int(split.labels.sum()):,} positive {name} pairs are training edges, which "
            "leaks them. Train on the training edges alone, or if links recur in this benchmark, add "
            f"{format_setting('protocol.allow_repeats', True)}."
        )
    invalid_kind = "lie within one side" if network.bipartite else "are self-loops"
    counts = {
        f"positive {name} pairs are training edges": repeat_count,
        f"negative {name} pairs are training edges": _count_overlap(non_link_ids, network.edge_ids.numpy()),
        f"negative {name} pairs are also positives": _count_overlap(non_link_ids, link_ids),
        f"{name} pairs {invalid_kind}": len(split.labels) - len(link_ids) - len(non_link_ids),
        f"{name} pairs have an end with no training edge": int((~split.get_warm_mask()).sum()),
    }
    return [f"{count:,} {description}, and count like the others" for description, count in counts.items() if count]


def split_fixed_pairs(
    network: Network,
    test: PairData | None = None,
    test_negatives: PairData | None = None,
    validation: PairData | None = None,
    validation_negatives: PairData | None = None,
    metric: str = "mrr",
    hits: int | Sequence[int] = DEFAULT_HIT_CUTOFFS,
    allow_repeats: bool = False,
    seed: int = 0,
) -> list[PairSplit]:
    """Train on `network`, and rank every given positive pair against its negatives by OGB's rules.

    Args:
        network: The training edges. A node that only the other pairs name is added without edges.
        test: Names [positive_count, 2], or a table of source and target. Without `test_negatives`, the table also has
            the column label, and optionally query, whose values each group one positive with its own negatives.
        test_negatives: Shared negatives in the form of `test`. Or each positive's own: pairs
            [positive_count, negative_count, 2], or targets [positive_count, negative_count] for its source.
        validation, validation_negatives: Like `test` and `test_negatives`, and optional.
        metric: The main metric: "mrr", "auc", or "hits@K" for any K.
        hits: The values of K for hits@K.
        allow_repeats: Whether a positive may be a training edge. Such pairs are counted in the notes.
        seed: Every protocol takes one. This one draws nothing.
    """
    hit_cutoffs = _parse_hit_cutoffs(hits, metric)
    validate_boolean("allow_repeats", allow_repeats)
    if test is None:
        raise LinkprobError(
            f"A fixed split needs test pairs. Name their file with {format_setting('protocol.path', 'FILE')}."
        )
    parts = {"test": convert_labeled_pairs("test", test, test_negatives)}
    if validation is not None:
        parts["validation"] = convert_labeled_pairs("validation", validation, validation_negatives)
    elif validation_negatives is not None:
        raise LinkprobError("validation_negatives needs the positive pairs in validation.")

    train = network
    node_indices = {}
    for name, pairs in parts.items():
        train, node_indices[name] = _encode_pairs(train, name, pairs)
    notes = []
    if new_names := train.nodes[len(network.vocabulary) :]:
        notes.append(f"added {len(new_names):,} nodes that the training data lacks, the first {new_names[0]!r}")
    splits = {}
    for name, pairs in parts.items():
        labels = torch.arange(node_indices[name].shape[1], device="cpu") < len(pairs.positives)
        rules = BenchmarkRules(metric, hit_cutoffs, pairs.query_indices)
        splits[name] = PairSplit(train, node_indices[name], labels, natural=False, notes=[], benchmark_rules=rules)
        notes += _describe_irregular_pairs(splits[name], name, allow_repeats)
    if "validation" in splits:
        test_ids, validation_ids = (_get_pair_ids(split, is_link=True) for split in splits.values())
        if overlap_count := _count_overlap(test_ids, validation_ids):
            notes.append(f"{overlap_count:,} positive test pairs are also validation positives, on which sweeps select")
    return [splits["test"]._replace(notes=notes, validation=splits.get("validation"))]
