"""The base of every model that predicts links."""

from collections.abc import Iterator
from functools import cached_property
from typing import ClassVar

import torch
from torch import Tensor
lazy import pandas as pd

from linkprob.core.filters import FilterArgument, FilterResolver, Selection
from linkprob.data.network import Pairs
from linkprob.data.vocabulary import Name
from linkprob.errors import LinkprobError
from linkprob.ops.csr import CSRMatrix
from linkprob.ops.topk import TopK
from linkprob.prediction.allowed_pairs import AllowedPairs, build_target_matrix, resolve_missing_link_filters
from linkprob.prediction.evidence import EvidenceGraph, PairEvidence
from linkprob.prediction.explanation import LinkExplanation, Reason, format_summary
from linkprob.prediction.scorer import DEFAULT_MISSING_SHARE, PairScorer
from linkprob.prediction.top_neighbors import collect_entries, limit_list_size, rank_entries, scan_pairs
from linkprob.prediction.top_pairs import TopKPairs
from linkprob.training.progress import ProgressCallback, ignore_progress
from linkprob.validation import validate_boolean, validate_integer

__all__ = ["DEFAULT_MISSING_SHARE", "Predictor", "TopKPairs"]

EXPLANATION_BATCH_SIZE = 1024


class Predictor(PairScorer):
    """Scores pairs of nodes. A subclass implements `_fit` and `forward`, and inherits every query.

    A subclass that sets `gives_probabilities` returns log-odds. It may take a `missing_share` argument.

    Attributes:
        gives_explanations: Whether the model implements `_list_reasons`, and so answers `explain_link`.
    """

    gives_explanations: ClassVar[bool] = False
    _max_scanned_pairs_per_node: ClassVar[int] = 1  # a filter that allows no more needs no search

    def missing_links(
        self,
        k: int = 20,
        node: Name | None = None,
        *,
        nodes: Selection = None,
        candidates: FilterArgument = None,
        exclude: FilterArgument = None,
        on_unknown: str = "error",
    ) -> pd.DataFrame:
        """List the likeliest pairs that are not edges. Filters never change a pair's score or probability.

        Args:
            k: The maximum number of pairs.
            node: The source of every pair. By default, all pairs are searched.
            nodes: Several sources, as in `predict_neighbors`.
            candidates: As in `predict_neighbors`. Without `node` or `nodes`, it applies to both ends of a pair, but
                not to a side of a bipartite network of which it selects nothing.
            exclude: As in `predict_neighbors`. Without `node` or `nodes`, it applies to both ends.
            on_unknown: As in `predict_neighbors`.

        Returns:
            A table of source, target and score, best first. A model with probabilities adds the probability that the
            link is missing, from `compute_missing_probabilities`, and selects and orders the pairs by it.
        """
        k = validate_integer("k", k, minimum=0)
        if node is not None and nodes is not None:
            raise LinkprobError("Give either node or nodes; got both.")
        resolver = self._create_resolver(on_unknown)
        allowed = resolve_missing_link_filters(
            resolver, self.space, nodes if node is None else [node], candidates, exclude
        )
        with self._use_inference_mode():
            pairs, scores = self._find_candidates(k, allowed)
        scores, order = scores.sort(descending=True, stable=True)
        pairs = self.space.canonicalize(pairs[:, order])
        if allowed is not None:
            pairs = torch.where(allowed.contains_pairs(pairs), pairs, pairs.flip(0))
        if not self.gives_probabilities:
            return self._build_table(pairs[:, :k], score=scores[:k])
        probabilities = self.compute_missing_probabilities(pairs, scores)
        selected = probabilities.argsort(descending=True, stable=True)[:k]
        return self._build_table(pairs[:, selected], score=scores[selected], probability=probabilities[selected])

    def predict_neighbors(
        self,
        k: int = 10,
        nodes: Selection = None,
        candidates: FilterArgument = None,
        exclude: FilterArgument = None,
        *,
        include_edges: bool = False,
        on_unknown: str = "error",
        progress: ProgressCallback = ignore_progress,
    ) -> pd.DataFrame:
        """List each node's likeliest new neighbors. Filters never change a pair's score or probability.

        Args:
            k: The maximum number of targets for each source.
            nodes: The sources, by default all: names, or conditions on covariates such as {"kind": "drug"}. A
                bipartite network also has {"side": "source"} and {"side": "target"}.
            candidates: The targets to choose from: names, conditions, or a list with one of those for each source.
            exclude: The targets to leave out, in the same forms.
            include_edges: Whether a source's present neighbors are candidates too.
            on_unknown: "error" refuses a name or a covariate value that the model has not seen, and "ignore" drops it.
            progress: Receives a `ProgressEvent` for each chunk of sources.

        Returns:
            A table of source, rank (from 1), target and score. A model with probabilities adds that of
            `missing_links` and ranks by it, or with `include_edges` that of `predict_proba`.
        """
        k = validate_integer("k", k, minimum=0)
        include_edges = validate_boolean("include_edges", include_edges)
        allowed = AllowedPairs.resolve(self._create_resolver(on_unknown), self.space, nodes, candidates, exclude)
        k = limit_list_size(k, allowed)
        with self._use_inference_mode():
            query_indices, targets, scores = self._find_neighbor_candidates(allowed, k, include_edges, progress)
        pairs = torch.stack([allowed.sources[query_indices], targets])
        columns = {"score": scores}
        if self.gives_probabilities:
            probabilities = scores.sigmoid() if include_edges else self.compute_missing_probabilities(pairs, scores)
            columns["probability"] = probabilities
        selected, ranks = rank_entries(query_indices, list(columns.values()), k)
        table = self._build_table(pairs[:, selected], **{name: values[selected] for name, values in columns.items()})
        table.insert(1, "rank", ranks.cpu().numpy() + 1)
        return table

    def surprising_links(self, k: int = 20) -> pd.DataFrame:
        """List the training edges with the lowest scores.

        Args:
            k: The maximum number of edges.

        Returns:
            A table of source, target, score and any probability of `predict_proba`, lowest first.
        """
        k = validate_integer("k", k, minimum=0)
        edges = self.space.decode(self.edge_ids)
        scores, order = self.score_numbers(edges).sort(stable=True)
        return self.build_pair_table(edges[:, order[:k]], scores[:k])

    def explain_link(self, source: Name, target: Name) -> LinkExplanation:
        """Split a pair's score into the model's own terms, with the neighbors and paths that support them.

        Args:
            source: A node's name.
            target: Another node's name. The pair may be an edge.

        Returns:
            An explanation whose `table` has contributions that sum to the score.
        """
        if not self.gives_explanations:
            raise LinkprobError(
                f"{type(self).__name__} cannot split its scores into terms. Use stack, lpcm or a heuristic, or call "
                "format_evidence for the network's structure around a pair."
            )
        pair = self.encode([(source, target)])
        ((evidence, score, reasons),) = self._iterate_reasons(pair)
        if problem := evidence.format_invalid_pair():
            raise LinkprobError(f"The pair ({source!r}, {target!r}) is {problem}.")
        probability = None
        if self.gives_probabilities and not evidence.is_edge:
            probability = float(self.compute_missing_probabilities(pair, self.tensor([score], torch.float32)))
        return LinkExplanation.from_reasons(evidence, score, probability, reasons)

    def format_evidence(self, pairs: Pairs) -> list[str]:
        """Summarize `explain_link` for many pairs.

        Args:
            pairs: A list or array of (source, target), or a table with those columns.

        Returns:
            A phrase for each pair: the model's main terms if it `gives_explanations`, then how the ends are connected.
        """
        batches = self.encode(pairs).split(EXPLANATION_BATCH_SIZE, 1)
        return [
            format_summary(evidence, reasons)
            for batch in batches
            for evidence, _, reasons in self._iterate_reasons(batch)
        ]

    def _search_pairs(self, best: TopKPairs) -> None:
        """Update `best` with every pair that might enter it. An override skips most pairs by the model's structure."""
        self._validate_scan_size(best.max_pair_count)
        for pairs in best.iterate_pairs(self._pair_chunk_size):
            best.update(pairs, self.score_numbers(pairs))

    def _iterate_top_neighbors(self, allowed: AllowedPairs, k: int) -> Iterator[TopK]:
        """Yield the best `k` allowed targets for consecutive chunks of the sources. An override skips most pairs."""
        self._validate_scan_size(allowed.max_pair_count)
        return scan_pairs(allowed, k, self.score_numbers)

    def _list_reasons(self, pairs: Tensor, scores: Tensor, evidence: list[PairEvidence]) -> list[list[Reason]]:
        """Return the terms of each score, for a non-empty Tensor[2, pair_count] of valid pairs in canonical order."""
        raise NotImplementedError

    def _create_resolver(self, on_unknown: str) -> FilterResolver:
        return FilterResolver(self.vocabulary, self.filter_attributes, self.device, on_unknown)

    @cached_property
    def _edge_targets(self) -> CSRMatrix:
        return build_target_matrix(self.space, self.edge_ids)

    @cached_property
    def _unknown_targets(self) -> CSRMatrix:
        return build_target_matrix(self.space, self.unknown_ids)

    @cached_property
    def _evidence_graph(self) -> EvidenceGraph:
        return EvidenceGraph(self.create_network(self.space.decode(self.edge_ids)))

    def _find_top_pairs(self, k: int, excluded_ids: Tensor, allowed: AllowedPairs | None = None) -> TopKPairs:
        best = TopKPairs(k, self.space, excluded_ids, allowed)
        if not k or len(excluded_ids) == self.space.pair_count:
            return best
        if allowed is not None and allowed.max_pair_count <= self._max_scanned_pairs_per_node * self.space.node_count:
            Predictor._search_pairs(self, best)
            return best
        self._search_pairs(best)
        if not best.is_full:  # a search may skip the pairs with the lowest possible score
            pairs = best.get_first_pairs(2 * k)
            best.update(pairs, self.score_numbers(pairs))
        return best

    def _find_candidates(self, k: int, allowed: AllowedPairs | None) -> tuple[Tensor, Tensor]:
        """Return pairs that include the `k` likeliest missing links, and their scores."""
        if not self.gives_probabilities or not len(self.unknown_ids):
            best = self._find_top_pairs(k, self.edge_ids, allowed)
            return best.pairs, best.scores

        # One score means different probabilities for an unknown pair and a non-link, so each kind has its own list.
        non_links = self._find_top_pairs(k, self.get_excluded_ids(), allowed)
        unknown = TopKPairs(k, self.space, self.edge_ids, allowed)
        for pair_ids in self.unknown_ids.split(self._pair_chunk_size):
            pairs = self.space.decode(pair_ids)
            pairs = pairs[:, unknown.is_allowed(pairs)]
            unknown.update(pairs, self.score_numbers(pairs))
        return torch.cat([non_links.pairs, unknown.pairs], 1), torch.cat([non_links.scores, unknown.scores])

    def _find_neighbor_candidates(
        self, allowed: AllowedPairs, k: int, include_edges: bool, progress: ProgressCallback
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Return (query index, target, score) of pairs that include each source's best `k`."""
        if not k:
            return collect_entries([], allowed)
        non_edges = allowed.subtract(self._edge_targets)
        if not self.gives_probabilities:
            chunks = self._iterate_top_neighbors(allowed if include_edges else non_edges, k)
            return collect_entries(chunks, allowed, progress)

        # As in `_find_candidates`, each kind of pair has its own list. A search then needs to find only non-links.
        chunks = self._iterate_top_neighbors(non_edges.subtract(self._unknown_targets), k)
        entries = [collect_entries(chunks, allowed, progress)]
        for matrix in [self._unknown_targets, *([self._edge_targets] if include_edges else [])]:
            entries.append(collect_entries(scan_pairs(allowed.intersect(matrix), k, self.score_numbers), allowed))
        query_indices, targets, scores = map(torch.cat, zip(*entries, strict=True))
        return query_indices, targets, scores

    def _iterate_reasons(self, pairs: Tensor) -> Iterator[tuple[PairEvidence, float, list[Reason]]]:
        """Yield each pair's evidence, score and terms. Without terms, nothing is scored and the score is -inf."""
        evidence = [PairEvidence(self._evidence_graph, source, target) for source, target in pairs.T.tolist()]
        results = {}
        indices = self.space.is_valid(pairs).nonzero()[:, 0].tolist() if self.gives_explanations else []
        if indices:
            valid_pairs = self.space.canonicalize(pairs[:, indices])
            scores = self.score_numbers(valid_pairs)
            with self._use_inference_mode():
                reasons = self._list_reasons(valid_pairs, scores, [evidence[index] for index in indices])
            results = dict(zip(indices, zip(scores.tolist(), reasons, strict=True), strict=True))
        for index, pair_evidence in enumerate(evidence):
            score, pair_reasons = results.get(index, (-torch.inf, []))
            yield pair_evidence, score, pair_reasons
