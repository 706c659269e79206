"""How well fitted predictors find held-out edges.

The headline metrics count only warm pairs, whose ends both have a training edge. An edge list names a node only if it
has an edge, so a node with no training edge must have a test edge, and a model could score that on pure noise.
A fixed split counts every pair instead, as published results do.
"""

import math
from collections.abc import Iterable

import numpy as np
import torch
from torch import Tensor

from linkprob.data.splits import BenchmarkRules, PairSplit, build_too_little_data_error
from linkprob.errors import LinkprobError
from linkprob.evaluation.result import Evaluation, Facts
from linkprob.metrics.classification import compute_auc_placements, compute_confusion_matrix, compute_pair_metrics
from linkprob.metrics.intervals import compute_bootstrap_estimates, compute_normal_estimate
from linkprob.metrics.ranking import Ranks
from linkprob.ops.device import get_chunk_size
from linkprob.ops.segments import search_sorted_keys
from linkprob.prediction.base import Predictor

MAX_RANKING_SCORES = 2_000_000  # over all the edges that are ranked
MIN_RANKED_EDGES = 20
MAX_RANKED_TEST_LINKS = 10_000  # where ranking needs no further scores; it bounds the cost of the bootstrap
LOGIT_EPSILON = 1e-12


def _sample_ranked_edges(split: PairSplit, max_count: int) -> tuple[Tensor, Tensor]:
    """Return Tensor[2, edge_count] of warm test links, sorted by source, and their indices into `split.pairs`."""
    rng = np.random.default_rng(0)
    rows = (split.labels & split.get_warm_mask()).nonzero()[:, 0]
    rows = rows[torch.from_numpy(rng.permutation(len(rows))[:max_count])]
    edges = split.pairs[:, rows]
    if split.train.space.is_symmetric:
        is_reversed = torch.from_numpy(rng.random(len(rows)) < 0.5)
        edges = torch.where(is_reversed, edges.flip(0), edges)
    order = edges[0].argsort(stable=True)
    return edges[:, order], rows[order]


def _rank_against_shared_negatives(scores: np.ndarray, negative_scores: np.ndarray) -> Ranks:
    return Ranks.from_groups(scores, np.zeros(len(scores), int), negative_scores, np.zeros(len(negative_scores), int))


def rank_among_test_pairs(split: PairSplit, scores: np.ndarray) -> Ranks:
    """Rank a sample of the warm test links against warm test non-links, by the `scores` of `split.pairs`.

    The fit saw every other pair as a non-link, so ranking against those would reward a model that memorizes them.
    """
    edges, rows = _sample_ranked_edges(split, MAX_RANKED_TEST_LINKS)
    is_negative = ~split.labels & split.get_warm_mask()
    link_scores = scores[rows.numpy()]
    negative_scores = scores[is_negative.numpy()]
    if split.shares_non_links:
        return _rank_against_shared_negatives(link_scores, negative_scores)
    end_count = 2 if split.train.space.is_symmetric else 1  # the ends of a non-link that can be a source
    negative_sources = split.pairs[:end_count, is_negative].flatten().numpy()
    return Ranks.from_groups(link_scores, edges[0].numpy(), np.tile(negative_scores, end_count), negative_sources)


