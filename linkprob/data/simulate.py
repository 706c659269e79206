"""Simulated data with known structure. Each function is named for its data set."""

import string
from typing import NamedTuple

import numpy as np
import torch
lazy from scipy.optimize import brentq

from linkprob.data.linkset import LinkSet
from linkprob.data.network import Network
from linkprob.data.pairs import PairSpace
from linkprob.data.vocabulary import Vocabulary
from linkprob.validation import validate_integer, validate_positive

# Brew and Salter-Townshend, section 3.1.
GROUP_MEANS = np.array([[-9, -6], [-3, 0], [-6, 3], [0, -6], [-6, -3], [0, 3]], dtype=float)
GROUP_VARIANCES = np.array([0.17, 0.11, 0.15, 0.11, 0.12, 0.14])
GROUP_SIZES = np.array([7, 7, 8, 10, 11, 17])
PAPER_INTERCEPT = 1.0
MAX_NODES_WITH_PAPER_INTERCEPT = 200
DEFAULT_MEAN_DEGREE = 20

SIMLINK_ENTITIES = np.array(list(string.ascii_lowercase))
SIMLINK_TRIPLE_COUNT = 10
SIMLINK_LINK_SIZE = 5


def _create_rng(seed: int) -> np.random.Generator:
    return np.random.default_rng(validate_integer("seed", seed, minimum=0))


def _compute_link_probabilities(positions: np.ndarray, intercept: float, pairs: np.ndarray) -> np.ndarray:
    sources, targets = pairs
    distances = np.linalg.norm(positions[sources] - positions[targets], axis=1)
    return 1 / (1 + np.exp(distances - intercept))


class Simulation(NamedTuple):
    network: Network
    groups: np.ndarray  # [node_count]
    positions: np.ndarray  # [node_count, 2]
    intercept: float

    def __repr__(self) -> str:
        return f"Simulation({self.network.format_summary()}, intercept={self.intercept:.3g})"

    def probabilities(self, pairs: np.ndarray) -> np.ndarray:
        """The true link probabilities of an array [2, pair_count] of node indices."""
        return _compute_link_probabilities(self.positions, self.intercept, pairs)


def _solve_intercept(positions: np.ndarray, mean_degree: float, rng: np.random.Generator) -> float:
    node_count = len(positions)
    density = validate_positive("mean_degree", mean_degree, below=node_count - 1) / (node_count - 1)
    pairs = rng.integers(node_count, size=(2, 100_000))
    return brentq(lambda intercept: _compute_link_probabilities(positions, intercept, pairs).mean() - density, -50, 50)


def latent_clusters(
    nodes: int = 60, mean_degree: float | None = None, directed: bool = False, seed: int = 0
) -> Simulation:
    """Simulate the paper's six groups in the plane, at any size.

    Args:
        nodes: The node count.
        mean_degree: By default, networks of up to 200 nodes have the paper's intercept. Larger ones have a mean degree
            of 20, so that their edges grow linearly.
    """
    rng = _create_rng(seed)
    node_count = validate_integer("nodes", nodes, 2)
    groups = np.searchsorted(GROUP_SIZES.cumsum() / GROUP_SIZES.sum(), (np.arange(node_count) + 0.5) / node_count)
    positions = GROUP_MEANS[groups] + rng.normal(size=(node_count, 2)) * np.sqrt(GROUP_VARIANCES[groups, None])
    if mean_degree is None and node_count > MAX_NODES_WITH_PAPER_INTERCEPT:
        mean_degree = DEFAULT_MEAN_DEGREE
    intercept = PAPER_INTERCEPT if mean_degree is None else _solve_intercept(positions, mean_degree, rng)

    # Thinning: propose pairs at the highest possible probability, and accept each in proportion to its own.
    space = PairSpace(node_count, directed)
    max_probability = 1 / (1 + np.exp(-intercept))
    proposal_count = rng.binomial(space.pair_count, max_probability)
    no_ids = torch.empty(0, dtype=torch.long, device="cpu")
    proposals = space.sample_pairs_excluding(no_ids, proposal_count, rng).numpy()
    probabilities = _compute_link_probabilities(positions, intercept, proposals)
    is_accepted = rng.random(proposal_count) * max_probability < probabilities
    vocabulary = Vocabulary([f"n{index}" for index in range(node_count)])
    network = Network.from_indices(vocabulary, proposals[:, is_accepted], directed=directed)
    return Simulation(network, groups, positions, intercept)


