import numpy as np
import pytest

import linkprob as lp
from linkprob.evaluation.supplied_links import count_training_occurrences

TRAINING_LINKS = [list("abc"), list("ab"), list("ab"), list("cd")]


def split_test_links(rows, training_times=None, test_times=None):
    return lp.split(lp.LinkSet(TRAINING_LINKS, training_times), "test_file", test=lp.LinkSet(rows, test_times))[0]


@pytest.mark.parametrize("seed", range(3))
def test_occurrences_equal_a_brute_force_count(seed):
    rng = np.random.default_rng(seed)
    train, test = ([rng.permutation(size)[: rng.integers(4)].tolist() for _ in range(60)] for size in (5, 7))
    expected = [list(map(set, train)).count(set(link)) for link in test]
    assert count_training_occurrences(lp.LinkSet(train), lp.LinkSet(test)).tolist() == expected


@pytest.mark.parametrize("rows", [TRAINING_LINKS, [list("ba"), list("dc")]])
def test_a_copy_of_training_links_is_refused(rows):
    with pytest.raises(lp.LinkprobError, match="test links repeat training links"):
        split_test_links(rows)


def test_a_copy_with_the_same_times_is_refused():
    with pytest.raises(lp.LinkprobError, match="test links repeat training links"):
        split_test_links(TRAINING_LINKS, [1, 2, 3, 4], [1, 2, 3, 4])


def test_later_repeats_are_tested_and_counted():
    split = split_test_links(TRAINING_LINKS, [1, 2, 3, 4], [5, 6, 7, 8])
    assert len(split.hidden) == 4
    assert "4 of the 4 test links repeat a training link" in split.notes[0]


def test_a_cumulative_export_is_tested_on_its_additions():
    split = split_test_links([*TRAINING_LINKS, list("ab"), list("ad")])
    test_links = [{*given, hidden} for given, hidden in zip(split.given, split.hidden, strict=True)]
    assert test_links == [set("ab"), set("ad")]
    assert "left out 4 test links" in split.notes[0]
    assert "1 of the 2 test links repeat" in split.notes[1]


def test_training_keeps_every_link():
    assert list(split_test_links([list("ab"), list("ad")]).train) == list(map(tuple, TRAINING_LINKS))


def test_notes_reach_the_metrics_file():
    result = lp.evaluate(lp.create("counting"), [split_test_links([list("ad"), list("a")])])
    assert result.to_json()["notes"] == ["left out 1 test links with fewer than two members"]
