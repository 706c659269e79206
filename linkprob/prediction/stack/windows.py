"""Training examples for a forecast: what the network at an earlier time gained in the window that followed."""

import math

import numpy as np
import torch

from linkprob.data.network import Network
from linkprob.prediction.stack.folds import MAX_POSITIVE_COUNT, Fold, sample_examples

MAX_WINDOW_COUNT = 12
MIN_END_FRACTION = 0.5  # of the edges exist at the end of the earliest window
EDGES_PER_POSITIVE = 2  # in the examples of repeats


def _list_windows(first_times: np.ndarray, max_count: int, new_fraction: float) -> list[tuple[float, float]]:
    """Return (start, inclusive end), latest first. A window brings `new_fraction` of the edges at its end."""
    sorted_times = np.sort(first_times)
    count = min(max_count, MAX_WINDOW_COUNT)
    stride = min(new_fraction, (1 - MIN_END_FRACTION) / max(count - 1, 1))
    ends_by_start: dict[float, float] = {}
    for index in range(count):
        end_count = math.ceil((1 - index * stride) * len(sorted_times))
        start_time, end_time = sorted_times[[int((1 - new_fraction) * end_count), end_count - 1]]
        later_times = sorted_times[sorted_times > sorted_times[0]]
        if start_time == sorted_times[0] and len(later_times):  # most edges share the first time
            start_time = later_times[0]
        if start_time > sorted_times[0]:
            ends_by_start.setdefault(start_time, max(start_time, end_time))
    return list(ends_by_start.items())


def _add_repeats(fold: Fold, is_repeated: np.ndarray, rng: np.random.Generator) -> Fold:
    """Add a sample of the fold's own edges, labeled by the mask `is_repeated`."""
    device = fold.pairs.device
    rows = rng.permutation(len(is_repeated))[: EDGES_PER_POSITIVE * int(fold.labels.sum())]
    labels = torch.as_tensor(is_repeated[rows], device=device)
    log_odds = math.log((is_repeated.sum() + 0.5) / ((~is_repeated).sum() + 0.5))
    return fold._replace(
        pairs=torch.cat([fold.pairs, fold.network.edge_index[:, torch.from_numpy(rows)].to(device)], 1),
        labels=torch.cat([fold.labels, labels]),
        offsets=torch.cat([fold.offsets, torch.full_like(labels, log_odds, dtype=torch.float32)]),
    )


def measure_window(fold: Fold) -> dict[str, float]:
    """Return the smoothed fractions of the earlier edges that recur, and of the new ones whose ends had edges."""
    pairs = fold.pairs.cpu()
    labels = fold.labels.cpu()
    is_earlier = torch.isin(fold.network.space.encode(pairs), fold.network.edge_ids)
    has_edge = fold.network.degrees() > 0
    masks = {"repeat_rate": labels[is_earlier], "known_node_rate": has_edge[pairs[:, labels & ~is_earlier]].all(0)}
    return {name: (int(mask.sum()) + 0.5) / (len(mask) + 1) for name, mask in masks.items()}


def build_window_folds(
    network: Network,
    max_count: int,
    new_fraction: float,
    rng: np.random.Generator,
    generator: torch.Generator,
    *,
    include_repeats: bool,
) -> list[Fold]:
    """Return up to `max_count` folds, latest first. There is none unless the edges start at two distinct times.

    Args:
        new_fraction: The fraction of the edges at a window's end that are new in it.
        include_repeats: Whether earlier edges are examples too, positive if they have a contact in the window.
    """
    if network.times is None or network.events is None or not network.edge_count:
        return []
    events = network.events
    folds = []
    for start_time, end_time in _list_windows(network.times, max_count, new_fraction):
        is_earlier = network.times < start_time
        is_later = network.times > end_time
        new_rows = rng.permutation(np.flatnonzero(~is_earlier & ~is_later))[:MAX_POSITIVE_COUNT]
        network_at_end = network.drop_edges(np.flatnonzero(is_later))
        positives = network.edge_index[:, torch.from_numpy(new_rows)]
        fold = sample_examples(network.select_before(start_time), positives, network_at_end, generator)
        if include_repeats:
            active_rows = events.edge_rows[(events.times >= start_time) & (events.times <= end_time)]
            fold = _add_repeats(fold, np.isin(np.flatnonzero(is_earlier), active_rows), rng)
        folds.append(fold)
    return folds
