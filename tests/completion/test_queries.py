from itertools import combinations

import numpy as np
import pytest
import torch
from completion_helpers import for_each_seed

from linkprob.completion.queries import Queries
from linkprob.data.vocabulary import Vocabulary


def make_queries(seed):
    rng = np.random.default_rng(seed)
    rows = [rng.choice(20, size, replace=False).tolist() for size in [0, *rng.integers(0, 6, 10), 0]]
    members = torch.tensor([member for row in rows for member in row])
    return rows, Queries.from_sizes(members, torch.tensor([len(row) for row in rows]))


def get_rows(queries):
    return [queries.members[queries.query_index == row].tolist() for row in range(queries.query_count)]


def test_names_are_deduplicated_and_unknown_ones_can_be_dropped():
    partials = [["b", "x", "a", "b"], ["x"], ["c"]]
    queries = Queries.from_names(partials, Vocabulary(["a", "b", "c"]), "ignore", torch.device("cpu"))
    assert get_rows(queries) == [[1, 0], [], [2]]
    assert queries.offsets.tolist() == [0, 2, 2, 3]


@for_each_seed
def test_sum_and_mean_match_numpy(seed):
    rows, queries = make_queries(seed)
    table = torch.rand(20, 3, generator=torch.Generator().manual_seed(seed))
    sums = np.array([table.numpy()[row].sum(0) for row in rows])
    sizes = np.array([[max(len(row), 1)] for row in rows])
    np.testing.assert_allclose(queries.compute_sum(table[queries.members]), sums, rtol=1e-6)
    np.testing.assert_allclose(queries.compute_mean(table[queries.members]), sums / sizes, rtol=1e-6)


@for_each_seed
@pytest.mark.parametrize(("reduction", "reduce"), [("amin", min), ("amax", max)])
def test_reduce_members_gives_zero_for_an_empty_query(seed, reduction, reduce):
    rows, queries = make_queries(seed)
    results = queries.reduce_members(queries.members[:, None] + 1, reduction)
    assert results[:, 0].tolist() == [reduce(row, default=-1) + 1 for row in rows]


@for_each_seed
def test_entry_pairs_are_the_combinations_within_each_query(seed):
    rows, queries = make_queries(seed)
    pairs = zip(*(queries.members[entries].tolist() for entries in queries.get_entry_pairs()), strict=True)
    assert list(pairs) == [pair for row in rows for pair in combinations(row, 2)]


@for_each_seed
def test_select_rarest_keeps_the_highest_indices(seed):
    rows, queries = make_queries(seed)
    assert get_rows(queries.select_rarest(2)) == [sorted(row, reverse=True)[:2] for row in rows]


@for_each_seed
def test_select_and_split_keep_the_members(seed):
    rows, queries = make_queries(seed)
    assert get_rows(queries.select(torch.tensor([5, 0, 5]))) == [rows[5], rows[0], rows[5]]
    assert [get_rows(chunk) for chunk in queries.split([(0, 4), (4, 12)])] == [rows[:4], rows[4:]]
