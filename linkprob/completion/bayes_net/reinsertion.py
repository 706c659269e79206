"""Optimal reinsertion (Moore and Wong 2003): remove all of a node's arcs, then give it its best ones."""

import heapq
from collections.abc import Iterable

import numpy as np

MIN_GAIN = 1e-6
PERTURBED_FRACTION = 0.5


class StructureSearch:
    """A DAG in which each node's parents are one of `parent_sets`.

    Args:
        candidates: [node_count, candidate_count], each node's possible parents.
        parent_sets: Bit masks over a node's candidates. The first is the empty set.
        scores: [node_count, set_count], the score of each family.

    Attributes:
        parents: Each node's current parents.
    """

    def __init__(self, candidates: np.ndarray, parent_sets: list[int], scores: np.ndarray) -> None:
        node_count = len(candidates)
        self._candidates = candidates.tolist()
        self._scores = scores
        self._parent_sets = np.array(parent_sets)
        self._set_indices = {mask: index for index, mask in enumerate(parent_sets)}
        self._slots = {mask: [slot for slot in range(mask.bit_length()) if mask >> slot & 1] for mask in parent_sets}
        self._masks = [0] * node_count
        self._depths = [0] * node_count  # greater for a child than for its parents, which prunes the cycle search
        self.parents: list[list[int]] = [[] for _ in range(node_count)]
        # For each node: (a node of which it is a candidate, its bit in that node's mask).
        self._possible_children: list[list[tuple[int, int]]] = [[] for _ in range(node_count)]
        for child, child_candidates in enumerate(self._candidates):
            for slot, parent in enumerate(child_candidates):
                self._possible_children[parent].append((child, 1 << slot))

    def compute_total_score(self) -> float:
        set_indices = [self._set_indices[mask] for mask in self._masks]
        return float(self._scores[np.arange(len(set_indices)), set_indices].sum())

    def reinsert_nodes(self, nodes: Iterable[int]) -> int:
        """Reinsert `nodes` in order, and return how many changed the DAG."""
        return sum(map(self._reinsert_node, nodes))

    def perturb_graph(self, rng: np.random.Generator, max_passes: int) -> None:
        """Remove the parents of random nodes and search again, to leave a local optimum. Only a gain is kept."""
        node_count = len(self._masks)
        previous_score = self.compute_total_score()
        previous_graph = (self._masks.copy(), self.parents.copy(), self._depths.copy())
        for node in np.flatnonzero(rng.random(node_count) < PERTURBED_FRACTION).tolist():
            self._set_parents(node, 0)
        for _ in range(max_passes):
            if not self.reinsert_nodes(rng.permutation(node_count).tolist()):
                break
        if self.compute_total_score() <= previous_score + MIN_GAIN:
            self._masks, self.parents, self._depths = previous_graph

    def _set_parents(self, node: int, mask: int) -> None:
        self._masks[node] = mask
        self.parents[node] = [self._candidates[node][slot] for slot in self._slots[mask]]

    def _compute_child_gains(self, node: int) -> tuple[dict[int, float], float]:
        """Return each possible child's positive gain from `node` as a parent, and the current children's total gain."""
        set_indices = self._set_indices
        get_score = self._scores.item
        gains = {}
        current_gain = 0.0
        for child, bit in self._possible_children[node]:
            mask = self._masks[child]
            if mask | bit not in set_indices:  # the child has the maximum number of parents
                continue
            gain = get_score(child, set_indices[mask | bit]) - get_score(child, set_indices[mask & ~bit])
            if mask & bit:
                current_gain += gain
            if gain > 0:
                gains[child] = gain
        return gains, current_gain

    def _find_ancestors(self, node: int, candidate_mask: int, min_depth: int) -> dict[int, int]:
        """Map each node of `min_depth` or more to the candidates of `node` that it reaches without passing `node`.

        Only the candidates in `candidate_mask` are searched, and the results are bit masks too.
        """
        parents = self.parents
        depths = self._depths
        reached_masks: dict[int, int] = {}
        for slot, candidate in enumerate(self._candidates[node]):
            bit = candidate_mask & (1 << slot)
            if not bit:
                continue
            stack = [candidate]
            while stack:
                ancestor = stack.pop()
                if ancestor == node or depths[ancestor] < min_depth:
                    continue
                reached_mask = reached_masks.get(ancestor, 0)
                if not reached_mask & bit:
                    reached_masks[ancestor] = reached_mask | bit
                    stack += parents[ancestor]
        return reached_masks

    def _reinsert_node(self, node: int) -> bool:
        """Return whether the DAG changed."""
        child_gains, current_gain = self._compute_child_gains(node)
        family_scores = self._scores[node]
        current_set_index = self._set_indices[self._masks[node]]
        min_score = current_gain + family_scores[current_set_index] + MIN_GAIN
        total_scores = family_scores + sum(child_gains.values())
        is_feasible = total_scores > min_score
        if not is_feasible.any():
            return False

        # A child that reaches a parent would close a cycle, so each parent set excludes some children.
        conflict_masks: dict[int, int] = {}
        if child_gains:
            useful_sets = self._parent_sets[is_feasible & (family_scores >= family_scores[0])]
            candidate_mask = int(np.bitwise_or.reduce(useful_sets, initial=0))
            is_feasible &= (self._parent_sets & ~candidate_mask) == 0
            min_depth = min(self._depths[child] for child in child_gains)
            conflict_masks = self._find_ancestors(node, candidate_mask, min_depth)
            for child in child_gains.keys() & conflict_masks.keys():
                total_scores -= child_gains[child] * ((self._parent_sets & conflict_masks[child]) > 0)
        best_index = int(np.where(is_feasible, total_scores, -np.inf).argmax())
        if not is_feasible[best_index] or total_scores[best_index] <= min_score:
            return False

        best_mask = int(self._parent_sets[best_index])
        self._set_parents(node, best_mask)
        for child, bit in self._possible_children[node]:
            needs_arc = child in child_gains and not conflict_masks.get(child, 0) & best_mask
            if needs_arc != bool(self._masks[child] & bit):
                self._set_parents(child, self._masks[child] ^ bit)
        self._update_depths(node)
        return True

    def _update_depths(self, node: int) -> None:
        depths = self._depths
        masks = self._masks
        depths[node] = 1 + max((depths[parent] for parent in self.parents[node]), default=-1)
        queue = [(0, node)]
        while queue:  # in the order of the old depths, so that each node moves once
            _, parent = heapq.heappop(queue)
            for child, bit in self._possible_children[parent]:
                if masks[child] & bit and depths[child] <= depths[parent]:
                    heapq.heappush(queue, (depths[child], child))
                    depths[child] = depths[parent] + 1
