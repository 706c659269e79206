from completion_helpers import assert_scores_match, for_each_seed, make_random_links

import linkprob as lp


@for_each_seed
def test_nearest_links_divide_their_votes(seed):
    links = make_random_links(seed, 30, 25)

    def count_votes(query, entity):
        voters = [link for link in links if link - query]
        min_distance = min(len(link ^ query) for link in voters)
        return sum(1 / len(link - query) for link in voters if len(link ^ query) == min_distance and entity in link)

    assert_scores_match(lp.create("nearest_neighbor").fit(lp.LinkSet(links)), count_votes, seed)
