"""A held-out link never reaches its own features."""

from itertools import combinations

import numpy as np
import pytest
import torch
from completion_helpers import for_each_seed, make_random_links

import linkprob as lp
from linkprob.completion.hybrid.examples import iterate_folds, sample_examples
from linkprob.completion.hybrid.sources import SourceData
from linkprob.completion.hybrid.training_set import build_training_set
from linkprob.training.progress import ignore_progress

CPU = torch.device("cpu")


def make_timed_links(seed):
    return lp.LinkSet(make_random_links(seed, 40, 200), times=np.random.default_rng(seed).integers(50, size=200))


def build_examples(links, folds):
    model = lp.create("hybrid", device="cpu")
    return build_training_set(
        SourceData(links, time_span=50.0),
        model.sources.settings,
        folds,
        query_count=400,
        seed=0,
        device=CPU,
        checkpoint=model.checkpoint,
        progress=ignore_progress,
    )


@for_each_seed
def test_folds_never_train_on_held_out_links(seed):
    for fold in iterate_folds(make_timed_links(seed), 300, np.random.default_rng(seed)):
        assert len(fold.held_out_rows)
        assert set(fold.training_rows).isdisjoint(fold.held_out_rows)


@for_each_seed
def test_time_windows_train_on_earlier_links_only(seed):
    links = make_timed_links(seed)
    for fold in list(iterate_folds(links, 1000, np.random.default_rng(seed)))[-4:]:
        assert links.times[fold.training_rows].max() < links.times[fold.held_out_rows].min()


@for_each_seed
def test_an_example_is_part_of_its_link_and_hides_another_member(seed):
    links = make_timed_links(seed)
    rng = np.random.default_rng(seed)
    fold = next(iterate_folds(links, 300, rng))
    known_entities = set(links.select(fold.training_rows).members.tolist())
    is_linked_entity = links.select(fold.training_rows).count_entities() > 0
    examples = sample_examples(SourceData(links), fold.held_out_rows, is_linked_entity, 3, rng, CPU)
    assert set(examples.link_rows.tolist()) <= set(fold.held_out_rows)
    for query, given in enumerate(examples.queries.members.split(examples.queries.sizes.tolist())):
        link = set(links.vocabulary.encode(links[int(examples.link_rows[query])]).tolist()) & known_entities
        members = [*given.tolist(), int(examples.hidden_members[query])]
        assert len(set(members)) == len(members) > 1
        assert set(members) <= link
        assert bool(examples.is_complete[query]) == (set(members) == link)


def test_a_pair_that_occurs_once_has_no_count_in_its_own_features():
    pairs = np.random.default_rng(0).permutation(list(combinations(range(25), 2)))[:200]
    links = lp.LinkSet(pairs.tolist(), times=np.arange(200) / 4).sort_by_frequency()
    names = lp.create("hybrid", queries=100, min_steps=1).fit(links).feature_names
    training_set = build_examples(links, list(iterate_folds(links, 400, np.random.default_rng(0))))
    answer_features = training_set.features[torch.arange(len(training_set.answers)), training_set.answers].float()
    for name, value_without_link in {
        "pairs.log_total_count": 0,
        "repetition.log_count": np.log(0.1),
        "higher_order.log_count": np.log(0.1),
        "similar_links.log_hamming": np.log(1e-4),
        "time.log_cgraph_long": np.log(1e-6),
    }.items():
        np.testing.assert_allclose(answer_features[:, names.index(name)], value_without_link, atol=0.01)


@pytest.mark.parametrize("fold_index", [0, -1], ids=["random fold", "time window"])
def test_no_feature_depends_on_another_held_out_link(fold_index):
    members = make_random_links(0, 40, 200)
    times = np.arange(200) / 4
    types = np.array(["x", "y"] * 100)
    links = lp.LinkSet(members, times, types)
    fold = list(iterate_folds(links, 400, np.random.default_rng(0)))[fold_index]
    expected = build_examples(links, [fold])

    # Change the time and type of every held-out link, and the members of the last.
    changed_row = fold.held_out_rows[-1]
    changed_links = links.select(np.arange(len(links)))
    changed_links.times[fold.held_out_rows] += 1000
    changed_links.types[fold.held_out_rows] = "z"
    changed_links.members[links.offsets[changed_row] : links.offsets[changed_row + 1]] = range(links.sizes[changed_row])
    actual = build_examples(changed_links, [fold])

    is_unchanged = expected.link_rows != changed_row
    assert torch.equal(actual.features[is_unchanged], expected.features[is_unchanged])
    assert not torch.equal(actual.features, expected.features)
