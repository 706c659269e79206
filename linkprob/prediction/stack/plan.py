"""Which question a fit of `stack` answers, and the folds that teach it."""

import math
from typing import Literal, NamedTuple

import numpy as np
import torch

from linkprob.data.network import Network
from linkprob.errors import LinkprobError, format_setting
from linkprob.prediction.base import Predictor
from linkprob.prediction.lpcm.observations import count_pairs_per_step
from linkprob.prediction.stack.folds import HIDDEN_FRACTION, Fold, build_folds, has_many_unknown_pairs, needs_cold_start
from linkprob.prediction.stack.windows import build_window_folds
from linkprob.validation import Auto

MAX_FOLD_COUNT = 30
MAX_PAIRS_PER_LPCM_STEP = 300_000  # over all folds
MIN_POSITIVE_COUNT = 15_000  # over all folds, as far as MAX_EXTRA_FOLD_COUNT folds give them
MAX_EXTRA_FOLD_COUNT = 5
MAX_WARM_GROWTH = 1.5  # of the edges since the ranker was trained, and of the nodes since the last fit

type Target = Literal["missing", "future", "missing or future"]


class TrainingPlan(NamedTuple):
    """A ranker suits any network with the same plan.

    Attributes:
        target: The links to predict.
        hiding: What a fold hides.
    """

    target: Target
    hiding: str


def _select_target(network: Network, forecast: bool | Auto, previous_target: Target | None) -> Target:
    has_windows = network.times is not None and len(np.unique(network.times)) > 1
    if forecast == "auto":
        return (network.prediction_target or previous_target or "missing or future") if has_windows else "missing"
    if forecast and not has_windows:
        raise LinkprobError(
            f"{format_setting('model.forecast', True)} needs edges that start at two distinct times or more. "
            f"Name the column of the times with {format_setting('data.time', 'COLUMN')}."
        )
    return "future" if forecast else "missing"


def select_plan(network: Network, forecast: bool | Auto, previous_target: Target | None) -> TrainingPlan:
    """Resolve `forecast`. "auto" follows the split that made `network`, or else the fit that a warm start continues."""
    target = _select_target(network, forecast, previous_target)
    if target == "future":
        return TrainingPlan(target, "windows")
    if has_many_unknown_pairs(network):
        return TrainingPlan(target, "pairs")
    return TrainingPlan(target, "edges and nodes" if needs_cold_start(network) else "edges")


def is_ranker_reusable(previous: Predictor, network: Network, plan: TrainingPlan, shared_node_count: int) -> bool:
    """Return whether the fitted stack `previous` was trained by `plan`, on a network of about the same size."""
    details = previous.details()
    if (details.get("target"), details.get("hiding")) != plan:  # earlier releases saved neither
        return False
    if previous.space.directed != network.directed or bool(previous.is_bipartite) != network.bipartite:
        return False
    smaller_count, larger_count = sorted([details["ranker_edge_count"], network.edge_count])
    return (
        larger_count < MAX_WARM_GROWTH * smaller_count and len(network.vocabulary) < MAX_WARM_GROWTH * shared_node_count
    )


def select_fold_count(network: Network) -> int:
    """Return the number of folds for `folds="auto"`."""
    affordable_count = MAX_PAIRS_PER_LPCM_STEP // count_pairs_per_step(network)
    needed_count = math.ceil(MIN_POSITIVE_COUNT / (HIDDEN_FRACTION * max(network.edge_count, 1)))
    return min(max(affordable_count, min(needed_count, MAX_EXTRA_FOLD_COUNT)), MAX_FOLD_COUNT)


def build_training_folds(
    network: Network,
    target: Target,
    fold_count: int,
    missing_share: float,
    rng: np.random.Generator,
    generator: torch.Generator,
) -> list[Fold]:
    """Return random folds, windows, or as many of each. A window brings `missing_share` of the edges at its end."""
    if target == "missing":
        return build_folds(network, fold_count, rng, generator)
    if target == "future":
        return build_window_folds(network, fold_count, missing_share, rng, generator, include_repeats=True)
    window_count = math.ceil(fold_count / 2)
    windows = build_window_folds(network, window_count, missing_share, rng, generator, include_repeats=False)
    return windows + build_folds(network, min(2 * len(windows), window_count), rng, generator)
