"""Attributes, entities without a link, and exact lists under filters."""

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.kernel_ridge import KernelRidge

import linkprob as lp
from linkprob.completion.hybrid import distribution, sparse_tail
from linkprob.completion.hybrid.attributes.index import AttributeIndex
from linkprob.completion.hybrid.attributes.vectors import encode_attributes
from linkprob.completion.hybrid.shortlist import build_shortlist
from linkprob.completion.hybrid.unlinked.features import describe_as_unlinked

CPU = torch.device("cpu")
FAMILY_COUNT = 20
FAMILY_SIZE = 6  # the last product of each family has no link
SETTINGS = {"queries": 600, "min_steps": 100, "shortlist_size": 16, "head_size": 4, "hidden_size": 16}


def make_catalog():
    rng = np.random.default_rng(0)
    families = np.repeat(np.arange(FAMILY_COUNT), FAMILY_SIZE)
    words = ["".join(rng.choice(list("abcdefghijklmnop"), 6)) for _ in range(FAMILY_COUNT)]
    colors = ["red", "blue", "green", "pink", "white", "black"] * FAMILY_COUNT
    table = pd.DataFrame(
        {
            "description": [f"{color} {words[family]} set" for color, family in zip(colors, families, strict=True)],
            "aisle": [f"a{family}" for family in families],
            "price": families + rng.random(len(families)) / 2,
            "vector": list(rng.normal(size=(FAMILY_COUNT, 8))[families] + rng.normal(size=(len(families), 8)) / 9),
            "noise": rng.random(len(families)),
        },
        index=[f"{family}-{member}" for family in range(FAMILY_COUNT) for member in range(FAMILY_SIZE)],
    )
    table.iloc[[0, 7], :3] = None
    return table


def make_baskets(link_count, attributes):
    rng = np.random.default_rng(1)
    rows = [
        [f"{family}-{member}" for member in rng.choice(FAMILY_SIZE - 1, 3, replace=False)]
        for family in rng.integers(FAMILY_COUNT, size=link_count)
    ]
    return lp.LinkSet(rows, attributes=attributes)


CATALOG = make_catalog()
NEW_PRODUCTS = CATALOG.index[FAMILY_SIZE - 1 :: FAMILY_SIZE].tolist()
PARTIALS = [["1-0"], ["2-1", "2-2"], ["3-5"], ["4-5", "5-1"], CATALOG.index[:100].tolist()]


@pytest.fixture(scope="module")
def model():
    return lp.create("hybrid", **SETTINGS).fit(make_baskets(1500, CATALOG))


@pytest.fixture(scope="module", params=[512, 3], ids=["all scored", "shortlisted"])
def limited_model(request, model):
    limited_model = model.clone(unlinked_shortlist_size=request.param)
    limited_model.load_state_dict(model.state_dict())
    return limited_model.eval()


def test_every_kind_of_informative_column_is_used(model):
    assert set(model.details()["attributes"]) == {"description", "aisle", "price", "vector"}


def test_an_entity_without_a_link_is_ranked_by_its_attributes(limited_model):
    table = limited_model.complete_many([[f"{family}-1"] for family in range(FAMILY_COUNT)], 1, candidates=NEW_PRODUCTS)
    assert table.entity.tolist() == NEW_PRODUCTS
    assert limited_model.explain(["2-1"], "2-5").signals["attributes"] > 0


def test_an_entity_without_a_link_can_be_given(model):
    table = model.complete_many([[name] for name in NEW_PRODUCTS], 1)
    assert [name.split("-")[0] for name in table.entity] == list(map(str, range(FAMILY_COUNT)))


def test_probabilities_sum_to_one_and_only_given_members_have_none(limited_model):
    probabilities = limited_model.score([*PARTIALS, CATALOG.index.difference(NEW_PRODUCTS)]).double().exp().cpu()
    np.testing.assert_allclose(probabilities.sum(1), 1, atol=1e-5)
    assert (probabilities == 0).sum(1).tolist() == [*map(len, PARTIALS), len(CATALOG) - FAMILY_COUNT]


