"""Test data for a warm-started model. It retains the earlier model's links, so none of those may be tested."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor
lazy import pandas as pd

from linkprob.completion.base import Completer
from linkprob.data.linkset import LinkSet
from linkprob.data.network import Network
from linkprob.data.splits import (
    LinkSplit,
    PairSplit,
    Splits,
    build_link_split,
    hold_out_pairs,
    split_edges_chronologically,
)
from linkprob.errors import LinkprobError, format_setting
from linkprob.evaluation.supplied_links import count_training_occurrences
from linkprob.prediction.base import Predictor
from linkprob.runs.warm_start import PreviousRun
from linkprob.validation import MAX_SEED, call_with_settings, validate_integer, validate_positive

NEW_LINKS_PROTOCOL = "new_links"
DEFAULT_FRACTION = 0.5
MIN_TEST_COUNT = 5


def _sample_rows(is_new: np.ndarray, fraction: float, rng: np.random.Generator) -> np.ndarray:
    rows = rng.permutation(np.flatnonzero(is_new))
    return rows[: round(validate_positive("fraction", fraction, below=1) * len(rows))]


def _find_surplus_links(links: LinkSet, other_links: LinkSet) -> np.ndarray:
    """Mark the `links` that remain when each of `other_links` cancels the earliest one with the same members."""
    order = np.arange(len(links)) if links.times is None else np.argsort(links.times, kind="stable")
    hashes = pd.Series(links.compute_hashes()[order], order)
    repeat_indices = hashes.groupby(hashes).cumcount().sort_index().to_numpy()
    return repeat_indices >= count_training_occurrences(other_links, links)


def find_new_links(links: LinkSet, previous_links: LinkSet) -> np.ndarray:
    """Mark the `links` that are not among `previous_links`, even in an edited form."""
    removed_links = previous_links[_find_surplus_links(previous_links, links)]
    removed_entities = removed_links.sort_by_frequency().vocabulary
    is_removed_member = removed_entities.lookup(links.vocabulary.names)[links.members] >= 0
    may_be_edit = np.bincount(links.get_link_indices()[is_removed_member], minlength=len(links)) > 1
    if links.times is not None and previous_links.times is not None:
        may_be_edit &= links.times <= removed_links.times.max(initial=-np.inf)  # type: ignore[union-attr]
    return _find_surplus_links(links, previous_links) & ~may_be_edit


def _split_new_links(
    links: LinkSet,
    model: Completer,
    rng: np.random.Generator,
    fraction: float = DEFAULT_FRACTION,
    max_queries: int = 2000,
    max_given: int | None = None,
) -> list[LinkSplit]:
    previous_links = model.restore_training_links()
    if not len(previous_links):
        return []
    is_new = find_new_links(links, previous_links)
    test_rows = _sample_rows(is_new & (links.sizes > 1), fraction, rng)[: validate_integer("max_queries", max_queries)]
    train = links.select(np.setdiff1d(np.arange(len(links)), test_rows))
    test = links.select(test_rows)
    note = f"held out {len(test):,} of the {is_new.sum():,} links that the earlier model was not fitted on"
    split = build_link_split(train, test, rng, max_given, [note])
    known_names = set(train.vocabulary.decode(np.unique(train.members)))
    queries = zip(split.given, split.hidden, strict=True)
    answerable_count = sum(hidden in known_names and not known_names.isdisjoint(given) for given, hidden in queries)
    return [split] if answerable_count >= MIN_TEST_COUNT else []


def _is_previous_edge(model: Predictor, network: Network, pairs: Tensor) -> np.ndarray:
    """Return whether `model` was fitted on each of `pairs`, a Tensor[2, pair_count] of `network`'s node indices."""
    names = model.vocabulary.match_types(network.nodes)
    node_indices = model.tensor(model.vocabulary.lookup(names))
    model_pairs = node_indices[pairs.to(model.device)]
    is_known = (model_pairs >= 0).all(0)
    model_pairs = model_pairs.clamp(min=0)
    is_edge = torch.isin(model.space.encode(model_pairs), model.edge_ids)
    if not network.directed:  # the earlier network may have been directed
        is_edge |= torch.isin(model.space.encode(model_pairs.flip(0)), model.edge_ids)
    return (is_known & model.space.is_valid(model_pairs) & is_edge).cpu().numpy()


def _split_new_edges(
    network: Network, model: Predictor, rng: np.random.Generator, fraction: float = DEFAULT_FRACTION
) -> list[PairSplit]:
    """With times, the latest edges are held out, so that a model that forecasts sees no later event."""
    is_new = ~_is_previous_edge(model, network, network.space.decode(network.edge_ids))
    edge_rows = _sample_rows(is_new, fraction, rng)
    if min(len(edge_rows), network.non_link_count) < MIN_TEST_COUNT:
        return []
    times = np.zeros(len(is_new)) if network.times is None else network.times
    cutoff = float(np.sort(times[is_new])[-len(edge_rows)])
    if not is_new.all() and cutoff > times[~is_new].max():
        [split] = split_edges_chronologically(network, seed=int(rng.integers(MAX_SEED)), cutoff=cutoff)
    else:
        non_links = network.space.sample_pairs_excluding(network.get_excluded_ids(), len(edge_rows), rng)
        split = hold_out_pairs(network, edge_rows, non_links, mark_unknown=False)
    split.train.prediction_target = network.prediction_target  # the model keeps answering its earlier question
    note = f"held out {split.labels.sum():,} of the {is_new.sum():,} edges that the earlier model was not fitted on"
    return [split._replace(notes=[note])] if split.is_testable() else []


def split_new_data(data: LinkSet | Network, previous_run: PreviousRun, seed: int, options: Mapping[str, Any]) -> Splits:
    """Hold out a fraction of the links that `previous_run` lacks.

    Args:
        options: The protocol's settings: `fraction`, and for a link set `max_queries` and `max_given`.

    Returns:
        One split, or none if too few links are known to be new.
    """
    rng = np.random.default_rng(seed)
    function: Callable[..., Splits] = _split_new_edges if isinstance(data, Network) else _split_new_links
    return call_with_settings(
        partial(function, data, previous_run.model, rng), options, "The test of a warm start", group="protocol"
    )


def _count_leaked_edges(split: PairSplit, model: Predictor) -> int:
    pairs = split.pairs[:, split.labels]
    is_training_edge = torch.isin(split.train.space.encode(pairs), split.train.edge_ids).numpy()
    return int((_is_previous_edge(model, split.train, pairs) & ~is_training_edge).sum())


def _count_leaked_links(split: LinkSplit, model: Completer) -> int:
    """Count the test links that `model` has seen more often than the split's training links have them."""
    previous_links = model.restore_training_links()
    if not len(previous_links) or split.test is None:
        return len(split.hidden)
    previous_counts = count_training_occurrences(previous_links, split.test)
    return int((previous_counts > count_training_occurrences(split.train, split.test)).sum())


def validate_unseen(splits: Splits, previous_run: PreviousRun, protocol: str) -> None:
    """Refuse `splits` of the user's `protocol` if the earlier model may have been fitted on their test links."""
    count_leaks: Callable[..., int] = (
        _count_leaked_edges if isinstance(previous_run.model, Predictor) else _count_leaked_links
    )
    if leaked_count := sum(count_leaks(split, previous_run.model) for split in splits):
        raise LinkprobError(
            f"{format_setting('protocol', protocol)} tests {leaked_count:,} links that {previous_run.path} may have "
            f"been fitted on, which would inflate the metrics. {format_setting('protocol', 'auto')} tests only new "
            f"links, and {format_setting('protocol', 'none')} skips the test."
        )