def rank_edges(model: Predictor, split: PairSplit) -> Ranks:
    """Rank the targets of a sample of the warm test links.

    A target competes with every node that has a training edge and is not linked to the source.
    """
    space = model.space
    test_link_ids = split.train.space.encode(split.pairs[:, split.labels])
    link_ids = torch.cat([split.train.edge_ids, test_link_ids]).sort().values.to(model.device)
    has_edge = split.train.degrees().to(model.device) > 0
    nodes = torch.arange(space.node_count, device=model.device)
    edges_per_chunk = max(get_chunk_size(model.device) // space.node_count, 1)
    edges, _ = _sample_ranked_edges(split, max(MAX_RANKING_SCORES // space.node_count, MIN_RANKED_EDGES))
    chunks = []
    for sources, targets in edges.to(model.device).split(edges_per_chunk, 1):
        pairs = torch.stack(torch.broadcast_tensors(sources[:, None], nodes))
        _, is_link = search_sorted_keys(link_ids, space.encode(pairs))
        is_candidate = (has_edge & space.is_valid(pairs) & ~is_link) | (nodes == targets[:, None])
        distinct_sources, source_rows = sources.unique(return_inverse=True)
        scores = model.score_rows(distinct_sources)[source_rows].masked_fill(~is_candidate, -torch.inf)
        chunks.append(Ranks.from_scores(scores, targets).with_candidate_counts(is_candidate.sum(1).cpu().numpy()))
    return Ranks.concatenate(chunks)


def _compute_logit(probability: float) -> float:
    probability = min(max(probability, LOGIT_EPSILON), 1 - LOGIT_EPSILON)
    return math.log(probability / (1 - probability))


def _score_test_pairs(model: Predictor, split: PairSplit) -> tuple[np.ndarray, float | None]:
    """Return the scores of all test pairs, and the threshold of a model with probabilities."""
    scores = model.score_numbers(split.pairs).double().cpu().numpy()
    if not model.gives_probabilities:
        return scores, None
    if split.natural:
        return scores, float(model.threshold)
    # Links are oversampled, so the log-odds move from the model's prior to the test pairs' fraction of links.
    return scores + _compute_logit(split.labels.numpy().mean()) - _compute_logit(float(model.prior)), 0.0


def _summarize_cold_start_pairs(labels: np.ndarray, scores: np.ndarray) -> dict[str, float]:
    summary: dict[str, float] = {"pairs": len(labels), "links": int(labels.sum())}
    if labels.any() and not labels.all():
        summary |= {name: estimate.value for name, estimate in compute_pair_metrics(labels, scores).items()}
    return summary


def _evaluate_scores(
    model: Predictor, split: PairSplit, labels: np.ndarray, scores: np.ndarray, threshold: float | None
) -> Evaluation:
    """Return the metrics that need no ranks."""
    facts: Facts = {"pairs": len(labels), "links": int(labels.sum())}
    metrics = compute_pair_metrics(labels, scores, threshold, are_log_odds=model.gives_probabilities)
    evaluation = Evaluation(metrics, facts, list(split.notes), labels=labels, scores=scores)
    evaluation.samples = compute_auc_placements(labels, scores)
    if threshold is not None:
        evaluation.probabilities = torch.from_numpy(scores).sigmoid().numpy()
        facts["confusion"] = compute_confusion_matrix(labels, scores > threshold).tolist()
    return evaluation


def _set_ranks(evaluation: Evaluation, ranks: Ranks) -> None:
    evaluation.ranks = ranks
    evaluation.facts["queries"] = ranks.query_count
    evaluation.facts["mean_candidate_count"] = float(ranks.candidate_counts.mean())


def _evaluate_warm_pairs(model: Predictor, split: PairSplit) -> Evaluation:
    if not split.is_testable():
        raise build_too_little_data_error(
            "test",
            f"the {len(split.labels):,} test pairs lack a link or a non-link whose ends both have a training edge",
        )
    scores, threshold = _score_test_pairs(model, split)
    labels = split.labels.numpy()
    is_warm = split.get_warm_mask().numpy()
    evaluation = _evaluate_scores(model, split, labels[is_warm], scores[is_warm], threshold)
    evaluation.facts["cold_start_pairs"] = _summarize_cold_start_pairs(labels[~is_warm], scores[~is_warm])
    ranks = rank_among_test_pairs(split, scores) if split.natural else rank_edges(model, split)
    _set_ranks(evaluation, ranks)
    evaluation.metrics |= compute_bootstrap_estimates(
        {"mrr": ranks.compute_reciprocal_ranks(), "hits@10": ranks.compute_hits(10)}
    )
    if model.gives_probabilities and split.removed_fraction == model.missing_share:
        evaluation.reusable_fit = model
    return evaluation


def _evaluate_benchmark(model: Predictor, split: PairSplit, rules: BenchmarkRules) -> Evaluation:
    """Test every pair by the rules of the Open Graph Benchmark (Hu et al. 2020)."""
    scores, threshold = _score_test_pairs(model, split)
    labels = split.labels.numpy()
    evaluation = _evaluate_scores(model, split, labels, scores, threshold)
    if rules.query_indices is None:
        ranks = _rank_against_shared_negatives(scores[labels], scores[~labels])
    else:
        ranks = Ranks.from_groups(scores[labels], np.arange(labels.sum()), scores[~labels], rules.query_indices)
    hit_ranks = ranks.break_ties_as_ogb(shares_negatives=rules.query_indices is None)
    _set_ranks(evaluation, hit_ranks)
    evaluation.facts["negatives"] = "shared" if rules.query_indices is None else "per_positive"

    query_metrics = {"mrr": 1 / ranks.compute_mean_ranks()}
    query_metrics |= {f"hits@{k}": hit_ranks.compute_hits(k) for k in rules.hit_cutoffs}
    # Normal intervals, since a bootstrap of a benchmark's positives would take longer than scoring them.
    metrics = {name: compute_normal_estimate(values.mean(), [values]) for name, values in query_metrics.items()}
    metrics |= evaluation.metrics
    evaluation.metrics = {rules.main_metric: metrics[rules.main_metric]} | metrics
    if rules.main_metric in query_metrics:
        evaluation.samples = [query_metrics[rules.main_metric]]
    return evaluation


def _evaluate_split(model: Predictor, split: PairSplit) -> Evaluation:
    if split.benchmark_rules is None:
        return _evaluate_warm_pairs(model, split)
    return _evaluate_benchmark(model, split, split.benchmark_rules)


def evaluate_predictors(folds: Iterable[tuple[Predictor, PairSplit]]) -> Evaluation:
    """Test the one element of `folds`: a fitted model and the split that it was fitted on."""
    (model, split), *other_folds = folds
    if other_folds:
        raise LinkprobError(f"A network is evaluated on one split at a time; got {1 + len(other_folds)} splits.")
    evaluation = _evaluate_split(model, split)
    if split.validation is not None:
        evaluation.validation = _evaluate_split(model, split.validation)
    return evaluation
