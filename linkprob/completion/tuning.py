"""Choosing a setting by how well it ranks the hidden members of held-out training links."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
import torch

from linkprob.completion.base import Completer
from linkprob.completion.hidden_members import rank_hidden_members
from linkprob.data.linkset import LinkSet
from linkprob.data.splits import LinkSplit, split_links_chronologically, split_links_randomly
from linkprob.training.progress import ProgressCallback, ProgressEvent

MIN_LINK_COUNT = 30  # with fewer links of two or more members, the middle value is used
MAX_WARM_START_GROWTH = 2  # of the memberships; beyond it, a warm start chooses again


class Trial[Value](NamedTuple):
    """`fit` returns a model with one value of the setting, which is then tested on the queries of `split`."""

    fit: Callable[[Value], Completer]
    split: LinkSplit


# Takes the validation split, and does the work that all values share.
type TrialFactory[Value] = Callable[[LinkSplit], Trial[Value]]


def create_refit_factory[Value](model: Completer, setting: str, **fixed_settings: object) -> TrialFactory[Value]:
    """Return a factory whose trial fits a copy of `model` from scratch for each value of `setting`."""
    return lambda split: Trial(lambda value: model.clone(**fixed_settings, **{setting: value}).fit(split.train), split)


def search_grid[Value](compute_quality: Callable[[Value], float], values: Sequence[Value]) -> Value:
    """Return the local maximum that hill climbing reaches from the middle of the ordered `values`."""
    get_quality = cache(lambda index: compute_quality(values[index]))
    best_index = len(values) // 2
    for step in (1, -1):
        while 0 <= best_index + step < len(values) and get_quality(best_index + step) > get_quality(best_index):
            best_index += step
    return values[best_index]


def tune_hyperparameter[Value](
    model: Completer,
    links: LinkSet,
    setting: str,
    values: Sequence[Value],
    progress: ProgressCallback,
    *,
    create_trial: TrialFactory[Value] | None = None,
    chronological: bool = False,
    max_queries: int = 2000,
) -> Value:
    """Return the value with the best MRR on held-out links. The model's checkpoint saves the choice.

    A warm start keeps the earlier fit's value, which its `details` hold under the name `setting`.

    Args:
        values: The grid, in order.
        create_trial: By default, a copy of `model` is fitted from scratch for each value.
        chronological: Whether to hold out the latest links instead of random ones.
        max_queries: The limit on held-out links.
    """
    previous_fit = model.previous_fit
    if previous_fit is not None and len(links.members) <= MAX_WARM_START_GROWTH * int(previous_fit.counts.sum()):
        return previous_fit.details()[setting]
    if np.count_nonzero(links.sizes > 1) < MIN_LINK_COUNT:
        return values[len(values) // 2]

    @torch.no_grad()
    def search() -> Value:
        progress(ProgressEvent(f"choosing {setting}"))
        split_links = split_links_chronologically if chronological else split_links_randomly
        (split,) = split_links(links, max_queries=max_queries, seed=model.seed)
        trial = (create_trial or create_refit_factory(model, setting))(split)

        def compute_quality(value: Value) -> float:
            progress(ProgressEvent(f"trying {setting}={value}"))
            ranks, _ = rank_hidden_members(trial.fit(value), trial.split)
            return float(ranks.compute_reciprocal_ranks().sum())

        return search_grid(compute_quality, values)

    return model.checkpoint.get_or_compute(f"{setting} {values}", search)
