"""Checks for prediction models."""

from itertools import combinations, product

import numpy as np
import torch

from linkprob.data.network import Network
from linkprob.prediction.base import Predictor
from linkprob.testing.subject import NETWORK, PAIRS, Subject, require

DEGENERATE_NETWORKS = {
    "isolated nodes": Network([(0, 1), (1, 2), (0, 2), (4, 5)], nodes=range(9)),
    "no edges": Network([], nodes=range(5)),
    "one edge": Network([(0, 1)]),
    "all edges": Network(combinations(range(6), 2)),
    "directed edges": Network([(a, (a * a + b) % 9) for a in range(9) for b in (1, 2)], directed=True),
    "two kinds of node": Network([(a, 10 + (a + b) % 5) for a in range(7) for b in (0, 1)], bipartite=True),
    "unknown pairs": Network([(a, (a + 1) % 9) for a in range(9)], unknown=[(0, 3), (4, 1), (2, 7)]),
}


def check_undirected_scores_are_symmetric(subject: Subject[Predictor]) -> None:
    """An undirected pair scores the same in either order."""
    reversed_scores = subject.model.score([pair[::-1] for pair in PAIRS]).cpu()
    torch.testing.assert_close(reversed_scores, subject.scores, atol=1e-6, rtol=1e-6)


def check_missing_links_match_the_scores(subject: Subject[Predictor]) -> None:
    """`missing_links` lists the best-scoring pairs that are not edges, for any k and for one node."""
    model = subject.model
    edges = set(NETWORK.edges)
    for k, node in product([0, 7, 1000], [None, "n3"]):
        candidates = [pair for pair in PAIRS if pair not in edges and node in (None, *pair)]
        table = model.missing_links(k, node)
        best_scores = model.score(candidates).sort(descending=True).values[:k].cpu()
        np.testing.assert_allclose(table.score, best_scores, rtol=1e-3, atol=1e-4)
        np.testing.assert_allclose(table.score, model.score(table).cpu(), rtol=1e-3, atol=1e-4)
        listed_pairs = set(map(frozenset, zip(table.source, table.target, strict=True)))
        require(len(listed_pairs) == len(best_scores), "each pair to be listed once")
        require(listed_pairs <= set(map(frozenset, candidates)), "only pairs that are not edges")


def check_probabilities_match_the_scores(subject: Subject[Predictor]) -> None:
    """If the model gives probabilities, its scores are log-odds and its list is ordered by probability."""
    if subject.model.gives_probabilities:
        torch.testing.assert_close(subject.model.predict_proba(PAIRS).cpu(), subject.scores.sigmoid())
        probabilities = subject.model.missing_links(50).probability
        require(probabilities.between(0, 1).all(), "probabilities between 0 and 1")
        require(probabilities.is_monotonic_decreasing, "descending probabilities")


def check_empty_batch(subject: Subject[Predictor]) -> None:
    """A batch may have no pair."""
    require(subject.model.score([]).shape == (0,), "no score for an empty batch")


def check_degenerate_networks(subject: Subject[Predictor]) -> None:
    """The model fits tiny networks of every kind, and can list all of their non-links."""
    for description, network in DEGENERATE_NETWORKS.items():
        table = subject.fit(network).missing_links(1000)
        context = f"in a network with {description}"
        require(len(table) == network.space.pair_count - network.edge_count, f"every non-link to be listed {context}")
        require(np.isfinite(table.score).all(), f"finite scores {context}")
        listed_pairs = set(zip(table.source, table.target, strict=True))
        require(listed_pairs.isdisjoint(network.edges), f"no edge to be listed {context}")


PREDICTOR_CHECKS = [
    check_undirected_scores_are_symmetric,
    check_missing_links_match_the_scores,
    check_probabilities_match_the_scores,
    check_empty_batch,
    check_degenerate_networks,
]
