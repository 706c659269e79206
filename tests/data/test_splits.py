import numpy as np
import pandas as pd
import pytest
import torch

import linkprob as lp
from linkprob.data import simulate, splits
from linkprob.errors import TooLargeError


@pytest.fixture
def disjoint_links():
    return lp.LinkSet([(row, row + 1000, row + 2000) for row in range(300)], times=np.arange(300) // 10)


def test_folds_test_every_link_once(disjoint_links):
    folds = lp.split(disjoint_links, "kfold", folds=3)
    assert sorted(hidden % 1000 for fold in folds for hidden in fold.hidden) == list(range(300))


def test_any_member_may_be_hidden(disjoint_links):
    (split,) = lp.split(disjoint_links)
    assert {hidden // 1000 for hidden in split.hidden} == {0, 1, 2}


@pytest.mark.parametrize("protocol", ["random", "kfold", "chronological"])
def test_test_links_are_not_trained_on(protocol, disjoint_links):
    split = lp.split(disjoint_links, protocol)[0]
    assert not set(split.hidden) & {member for link in split.train for member in link}


def test_a_chronological_split_tests_the_latest_links(disjoint_links):
    (split,) = lp.split(disjoint_links, "chronological")
    assert len(split.train) == min(hidden % 1000 for hidden in split.hidden) == 240


def test_the_seed_determines_the_split(disjoint_links):
    first, repeated, other = (lp.split(disjoint_links, seed=seed)[0].hidden for seed in (4, 4, 0))
    assert first == repeated != other


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("protocol", ["hidden_pairs", "removed_edges", "chronological"])
def test_reversed_and_repeated_edges_never_leak(protocol, seed):
    rng = np.random.default_rng(seed)
    edges = rng.integers(25, size=(90, 2)).tolist()
    edges += [edge[::-1] for edge in edges] + edges
    network = lp.Network(edges, times=rng.integers(50, size=270))
    (split,) = lp.split(network, protocol, seed)
    test_pairs = list(map(frozenset, network.decode_pairs(split.pairs)))
    assert len(set(test_pairs)) == len(test_pairs)
    assert not set(test_pairs) & set(map(frozenset, split.train.edges))
    assert [pair in set(map(frozenset, edges)) for pair in test_pairs] == split.labels.tolist()
    assert set(map(frozenset, split.train.unknown)) == (set(test_pairs) if protocol == "hidden_pairs" else set())
    if protocol == "chronological":
        assert (network.times <= split.train.times.max()).sum() == split.train.edge_count


@pytest.mark.parametrize("protocol", ["hidden_pairs", "removed_edges"])
def test_a_tiny_network_gets_a_testable_split_for_every_seed(protocol):
    triangle_with_leaves = lp.Network([(0, 1), (1, 2), (2, 0), (0, 3), (1, 4), (2, 5)])
    assert all(lp.split(triangle_with_leaves, protocol, seed)[0].is_testable() for seed in range(20))


def test_a_run_hides_both_directions_of_its_pairs():
    network = simulate.latent_clusters(20, directed=True).network
    for split in splits.split_hidden_pair_runs(network, runs=3, pairs=5):
        test_pairs = network.decode_pairs(split.pairs)
        assert len(test_pairs) == 10
        assert set(test_pairs) == {pair[::-1] for pair in test_pairs} == set(split.train.unknown)
        assert split.labels.tolist() == [pair in network.edges for pair in test_pairs]


def test_splits_built_by_position_have_no_notes(links, network):
    assert splits.LinkSplit(links, [], []).notes == []
    assert splits.PairSplit(network, torch.zeros(2, 0), torch.zeros(0), True).notes == []


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"seed": 10**20}, "seed must be an integer"),
        ({"seed": -1}, "seed must be an integer"),
        ({"fraction": 1}, "fraction must be"),
        ({"fracton": 0.5}, "Did you mean 'fraction'"),
        ({"protocol": "removed_edges"}, "protocol for a link set must be"),
        ({"protocol": "kfold", "folds": 10**12}, "Too little data"),
        ({"protocol": "test_file", "test": [["a", "b"]]}, "test must be a LinkSet"),
    ],
)
def test_invalid_options_are_refused(options, message, links):
    with pytest.raises(lp.LinkprobError, match=message):
        lp.split(links, **options)


def test_a_chronological_split_needs_times(network):
    with pytest.raises(lp.LinkprobError, match="time='COLUMN'"):
        lp.split(network, "chronological")


