"""Votes of training links for their members."""

from torch import Tensor

from linkprob.completion.hybrid.sources import Sources
from linkprob.completion.hybrid.sparse_scores import SparseScores, SparseVotes, find_given_keys
from linkprob.completion.queries import Queries
from linkprob.ops.segments import expand_ranges, scatter_sum


def _find_similar_links(sources: Sources, queries: Queries, rarities: Tensor) -> tuple[Tensor, Tensor]:
    """Return (query index, link index) for each query's `neighbor_count` most similar links."""
    index = sources.index
    quotas = sources.settings.max_links_read // queries.sizes[queries.query_index] + 1
    read_counts = index.links.get_row_sizes(queries.members).minimum(quotas)
    member_indices, entry_indices = expand_ranges(index.links.offsets[queries.members], read_counts)
    key_offsets = (queries.query_index * index.link_count).index_select(0, member_indices)
    keys, shared_rarities = SparseScores.from_entries(
        key_offsets.add_(index.links.columns.index_select(0, entry_indices)),
        rarities[queries.members].index_select(0, member_indices),
        queries.query_count * index.link_count,
    )
    query_index = keys // index.link_count
    link_index = keys - query_index * index.link_count
    total_sizes = index.sizes.index_select(0, link_index) + queries.sizes.float().index_select(0, query_index)
    similarities = shared_rarities.square() / total_sizes * sources.repeat_weights.index_select(0, link_index)
    top = SparseScores(keys, similarities).find_topk(
        queries.query_count, index.link_count, sources.settings.neighbor_count
    )
    query_index, ranks = (top.scores > 0).nonzero().T
    return query_index, top.columns[query_index, ranks]


def compute_neighbor_votes(sources: Sources, queries: Queries) -> SparseVotes:
    """Each link that is similar to the query votes for its other members, with several measures of similarity."""
    index = sources.index
    rarities = (sources.link_count / sources.counts.clamp(min=1)).log1p()
    query_index, link_index = _find_similar_links(sources, queries, rarities)
    voter_indices, entities, _ = index.members.gather_rows(link_index)
    keys = (query_index * sources.entity_count).index_select(0, voter_indices).add_(entities)
    is_given = find_given_keys(queries, keys, sources.entity_count)

    shared_counts = scatter_sum(voter_indices, is_given.float(), len(link_index))
    shared_rarities = scatter_sum(voter_indices, is_given * rarities.index_select(0, entities), len(link_index))
    extra_counts = (index.sizes[link_index] - shared_counts).clamp(min=1)
    absent_counts = queries.sizes[query_index] - shared_counts
    # The Jaccard index and the Hamming distance compare the link with the query plus the candidate.
    jaccard_indices = shared_counts / (shared_counts + extra_counts + absent_counts - 1)
    coverages = shared_rarities / queries.compute_sum(rarities[queries.members])[query_index]
    similarities = {
        "divided_coverage": coverages**2 / extra_counts,
        "jaccard_2": jaccard_indices**2,
        "jaccard_5": jaccard_indices**5,
        "hamming": (1 - extra_counts - absent_counts).exp(),
        "coverage_4": coverages**4,
    }
    repeat_counts = index.repeat_counts[link_index]
    votes = {name: values * repeat_counts for name, values in similarities.items()}
    if sources.has_times:
        votes["recent_jaccard_3"] = jaccard_indices**3 * sources.link_recency[link_index]
    entries = (~is_given).nonzero()[:, 0]
    key_count = queries.query_count * sources.entity_count
    return SparseVotes.from_voters(
        keys.index_select(0, entries), voter_indices.index_select(0, entries), votes, key_count
    )


def compute_superset_votes(sources: Sources, queries: Queries) -> SparseVotes:
    """Each link that contains the whole query votes for its members."""
    index = sources.index
    query_index, link_index = index.find_supersets(queries, sources.settings.max_links_read)
    extra_counts = (index.sizes[link_index] - queries.sizes[query_index]).clamp(min=1)
    repeat_counts = index.repeat_counts[link_index]
    votes = {
        "exact_count": (extra_counts == 1) * repeat_counts,
        "count": repeat_counts,
        "divided_count": 1 / extra_counts * repeat_counts,
    }
    voter_indices, entities, _ = index.members.gather_rows(link_index)
    keys = (query_index * sources.entity_count).index_select(0, voter_indices).add_(entities)
    return SparseVotes.from_voters(keys, voter_indices, votes, queries.query_count * sources.entity_count)
