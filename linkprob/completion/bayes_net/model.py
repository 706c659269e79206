"""The Bayesian network of section 4.6 of Goldenberg, Kubica and Komarek (2003)."""

from typing import ClassVar

import numpy as np
import torch
from torch import Tensor
lazy import pandas as pd
lazy from scipy import sparse

from linkprob.completion.bayes_net.families import (
    compute_family_scores,
    find_candidate_parents,
    iterate_joint_counts,
    list_parent_sets,
)
from linkprob.completion.bayes_net.reinsertion import StructureSearch
from linkprob.completion.queries import Queries
from linkprob.completion.sparse_terms import ScoreTerms, SparseTermCompleter
from linkprob.completion.tuning import Trial, tune_hyperparameter
from linkprob.core.section import Section
from linkprob.data.linkset import LinkSet
from linkprob.data.splits import LinkSplit
from linkprob.ops.csr import CSRMatrix
from linkprob.ops.module import rename_keys
from linkprob.ops.segments import coalesce_entries, scatter_sum
from linkprob.training.progress import ProgressCallback, ProgressEvent, ignore_progress
from linkprob.validation import Auto, validate_choice, validate_integer, validate_positive, validate_unless_auto

STRENGTH_GRID = (0.1, 0.3, 1.0, 3.0, 10.0, 30.0, 100.0, 300.0, 1000.0, 3000.0)
MAX_TRIAL_QUERY_COUNT = 5000
RESTART_NODE_BUDGET = 2000  # restarts × entities
MAX_RESTART_COUNT = 60
FAMILY_COST = 64  # the values that `_compute_terms` holds for each family of a given member
REPORTED_ARC_COUNT = 20