def test_too_many_hidden_pairs_are_refused(network, monkeypatch):
    monkeypatch.setattr(splits.pairs, "MAX_HIDDEN_PAIRS", 10)
    with pytest.raises(TooLargeError, match="removed_edges"):
        lp.split(network, "hidden_pairs")


def build_orders(customers, times=None):
    rows = [(f"order {row}", "tea") for row in range(len(customers))]
    return lp.LinkSet(rows, times, context=pd.DataFrame({"customer": customers}))


@pytest.mark.parametrize("seed", range(3))
def test_each_returning_customers_last_link_is_held_out(seed):
    rng = np.random.default_rng(seed)
    customers = rng.integers(20, size=40)
    times = rng.integers(4, size=40)
    links = build_orders(customers, times)
    histories = [sorted(np.flatnonzero(customers == customer), key=times.__getitem__) for customer in range(20)]
    expected = {links[history[-1]] for history in histories if len(history) > 1}
    (split,) = lp.split(links, "last_link", max_queries=3)
    assert set(split.train) == set(links) - expected
    assert len(split.hidden) == 3
    assert all(tuple(sorted(split.get_test_link(row))) in expected for row in range(3))


def test_last_links_follow_the_row_order_without_times():
    (split,) = lp.split(build_orders(["a", None, "a", "b", None, "", ""]), "last_link")
    assert set(split.get_test_link(0)) == {"order 2", "tea"}
    assert "no times" in split.notes[1]
    assert split.notes[2].startswith("4 links have no value of 'customer'")


def test_one_of_several_context_columns_must_be_named_or_be_the_customer():
    links = lp.LinkSet([[0, 1], [1, 2], [0, 2]], context=pd.DataFrame({"shop": [1, 1, 2], "customer": [1, 2, 2]}))
    assert list(lp.split(links, "last_link", column="shop")[0].train) == [(0, 1), (0, 2)]
    assert list(lp.split(links, "last_link")[0].train) == [(0, 1), (1, 2)]
    links.context.columns = ["shop", "venue"]
    with pytest.raises(lp.LinkprobError, match="column must be one of shop, venue"):
        lp.split(links, "last_link")


def test_last_links_need_a_context(links):
    with pytest.raises(lp.LinkprobError, match="context='COLUMN'"):
        lp.split(links, "last_link")


@pytest.mark.parametrize("protocol", ["random", "kfold", "chronological"])
def test_max_given_changes_only_the_given_members(protocol, links):
    for split, whole_split in zip(lp.split(links, protocol, max_given=2), lp.split(links, protocol), strict=True):
        assert split.hidden == whole_split.hidden
        for row, given in enumerate(whole_split.given):
            assert len(split.given[row]) == min(len(given), 2)
            assert sorted(split.get_test_link(row)) == sorted(whole_split.get_test_link(row))


def test_the_given_member_is_drawn_uniformly():
    (split,) = lp.split(lp.LinkSet([["a", "b", "c"]] * 1500), max_given=1)
    assert all(70 < split.given.count((name,)) < 130 for name in "abc")


def test_a_query_has_the_id_context_and_time_of_its_link():
    rows = [[f"a{row}", f"b{row}"] for row in range(20)]
    context = pd.DataFrame({"customer": [f"c{row % 4}" for row in range(20)]})
    links = lp.LinkSet(rows, times=range(20), ids=range(20), context=context)
    for protocol in ("random", "kfold", "chronological", "last_link"):
        for split in lp.split(links, protocol):
            test_rows = [int(name[1:]) for name in split.hidden]
            assert split.test.ids.tolist() == split.test.times.tolist() == test_rows
            assert split.test.context["customer"].tolist() == [f"c{row % 4}" for row in test_rows]


@pytest.mark.parametrize(("options", "expected_times"), [({"fraction": 0.3}, [1, 2, 4]), ({"cutoff": 3}, [1, 2])])
def test_later_events_of_a_training_edge_are_held_out(options, expected_times):
    edges = [(0, 1), (1, 2), (0, 1), (2, 3), (1, 2), (0, 1)]
    network = lp.Network(edges, times=[1, 2, 4, 5, 5, 6], weights=[1] * 6)
    (split,) = lp.split(network, "chronological", **options)
    assert split.train.events.times.tolist() == expected_times
    assert split.train.weights.sum() == len(expected_times)
    assert (network.prediction_target, split.train.prediction_target) == (None, "future")
