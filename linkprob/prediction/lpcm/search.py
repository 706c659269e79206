"""The likeliest pairs without scoring them all: branch and bound over pairs of k-d tree cells."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

from linkprob.prediction.lpcm.posterior import SOURCE, TARGET, Posterior
from linkprob.prediction.lpcm.predictive import PairMoments, compute_predictive_log_odds
from linkprob.prediction.top_pairs import TopKPairs

BATCH_SIZE = 4096  # pairs of cells that are expanded at once
BOUND_TOLERANCE = 0.02  # in log-odds: covers the quadrature's error and the intervals between the tested variances
CONVEXITY_MARGIN = 3  # above this η, the link probability is concave over all of the noise's range


class NodeAttributes(NamedTuple):
    """What a score depends on, each Tensor[row_count, node_count]. A cell holds the same for its two extremes."""

    position: Tensor
    position_std: Tensor
    source_effect: Tensor
    target_effect: Tensor
    source_effect_variance: Tensor
    target_effect_variance: Tensor


class CellPairs(NamedTuple):
    level: int
    cells: Tensor  # [2, count], indices of the cells within the level
    bounds: Tensor  # [count], upper bounds on the scores


def _compute_tree_order(values: Tensor, depth: int) -> Tensor:
    """Order the nodes, padded to 2^depth with repeats, so that each cell is split on its widest row of `values`."""
    row_count, node_count = values.shape
    order = torch.arange(2**depth, device=values.device) % node_count
    for level in range(depth):
        cell_count = 2**level
        cells = values[:, order].view(row_count, cell_count, -1)
        widest_rows = (cells.amax(2) - cells.amin(2)).argmax(0)
        keys = cells[widest_rows, torch.arange(cell_count, device=values.device)]
        order = order.view(cell_count, -1).gather(1, keys.argsort(dim=1, stable=True)).flatten()
    return order


class KDTree:
    """A balanced tree over the nodes of one fit, which bounds the scores between two of its cells.

    Args:
        covariate_bounds: Tensor[2, term_count], the range of each covariate term.

    Attributes:
        leaf_nodes: Tensor[2^depth], the node in each leaf.
    """

    def __init__(self, posterior: Posterior, fit: int, covariate_bounds: Tensor) -> None:
        self._dim = posterior.dim
        self._poisson = posterior.poisson
        mean = posterior.coefficients.mean[fit, :, 0]
        variance = posterior.coefficients.variance[fit, :, 0]
        self._max_offset = mean[0] + (mean[1:] * covariate_bounds).amax(0).sum()
        self._max_offset_variance = variance[0] + (variance[1:] * covariate_bounds.square()).amax(0).sum()

        effects = posterior.effects
        attributes = NodeAttributes(
            position=posterior.positions.mean[fit],
            position_std=posterior.positions.variance[fit].sqrt(),
            source_effect=posterior.sum_effects(effects.mean[fit], SOURCE)[None],
            target_effect=posterior.sum_effects(effects.mean[fit], TARGET)[None],
            source_effect_variance=posterior.sum_effects(effects.variance[fit], SOURCE)[None],
            target_effect_variance=posterior.sum_effects(effects.variance[fit], TARGET)[None],
        )
        self._row_counts = [len(rows) for rows in attributes]
        values = torch.cat(attributes)
        self.depth = (values.shape[1] - 1).bit_length()
        self.leaf_nodes = _compute_tree_order(values, self.depth)
        leaf_values = values[:, self.leaf_nodes]
        self._boxes = [leaf_values.view(len(values), 2**level, -1).aminmax(dim=2) for level in range(self.depth)]

    def _get_extremes(self, level: int, cells: Tensor) -> list[NodeAttributes]:
        """Return the minima and the maxima within each cell."""
        return [NodeAttributes(*extremes[:, cells].split(self._row_counts)) for extremes in self._boxes[level]]

    def compute_bounds(self, level: int, cells: Tensor) -> Tensor:
        """Return Tensor[count] with an upper bound on the scores between each of a Tensor[2, count] of cells."""
        source_min, source_max = self._get_extremes(level, cells[SOURCE])
        target_min, target_max = self._get_extremes(level, cells[TARGET])
        separations = (source_min.position - target_max.position).maximum(target_min.position - source_max.position)
        squared_distance = separations.clamp(min=0).square().sum(0, keepdim=True)
        offset = self._max_offset + source_max.source_effect + target_max.target_effect

        # Variance in the offset raises a small probability and lowers a large one, so test both extremes.
        offset_variance = (
            self._max_offset_variance + source_max.source_effect_variance + target_max.target_effect_variance
        )
        offset_variance = offset_variance.where(offset < squared_distance.sqrt() + CONVEXITY_MARGIN, 0)
        offset_variances = torch.stack([offset_variance, torch.zeros_like(offset_variance)])

        # Variance in the displacement raises the probability only while it is smaller than the distance.
        min_variance = source_min.position_std.square() + target_min.position_std.square()
        max_variance = source_max.position_std.square() + target_max.position_std.square()
        displacement_variances = torch.cat(
            [
                min_variance,
                (squared_distance / (2 * self._dim)).clamp(min_variance, max_variance),
                (squared_distance / self._dim).clamp(min_variance, max_variance),
            ]
        )
        moments = PairMoments(offset, offset_variances, squared_distance, displacement_variances)
        return compute_predictive_log_odds(moments, self._dim, self._poisson).amax((0, 1)) + BOUND_TOLERANCE


def _has_allowed_pair(leaf_masks: Tensor, level: int, cells: Tensor, directed: bool) -> Tensor:
    """Return False where two cells lack a source or a target in `leaf_masks`, a Tensor[2, leaf_count]."""
    has_source, has_target = leaf_masks.view(2, 2**level, -1).any(2)[:, cells]
    is_allowed = has_source & has_target.flip(0)
    return is_allowed[SOURCE] if directed else is_allowed.any(0)


def search_tree(tree: KDTree, score_pairs: Callable[[Tensor], Tensor], best: TopKPairs) -> None:
    """Update `best` with every pair whose bound in `tree` exceeds its threshold.

    Args:
        score_pairs: Maps a Tensor[2, pair_count] of node indices to Tensor[pair_count].
    """
    leaf_nodes = tree.leaf_nodes
    leaf_masks = best.get_node_masks()[:, leaf_nodes]
    child_offsets = leaf_nodes.new_tensor([[0, 0, 1, 1], [0, 1, 0, 1]])
    stack = [CellPairs(0, leaf_nodes.new_zeros(2, 1), leaf_nodes.new_full((1,), torch.inf, dtype=torch.float32))]
    while stack:
        parents = stack.pop()
        level = parents.level + 1
        cells = (2 * parents.cells[:, parents.bounds > best.threshold, None] + child_offsets[:, None]).flatten(1)
        if best.space.is_symmetric:  # a score is the same in either order
            cells = cells[:, cells[SOURCE] <= cells[TARGET]]
        if best.allowed is not None:
            cells = cells[:, _has_allowed_pair(leaf_masks, level, cells, best.space.directed)]
        if level == tree.depth:
            pairs = best.space.canonicalize(leaf_nodes[cells])
            pairs = pairs[:, best.is_allowed(pairs)].unique(dim=1)
            best.update(pairs, score_pairs(pairs))
        elif cells.shape[1]:
            # In ascending order, so that the stack yields the most promising batch first.
            bounds, order = tree.compute_bounds(level, cells).sort(stable=True)
            batches = zip(cells[:, order].split(BATCH_SIZE, 1), bounds.split(BATCH_SIZE), strict=True)
            stack += [CellPairs(level, *batch) for batch in batches]