class BayesNet(SparseTermCompleter, registry_name="bayes_net"):
    """score(a) = log P(the link is exactly q ∪ {a}), under a DAG with a binary node for each entity.

    Args:
        max_parents: Of a node.
        candidates: The number of entities from which a node's parents are chosen.
        penalty: On each parameter, as a multiple of BIC's.
        passes: The maximum number of passes of optimal reinsertion over all nodes.
        strength: The pseudo-links, at the entity's own frequency, in each row of its probability table, or "auto" to
            choose by validation.

    Attributes:
        memberships: For each entity, the families that contain it, with its bit in each as the value.
    """

    _min_gpu_size = 20_000
    log_scores = True
    scores_empty_queries = True
    state_migrations: ClassVar = {2: rename_keys({"family": "families", "alone": "singleton_log_odds"})}

    families: Tensor  # [entity_count, max_parents + 1]: the entity, then its parents, padded with -1
    log_table: Tensor  # [entity_count, state_count]: log P(the entity's state | its parents' states)
    singleton_log_odds: Tensor  # [entity_count]: log P({a}) − log P({})

    def __init__(
        self,
        max_parents: int = 3,
        candidates: int = 8,
        penalty: float = 1.0,
        passes: int = 4,
        strength: float | Auto = "auto",
        seed: int = 0,
        device: str | torch.device = "auto",
    ) -> None:
        super().__init__(seed, device)
        self.max_parents = int(validate_choice("max_parents", max_parents, range(1, 6)))
        self.candidates = int(validate_choice("candidates", candidates, range(1, 13)))
        self.penalty = validate_positive("penalty", penalty)
        self.passes = validate_integer("passes", passes)
        self.strength = validate_unless_auto(validate_positive, "strength", strength)
        self.declare("families", "log_table", "singleton_log_odds")
        self.memberships = CSRMatrix()

    def _search_parents(self, links: LinkSet, progress: ProgressCallback) -> list[list[int]]:
        if self.entity_count == 1:
            return [[]]
        progress(ProgressEvent("scoring families"))
        candidate_count = min(self.candidates, self.entity_count - 1)
        candidates = find_candidate_parents(links, candidate_count, self.device)
        parent_sets = list_parent_sets(candidate_count, self.max_parents)
        family_scores = compute_family_scores(links, candidates, parent_sets, self.penalty, self.device)
        search = StructureSearch(candidates, parent_sets, family_scores)
        rng = np.random.default_rng(self.seed)
        for step in range(1, self.passes + 1):
            # The first pass starts with the frequent entities, which make the best parents.
            nodes = range(self.entity_count) if step == 1 else rng.permutation(self.entity_count).tolist()
            change_count = search.reinsert_nodes(nodes)
            metrics = {"score": search.compute_total_score(), "changes": change_count}
            progress(ProgressEvent("bayes_net", step, self.passes, metrics))
            if not change_count:
                break
        for _ in range(min(RESTART_NODE_BUDGET // self.entity_count, MAX_RESTART_COUNT)):
            search.perturb_graph(rng, self.passes)
        return search.parents

    def _fit_structure(self, links: LinkSet, progress: ProgressCallback) -> Tensor:
        """Return the link counts Tensor[entity_count, parent_state_count, 2] of the new families."""
        families = np.full((self.entity_count, self.max_parents + 1), -1, dtype=np.int64)
        for node, parents in enumerate(self._search_parents(links, progress)):
            families[node, : len(parents) + 1] = [node, *parents]
        nodes, slots = np.nonzero(families >= 0)
        shape = (self.entity_count, self.entity_count)
        memberships = sparse.csr_array((1 << slots, (families[nodes, slots], nodes)), shape=shape)
        self.families = self.tensor(families)
        self.memberships = CSRMatrix.from_scipy(memberships, self.device)
        return torch.cat(list(iterate_joint_counts(links, families, self.device))).unflatten(1, (-1, 2))

    def _fit_tables(self, state_counts: Tensor, strength: float) -> None:
        link_count = state_counts[0].sum()
        frequencies = (self.counts.float() + 0.5) / (link_count + 1)
        smoothed_counts = state_counts + strength * torch.stack([1 - frequencies, frequencies], 1)[:, None]
        self.log_table = (smoothed_counts / smoothed_counts.sum(2, keepdim=True)).log().flatten(1)
        nodes = self.memberships.columns
        log_ratios = self.log_table[nodes, self.memberships.values.long()] - self.log_table[nodes, 0]
        self.singleton_log_odds = scatter_sum(self.memberships.get_entry_rows(), log_ratios, self.entity_count)

    def _create_trial(self, split: LinkSplit) -> Trial[float]:
        """All strengths share one structure."""
        links = split.train.sort_by_frequency()
        model = self.clone()
        model._set_entities(links)
        state_counts = model._fit_structure(links, ignore_progress)

        def fit(strength: float) -> BayesNet:
            model._fit_tables(state_counts, strength)
            return model

        return Trial(fit, split)

    def _fit(self, links: LinkSet, progress: ProgressCallback) -> None:
        strength = self.strength
        if strength == "auto":
            strength = tune_hyperparameter(
                self,
                links,
                "strength",
                STRENGTH_GRID,
                progress,
                create_trial=self._create_trial,
                max_queries=MAX_TRIAL_QUERY_COUNT,
            )
        self._fit_tables(self._fit_structure(links, progress), strength)
        self.set_fit_metadata(strength=strength, arcs=int((self.families[:, 1:] >= 0).sum()))

    def _estimate_term_costs(self, queries: Queries) -> Tensor:
        return FAMILY_COST * queries.compute_sum(self.memberships.get_row_sizes(queries.members))

    def _compute_terms(self, queries: Queries) -> ScoreTerms:
        """Start from the link {a}, and correct only the families that contain a given member."""
        member_indices, nodes, bits = self.memberships.gather_rows(queries.members)
        keys, states = coalesce_entries(queries.query_index[member_indices] * self.entity_count + nodes, bits.long())
        query_index = keys // self.entity_count
        nodes = (keys % self.entity_count)[:, None]
        states = states[:, None]

        table = self.log_table
        given_log_ratios = table[nodes, states] - table[nodes, 0]
        query_log_probabilities = scatter_sum(query_index, given_log_ratios, queries.query_count) + table[:, 0].sum()

        slot_bits = 1 << torch.arange(self.families.shape[1], device=self.device)
        interactions = table[nodes, states | slot_bits] - table[nodes, slot_bits] - given_log_ratios
        families = self.families[nodes[:, 0]]
        rows, slots = (families >= 0).nonzero().T
        return ScoreTerms.from_bias(
            self.singleton_log_odds.float(),
            query_constants=query_log_probabilities[:, 0].float(),
            query_index=query_index[rows],
            entities=families[rows, slots],
            values=interactions[rows, slots].float(),
        )

    def arcs(self) -> pd.DataFrame:
        """List the DAG's arcs.

        Returns:
            The columns parent, child and effect: the change in the child's log-odds when that parent alone is present.
            A negative effect inhibits.
        """
        self.require_fitted()
        parent_columns = self.families[:, 1:]
        children, slots = (parent_columns >= 0).nonzero().T
        log_odds = self.log_table[:, 1::2] - self.log_table[:, ::2]
        return pd.DataFrame(
            {
                "parent": self.vocabulary.decode_column(parent_columns[children, slots].cpu().numpy()),
                "child": self.vocabulary.decode_column(children.cpu().numpy()),
                "effect": (log_odds[children, 1 << slots] - log_odds[children, 0]).cpu().numpy(),
            }
        )

    def build_sections(self) -> list[Section]:
        arcs = self.arcs().sort_values("effect", key=abs, ascending=False).head(REPORTED_ARC_COUNT)
        return [Section("Strongest arcs", ["An effect is in log-odds. Below 0 it inhibits."], arcs)]
