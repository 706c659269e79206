"""Features of an entity that use none of its own links: what a query says about its most similar entities."""

import torch
from torch import Tensor
from torch.nn.functional import embedding, embedding_bag, normalize, pad

from linkprob.completion.hybrid.shortlist import Shortlist, build_shortlist
from linkprob.completion.hybrid.sources import Sources
from linkprob.core.features import Features
from linkprob.ops.device import get_chunk_size

# Saved models' answers depend on these.
SIGNAL_SCALE = 100  # asinh is linear up to about 0.01
MAX_CGRAPH_MEMBER_COUNT = 40  # the rarest, whose rows are the shortest and say the most
POWERS = (2, 5)
MIN_TOTAL_WEIGHT = 1e-6


def _build_signals(shortlist: Shortlist, rows: Tensor) -> dict[str, Tensor]:
    """Return what the queries at `rows` say about each entity, as Tensor[len(rows), entity_count] by name."""
    sources = shortlist.sources
    queries = shortlist.given_queries.select(rows)
    zeros = sources.counts.new_zeros(len(rows), sources.entity_count)
    member_values = {
        "members": zeros.new_ones(()),
        "members_rarity": (sources.link_count / (sources.counts[queries.members] + 1)).log().square() / 25,
        "members_distinctness": 1 / (sources.attributes.similarities[queries.members].square().sum(1) + 0.5),
    }
    cells = (queries.query_index, queries.members)
    signals = {name: zeros.index_put(cells, values) for name, values in member_values.items()}

    inverse_frequencies = sources.counts.sum() / (sources.counts + 3)
    rarest = shortlist.queries.select(rows).select_rarest(MAX_CGRAPH_MEMBER_COUNT)
    log_lifts = sources.cgraph(rarest).mul_(inverse_frequencies).log1p_()
    signals["cgraph"] = (log_lifts - log_lifts.sum(1, keepdim=True) / sources.counts.count_nonzero()) / 10
    ease_scores = shortlist.ease_scores[rows]
    signals["ease"] = 3 * pad(ease_scores, (0, sources.entity_count - ease_scores.shape[1]))
    for index, matches in shortlist.context_matches.items():
        entities, scores = (values[rows] for values in matches.nominations)
        signals[f"context[{index.column.name}]"] = zeros.scatter_add(1, entities, scores.clamp(min=0).log1p())
    return signals


def _compute_neighbor_weights(sources: Sources, entities: Tensor) -> dict[str, Tensor]:
    """Return Tensor[len(entities), neighbor_count] for each way of weighting the neighbors."""
    similarities = sources.attributes.similarities[entities]
    weights = {f"power_{power}": similarities**power for power in POWERS}
    return weights | {"ridge": sources.attributes.ridge_weights[entities]}


def _aggregate_signals(shortlist: Shortlist, candidates: Tensor, rows: Tensor) -> Features:
    """Sum each signal over the neighbors of `candidates`, which belong to the queries at `rows`."""
    sources = shortlist.sources
    signals = _build_signals(shortlist, rows)
    table = torch.stack(list(signals.values()), 2).flatten(0, 1)
    row_offsets = torch.arange(len(rows), dtype=torch.int32, device=sources.device) * sources.entity_count
    cells = embedding(candidates, sources.attributes.neighbors).add_(row_offsets[:, None, None]).flatten(0, 1)
    entities, inverse = candidates.flatten().unique(return_inverse=True)
    features = {}
    for weighting, weights in _compute_neighbor_weights(sources, entities).items():
        sums = embedding_bag(cells, table, mode="sum", per_sample_weights=weights.index_select(0, inverse))
        totals = weights.sum(1).clamp(min=MIN_TOTAL_WEIGHT)[inverse]
        for name, values in zip(signals, sums.T, strict=True):
            is_sum = name.startswith("members") or weighting == "ridge"  # the other signals are averaged
            features[f"{name}.{weighting}"] = values if is_sum else values / totals
    return {name: (SIGNAL_SCALE * values).asinh().view(candidates.shape) for name, values in features.items()}


def _describe_neighbors(sources: Sources, candidates: Tensor) -> Features:
    """Return the features that do not depend on the query. They predict a candidate's popularity."""
    entities, inverse = candidates.unique(return_inverse=True)
    similarities = sources.attributes.similarities[entities]
    counts = sources.counts[sources.attributes.neighbors[entities]]
    mean_log_count = sources.counts.log1p().sum() / sources.counts.count_nonzero()
    features = {"neighbors.max_similarity": similarities.amax(1), "neighbors.mean_similarity": similarities.mean(1)}
    for weighting, weights in _compute_neighbor_weights(sources, entities).items():
        linked_weights = weights * (counts > 0)
        if weighting != "ridge":
            linked_weights = normalize(linked_weights, p=1, dim=1)
            features[f"neighbors.{weighting}_log_mean_count"] = (linked_weights * counts).sum(1).log1p()
        features[f"neighbors.{weighting}_mean_log_count"] = (linked_weights * (counts.log1p() - mean_log_count)).sum(1)
    return {name: values.take(inverse) for name, values in features.items()}


def describe_as_unlinked(shortlist: Shortlist, candidates: Tensor) -> Features:
    """Return features of `candidates`, a Tensor[query_count, width], that use none of a candidate's own counts."""
    sources = shortlist.sources
    queries = shortlist.given_queries
    query_cost = 2 * sources.entity_count + candidates.shape[1] * sources.attributes.neighbors.shape[1]
    chunk_size = max(get_chunk_size(sources.device) // 2 // query_cost, 1)
    row_chunks = torch.arange(queries.query_count, device=sources.device).split(chunk_size)
    chunks = [_aggregate_signals(shortlist, candidates[rows], rows) for rows in row_chunks]
    features = {name: torch.cat([chunk[name] for chunk in chunks]) for name in chunks[0]}
    features |= _describe_neighbors(sources, candidates)
    for column, cosines in sources.attributes.compare_embeddings(queries, candidates).items():
        features[f"members.mean_cosine[{column}]"] = cosines
    features["query.log_size"] = queries.sizes[:, None].float().log1p().expand_as(candidates)
    return features


def list_unlinked_features(sources: Sources) -> list[str]:
    """Return the names that `describe_as_unlinked` gives, in order."""
    shortlist = build_shortlist(sources, sources.cgraph.encode([[]]))
    return list(describe_as_unlinked(shortlist, shortlist.candidates))
