"""Expected counts of itemsets under the loglinear model with all two-way interactions."""

from itertools import combinations

import torch
from torch import Tensor

from linkprob.ops.device import get_chunk_size

MAX_SWEEP_COUNT = 40
CHECK_INTERVAL = 4  # sweeps
TOLERANCE = 1e-3
EPSILON = 1e-200


def _fit_tables(entity_counts: Tensor, pair_counts: Tensor, link_count: int) -> Tensor:
    """Fit tables [2^size, itemset_count] to every 2 × 2 margin by iterative proportional fitting.

    Returns:
        Each table's last cell, in which all entities are present.
    """
    size, itemset_count = entity_counts.shape
    device = entity_counts.device
    state_bits = (torch.arange(1 << size, device=device) >> torch.arange(size, device=device)[:, None]) & 1
    first, second = torch.tensor(list(combinations(range(size), 2)), device=device).T
    neither_counts = link_count - entity_counts[first] - entity_counts[second] + pair_counts
    margins = torch.stack(
        [neither_counts, entity_counts[first] - pair_counts, entity_counts[second] - pair_counts, pair_counts], 1
    )
    # For each pair, the 0/1 matrix [2^size, 4] that maps a table's cells to those of the pair's margin.
    projections = torch.nn.functional.one_hot(state_bits[first] + 2 * state_bits[second], 4).double()

    tables = entity_counts.new_ones(1 << size, itemset_count)
    expected_counts = tables[-1].clone()
    active_itemsets = torch.arange(itemset_count, device=device)
    for sweep in range(1, MAX_SWEEP_COUNT + 1):
        previous_counts = tables[-1].clone()
        for projection, margin in zip(projections, margins, strict=True):
            tables *= projection @ (margin / (projection.T @ tables).clamp_(min=EPSILON))
        if sweep % CHECK_INTERVAL:
            continue
        expected_counts[active_itemsets] = tables[-1]
        unconverged = ((tables[-1] - previous_counts).abs() > TOLERANCE * previous_counts).nonzero()[:, 0]
        if not len(unconverged):
            break
        tables = tables[:, unconverged]
        margins = margins[..., unconverged]
        active_itemsets = active_itemsets[unconverged]
    return expected_counts


def compute_expected_counts(entity_counts: Tensor, pair_counts: Tensor, link_count: int) -> Tensor:
    """Return float64 Tensor[itemset_count]. For itemsets of two entities, the model is independence.

    Args:
        entity_counts: Tensor[size, itemset_count], the links that contain each entity of each itemset.
        pair_counts: Tensor[pair_count, itemset_count], likewise for pairs, in the order of `combinations`.
    """
    size, itemset_count = entity_counts.shape
    entity_counts = entity_counts.double()
    if size == 2 or not itemset_count:
        return entity_counts.prod(0) / link_count
    chunk_size = max((get_chunk_size(entity_counts.device) // 8) >> size, 1)
    chunks = zip(entity_counts.split(chunk_size, 1), pair_counts.double().split(chunk_size, 1), strict=True)
    return torch.cat([_fit_tables(*chunk, link_count) for chunk in chunks])