@pytest.mark.parametrize(
    "entity_filter",
    [
        {},
        {"candidates": NEW_PRODUCTS},
        {"candidates": {"price": {"min": 15}}, "exclude": ["16-1"]},
        {"candidates": [CATALOG.index[row::7].tolist() for row in range(len(PARTIALS))]},
        {"exclude": [[f"{family}-{member}" for member in range(5)] for family in range(1, 6)]},
        {"candidates": []},
    ],
)
@pytest.mark.parametrize("prefix_size", [None, 2, 40], ids=["dense tail", "short prefix", "sparse tail"])
def test_short_lists_are_the_exact_top_k(limited_model, entity_filter, prefix_size, monkeypatch):
    if prefix_size:
        monkeypatch.setattr(distribution, "SPARSE_TAIL_COST", 0)
        monkeypatch.setattr(sparse_tail, "PREFIX_SIZE", prefix_size)
    scores = limited_model.score(PARTIALS, **entity_filter).cpu()
    for k in (30,) if prefix_size else (2, 30):
        table = limited_model.complete_many(PARTIALS, k, **entity_filter)
        expected = scores.topk(k).values
        np.testing.assert_allclose(table.score, expected[expected.isfinite()], atol=1e-4)
        entities = limited_model.vocabulary.encode(table.entity.tolist())
        np.testing.assert_allclose(table.score, scores.numpy()[table["query"], entities], atol=1e-4)
        assert not table.duplicated(["query", "entity"]).any()


def test_cover_under_a_filter_assumes_an_allowed_answer(model):
    probabilities = model.complete(["1-0"], 100, candidates=NEW_PRODUCTS).probability
    table = model.cover(["1-0"], 0.99, candidates=NEW_PRODUCTS)
    assert table.probability[:-1].sum() < 0.99 * probabilities.sum() <= table.probability.sum() * (1 + 1e-6)


def test_a_loaded_model_answers_alike_on_its_own_device(model, tmp_path):
    model.save(tmp_path / "model.safetensors")
    with torch.device("meta"):
        scores = lp.load(tmp_path / "model.safetensors").score(PARTIALS)
    assert torch.equal(scores, model.score(PARTIALS))


def test_a_candidate_described_as_unlinked_does_not_use_its_own_count(model):
    candidates = model.tensor(model.vocabulary.encode(["1-1"]))[None]
    sources = lp.create("hybrid", **SETTINGS).sources
    sources.load_state_dict(model.sources.state_dict())
    expected = describe_as_unlinked(build_shortlist(sources, model.encode([["1-2"]])), candidates)
    # Swapping with an entity of another family keeps the totals.
    swapped = model.tensor(model.vocabulary.encode(["1-1", "19-1"]))
    assert sources.counts[swapped[0]] != sources.counts[swapped[1]]
    sources.counts[swapped] = sources.counts[swapped.flip(0)]
    actual = describe_as_unlinked(build_shortlist(sources, model.encode([["1-2"]])), candidates)
    torch.testing.assert_close(actual, expected, atol=0.01, rtol=0)


def test_neighbors_and_ridge_weights_match_brute_force():
    links = make_baskets(500, CATALOG[["vector"]]).sort_by_frequency().add_attribute_entities()
    vectors = encode_attributes(links)
    index = AttributeIndex()
    index.fit(vectors, {"vector": 1.0}, len(CATALOG) - FAMILY_COUNT, CPU)
    points = vectors["vector"].toarray()
    cosines = points[:-FAMILY_COUNT] @ points[-1]
    neighbors = np.argsort(-cosines)[:48]
    neighbors = neighbors[cosines[neighbors] > 0]
    assert index.neighbors[-1, : len(neighbors)].tolist() == neighbors.tolist()
    expected_weights = KernelRidge(alpha=1).fit(points[neighbors], np.eye(len(neighbors))).predict(points[-1:])[0]
    np.testing.assert_allclose(index.ridge_weights[-1, : len(neighbors)], expected_weights, atol=1e-4)


@pytest.mark.parametrize(
    "columns",
    [
        {"description": ["green tea", "strawberry jam", "black tea", "plum jam"]},
        {"size": [1.0, 1.0, 1.0, 1.0]},
        {"size": [None, None, None, None]},
        {"vector": [np.ones(8)] * 4},
    ],
)
def test_a_few_links_with_any_attributes_give_probabilities(columns):
    attributes = pd.DataFrame(columns, ["tea", "jam", "new tea", "new jam"])
    model = lp.create("hybrid").fit(lp.LinkSet([["tea", "milk"], ["jam", "milk"]], attributes=attributes))
    np.testing.assert_allclose(model.score([["tea"], ["new jam"], []]).exp().sum(1).cpu(), 1, atol=1e-5)
    if "description" in columns:
        assert model.complete(["jam"], 1, candidates=["new tea", "new jam"]).entity[0] == "new jam"
