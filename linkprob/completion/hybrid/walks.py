"""Truncated random walks from a query over cGraph's weights."""

from linkprob.completion.hybrid.sources import Sources
from linkprob.completion.hybrid.sparse_scores import SparseScores, sum_rows, sum_weighted_rows
from linkprob.completion.queries import Queries


def compute_walks(sources: Sources, queries: Queries, step_count: int) -> list[SparseScores]:
    """Return the walk's distribution over the entities after 1, 2, ..., `step_count` steps from a random member.

    Each step continues only from the `walk_width` × (`step_count` − 1) likeliest entities.
    """
    start_probabilities = 1 / queries.sizes[queries.query_index].float()
    shape = (queries.query_count, sources.entity_count)
    distributions = [sum_rows(sources.transitions, queries.query_index, queries.members, start_probabilities, shape)]
    width = sources.settings.walk_width * (step_count - 1)
    while len(distributions) < step_count:
        top = distributions[-1].find_topk(*shape, width)
        distributions.append(sum_weighted_rows(sources.transitions, top, sources.entity_count))
    return distributions
