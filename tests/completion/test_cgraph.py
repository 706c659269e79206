import numpy as np
import pytest
from completion_helpers import assert_scores_match, for_each_seed, make_random_links

import linkprob as lp
from linkprob.completion import dense_row_sums
from linkprob.ops import device


@for_each_seed
@pytest.mark.parametrize("is_weighted", [False, True])
def test_scores_match_the_formula(seed, is_weighted):
    links = make_random_links(seed, 20, 30)
    times = np.arange(30.0)
    weights = 0.5 ** ((29 - times) / 7) * ([2, 0.5, 1] * 10) if is_weighted else np.ones(30)

    def sum_weights(*pair):
        return sum(weight / (len(link) - 1) for link, weight in zip(links, weights, strict=True) if {*pair} <= link)

    def compute_score(query, entity):
        outside_sums = {member: sum(sum_weights(member, other) for other in set(range(20)) - query) for member in query}
        return np.mean([sum_weights(member, entity) / (outside_sums[member] or 1) for member in query])

    settings = {"half_life": 7, "type_weights": {"x": 2, "y": 0.5}} if is_weighted else {}
    model = lp.create("cgraph", **settings).fit(lp.LinkSet(links, times, ["x", "y", "z"] * 10))
    assert_scores_match(model, compute_score, seed)


@for_each_seed
def test_dense_sums_of_long_queries_match_pair_lookups(seed, monkeypatch):
    links = [*make_random_links(seed, 30, 40), {100, 101, 102}]  # the last has no neighbor outside itself
    model = lp.create("cgraph").fit(lp.LinkSet(links))
    queries = model.encode([*links, model.entities[1:]])
    expected = model.compute_member_weights(queries)
    monkeypatch.setattr(device, "CPU_CHUNK_SIZE", 50)
    monkeypatch.setattr(dense_row_sums, "MAX_SHORT_QUERY_SIZE", 0)
    monkeypatch.setattr(dense_row_sums, "MAX_BLOCK_CELL_COUNT", 0)
    monkeypatch.setattr(dense_row_sums, "MIN_BLOCK_WIDTH", 7)
    np.testing.assert_allclose(model.compute_member_weights(queries).cpu(), expected.cpu(), rtol=1e-6)


def test_drifting_pairs_get_a_short_half_life():
    rng = np.random.default_rng(0)
    pairs = [(first, 20 + (first + period) % 20) for period in range(10) for first in rng.integers(20, size=100)]
    links = lp.LinkSet(pairs[:850] + pairs[800:850] * 3, times=np.arange(1000) / 10)
    assert lp.create("cgraph", half_life="auto").fit(links).details()["half_life"] < 40


@pytest.mark.parametrize(
    ("noise_count", "rare_type", "weights"), [(550, "noise", [0.1, 0.3]), (700, "real", [3.0, 10.0])]
)
def test_a_noise_type_gets_less_weight_than_a_predictive_one(noise_count, rare_type, weights):
    rng = np.random.default_rng(0)
    real_pairs = [(first, first + 300) for first in range(300)] * 2
    noise_pairs = [rng.choice(600, 2, replace=False).tolist() for _ in range(noise_count)]
    links = lp.LinkSet(real_pairs + noise_pairs, types=["real"] * 600 + ["noise"] * noise_count)
    type_weights = lp.create("cgraph", type_weights="auto").fit(links).details()["type_weights"]
    assert list(type_weights) == [rare_type]
    assert type_weights[rare_type] in weights


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"half_life": 3}, "half_life needs a time .* time='COLUMN'"),
        ({"type_weights": {"talk": 2}}, "type_weights needs a type .* type='COLUMN'"),
        ({"type_weights": {"talk": 0}}, r"type_weights\[talk\] must be a number above 0"),
        ({"type_weights": 2}, "type_weights must be auto or a weight for each type"),
    ],
)
def test_invalid_settings_are_refused(settings, message):
    with pytest.raises(lp.LinkprobError, match=message):
        lp.create("cgraph", **settings).fit(lp.LinkSet([[1, 2]]))


def test_auto_settings_need_no_times_or_types():
    model = lp.create("cgraph", half_life="auto", type_weights="auto").fit(lp.LinkSet(make_random_links(0)))
    assert model.details() == {"half_life": None, "type_weights": None}
