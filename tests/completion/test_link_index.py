import torch
from completion_helpers import for_each_seed, make_random_links

import linkprob as lp
from linkprob.completion.link_index import LinkIndex
from linkprob.completion.queries import Queries


def build_index(seed):
    links = lp.LinkSet(make_random_links(seed, entity_count=8))
    index = LinkIndex()
    rows = index.build_index(links, torch.device("cpu")).tolist()
    partials = make_random_links(seed + 1, entity_count=8, link_count=10)
    queries = Queries.from_names(partials, links.vocabulary, "error", torch.device("cpu"))
    return index, dict(zip(rows, map(set, links), strict=True)), partials, queries


@for_each_seed
def test_overlaps_match_set_intersection(seed):
    index, distinct_links, partials, queries = build_index(seed)
    expected = [[len(partial & distinct_links[row]) for row in range(index.link_count)] for partial in partials]
    assert index.count_overlaps(queries).tolist() == expected


@for_each_seed
def test_supersets_match_set_inclusion(seed):
    index, distinct_links, partials, queries = build_index(seed)
    expected = {
        (query, row)
        for query, partial in enumerate(partials)
        for row, link in distinct_links.items()
        if partial <= link
    }
    assert set(map(tuple, torch.stack(index.find_supersets(queries), 1).tolist())) == expected


def test_a_limited_search_reads_the_most_repeated_links():
    links = lp.LinkSet([["a", "b"], ["a", "c"], ["a", "c"], ["a", "d"]])
    index = LinkIndex()
    index.build_index(links, torch.device("cpu"))
    _, link_index = index.find_supersets(Queries.from_matrix(torch.tensor([[0]])), max_link_count=1)
    assert index.repeat_counts[link_index].tolist() == [2]
