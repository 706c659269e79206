"""Which features and training links account for an answer."""

from collections.abc import Mapping
from typing import NamedTuple

import torch
from torch import Tensor

from linkprob.completion.hybrid.feature_set import FeatureSet
from linkprob.completion.hybrid.listwise import LabeledShortlists, ListwiseRanker
from linkprob.completion.hybrid.shortlist import Shortlist
from linkprob.completion.hybrid.unlinked.ranker import UnlinkedRanker
from linkprob.completion.link_index import LinkIndex
from linkprob.completion.queries import Queries
from linkprob.data.vocabulary import Name, Vocabulary

MAX_SUPPORTING_LINK_COUNT = 5


class Explanation(NamedTuple):
    """Why an entity gets its probability.

    Attributes:
        signals: The log-probability that each feature group and each given context column adds, largest first. It is
            empty for an entity outside the shortlist, and for a query with neither members nor context.
        links: Training links that contain the entity and given members, each with its number of repeats.
    """

    entity: Name
    probability: float
    signals: dict[str, float]
    links: list[tuple[tuple[Name, ...], int]]


def compute_importances(
    ranker: ListwiseRanker, shortlists: LabeledShortlists, column_sets: Mapping[str, list[int]]
) -> dict[str, float]:
    """Ablate each set of feature columns, by giving every candidate its shortlist's mean.

    Returns:
        The mean log-probability, within their shortlists, that the answers lose. Answers in the tail are ignored, and
        the result is empty if there are no others.
    """
    features, is_valid, answers = shortlists.select(shortlists.answers < shortlists.is_valid.shape[1])
    if not len(answers):
        return {}
    features = features.float()
    means = (features * is_valid[..., None]).sum(1, keepdim=True) / is_valid.sum(1)[:, None, None]

    def compute_log_likelihood(ablated_columns: list[int]) -> float:
        is_ablated = is_valid.new_zeros(features.shape[2])
        is_ablated[ablated_columns] = True
        candidate_logits = ranker(torch.where(is_ablated, means, features), is_valid)[:, :-1]
        return float(candidate_logits.log_softmax(1).gather(1, answers[:, None]).mean())

    log_likelihood = compute_log_likelihood([])
    return {name: log_likelihood - compute_log_likelihood(columns) for name, columns in column_sets.items()}


@torch.no_grad()
def compute_signals(
    shortlist: Shortlist, entity: Tensor, features: FeatureSet, ranker: ListwiseRanker, unlinked_ranker: UnlinkedRanker
) -> dict[str, float]:
    """Return `Explanation.signals` for the one query of `shortlist`, and `entity`, a Tensor[1]."""
    if not shortlist.sources.counts[entity]:
        return {"attributes": float(unlinked_ranker.compute_log_lifts(shortlist, entity[None]))}
    slots = ((shortlist.candidates == entity) & shortlist.is_valid).nonzero()[:, 1]
    if not len(slots):
        return {}
    context_matches = shortlist.context_matches.items()
    absent_columns = [index.column.name for index, matches in context_matches if not len(matches.ranges.starts)]
    labeled_shortlist = LabeledShortlists(features(shortlist), shortlist.is_valid, slots)
    importances = compute_importances(ranker, labeled_shortlist, features.get_signal_columns(absent_columns))
    return dict(sorted(importances.items(), key=lambda item: -item[1]))


def find_supporting_links(
    index: LinkIndex, query: Queries, entity: Tensor, vocabulary: Vocabulary
) -> list[tuple[tuple[Name, ...], int]]:
    """Return the links of `entity`, a Tensor[1], that share the most members with one query."""
    _, link_indices, _ = index.links.gather_rows(entity)
    overlaps = index.count_overlaps(query)[0, link_indices]
    link_indices = link_indices[overlaps > 0]
    overlaps = overlaps[overlaps > 0]
    # Shorter links, and then more repeated ones, break ties.
    tie_breakers = overlaps / index.sizes[link_indices] / 2 + (1 - 1 / index.repeat_counts[link_indices]) / 100
    order = (overlaps + tie_breakers).argsort(descending=True, stable=True)
    supporting_links = []
    for link_index in link_indices[order[:MAX_SUPPORTING_LINK_COUNT]]:
        _, members, _ = index.members.gather_rows(link_index[None])
        supporting_links.append((tuple(vocabulary.decode(members.cpu().numpy())), int(index.repeat_counts[link_index])))
    return supporting_links