def _make_members_distinct(members: np.ndarray, link_indices: np.ndarray, entity_count: int) -> np.ndarray:
    """Move each repeated member to the next entity that its link lacks, so that links keep their sizes."""
    members = members[np.lexsort((members, link_indices))]
    entry_indices = np.arange(len(members))
    link_bases = link_indices * (2 * entity_count + len(members))  # keeps the running maximum within a link
    return (np.maximum.accumulate(members - entry_indices + link_bases) + entry_indices - link_bases) % entity_count


def teams(links: int = 2000, entities: int = 600, mean_size: float = 3.5, seed: int = 0) -> LinkSet:
    """Simulate co-authorship: a paper draws most authors from one lab, some from the next, and a few from anywhere.

    Sizes have a long tail, a few members of each lab write most papers, and each lab's members change over time.
    A link's time is its year.

    Args:
        links: The link count.
        entities: The largest entity count.
    """
    rng = _create_rng(seed)
    link_count = validate_integer("links", links)
    entity_count = validate_integer("entities", entities, 2)
    mean_extra_size = max(validate_positive("mean_size", mean_size) - 2, 0)
    sizes = np.minimum(2 + rng.poisson(mean_extra_size * rng.lognormal(-0.32, 0.8, link_count)), entity_count)
    lab_size = min(int(4 * mean_size) + 1, entity_count)
    lab_count = entity_count // lab_size
    activities = rng.lognormal(0, 0.7, lab_count)
    link_labs = rng.choice(lab_count, link_count, p=activities / activities.sum())
    relative_times = np.sort(rng.random(link_count))

    link_indices = np.repeat(np.arange(link_count), sizes)
    entry_count = len(link_indices)
    origins = rng.random(entry_count)  # up to 0.85 the paper's lab, up to 0.96 the next, and above that anywhere
    labs = link_labs[link_indices] + (origins > 0.85)
    # Half of a lab's authors are its permanent members, and the others are those of the paper's time.
    is_permanent = rng.random(entry_count) < 0.5
    relative_ranks = np.where(is_permanent, 0, relative_times[link_indices] * 0.7) + rng.exponential(0.2, entry_count)
    members = (labs * lab_size + (relative_ranks % 1 * lab_size).astype(int)) % entity_count
    members = np.where(origins > 0.96, rng.integers(entity_count, size=entry_count), members)
    members = _make_members_distinct(members, link_indices, entity_count)

    used_entities, members = np.unique(members, return_inverse=True)
    vocabulary = Vocabulary([f"lab{entity // lab_size}-{entity % lab_size}" for entity in used_entities.tolist()])
    link_set = LinkSet.from_indices(vocabulary, members, sizes, times=2000 + (relative_times * 20).astype(int))
    link_set.notes.clear()
    return link_set


class SimLink(NamedTuple):
    links: LinkSet
    triples: list[tuple[str, ...]]


def _draw_triples(rng: np.random.Generator) -> np.ndarray:
    """Return the incidence matrix [triple_count, entity_count] of triples that share no pair."""
    triples = np.zeros((0, len(SIMLINK_ENTITIES)), dtype=int)
    while len(triples) < SIMLINK_TRIPLE_COUNT:
        triple = rng.permutation(len(SIMLINK_ENTITIES)) < 3
        if (triples @ triple < 2).all():
            triples = np.vstack([triples, triple])
    return triples


def simlink(links: int = 3450, seed: int = 0) -> SimLink:
    """Simulate the SimLink set of Goldenberg, Kubica and Komarek: 26 entities in `links` links of 5.

    Ten planted triples occur whole or singly, but seldom as a bare pair. Each is planted about as often as its pairs
    would occur by chance, so pair counts do not reveal it.
    """
    rng = _create_rng(seed)
    link_count = validate_integer("links", links)
    triples = _draw_triples(rng)
    rows: list[np.ndarray] = []
    while len(rows) < link_count:
        planted = triples[rng.integers(SIMLINK_TRIPLE_COUNT)] if rng.random() < 0.2 else 0
        for _ in range(100):
            link = np.argsort(rng.random(len(SIMLINK_ENTITIES)) - planted)[:SIMLINK_LINK_SIZE]
            has_bare_pair = (triples[:, link].sum(1) == 2).any()
            if not has_bare_pair or rng.random() < 0.02:
                rows.append(rng.permutation(link))
                break
    named_triples = [tuple(SIMLINK_ENTITIES[triple > 0].tolist()) for triple in triples]
    return SimLink(LinkSet(SIMLINK_ENTITIES[rows].tolist()), named_triples)
