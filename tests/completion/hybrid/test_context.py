"""Context: which columns are used, their features against brute force, and their effect on the answers."""

from math import log, log1p, sqrt

import numpy as np
import pandas as pd
import pytest
import torch

import linkprob as lp
from linkprob.completion.context import ContextEncoder
from linkprob.completion.hybrid.examples import iterate_folds
from linkprob.completion.hybrid.features.context import ContextFeatures
from linkprob.completion.hybrid.features.history import HistoryFeatures
from linkprob.completion.hybrid.plan import FitPlan, SideInformation
from linkprob.completion.hybrid.shortlist import build_shortlist
from linkprob.completion.hybrid.training_set import build_training_set
from linkprob.completion.queries import Queries
from linkprob.evaluation.completion import evaluate_completers
from linkprob.training.progress import ignore_progress

CPU = torch.device("cpu")
ENTITY_COUNT = 60
COLUMNS = {"customer": "history", "genres": "list", "temperature": "number"}


def make_baskets(link_count, seed=0):
    """Two members are favorites of the customer, one follows a genre, and one the temperature."""
    rng = np.random.default_rng(seed)
    favorites = rng.integers(ENTITY_COUNT, size=(link_count // 12, 3))
    customers = rng.integers(len(favorites), size=link_count)
    genres = rng.integers(4, size=(link_count, 2))
    temperatures = rng.random(link_count)
    members = np.column_stack([*rng.permuted(favorites[customers], axis=1).T[:2], genres[:, 0], 10 + 5 * temperatures])
    context = pd.DataFrame(
        {
            "customer": [f"c{customer}" for customer in customers],
            "genres": [f"g{first};g{second}" for first, second in genres],
            "temperature": temperatures,
            "noise": rng.choice(list("xyz"), link_count),
        }
    )
    context = context.mask(rng.random(context.shape) < 0.05)
    return lp.LinkSet(members.astype(int).tolist(), rng.integers(100, size=link_count), context=context)


def prepare_data(links, columns):
    side = SideInformation(links, ContextEncoder.from_links(links), CPU)
    plan = FitPlan(columns, {}, side.schema, len(links), empty_queries=True)
    return plan.prepare_data(side, use_logistic=False, set_encoder_settings=None)


@pytest.fixture(scope="module")
def split():
    return lp.split(make_baskets(1000), fraction=0.3)[0]


@pytest.fixture(scope="module")
def model(split):
    return lp.create("hybrid", queries=500, shortlist_size=24, min_steps=100, hidden_size=16).fit(split.train)


def test_informative_columns_are_used_and_noise_is_not(model):
    assert model.plan.context == COLUMNS
    assert "Columns left out as the least informative: noise." in model.build_sections()[0].lines


def test_context_raises_the_mrr_and_is_optional(model, split):
    with_context = evaluate_completers([(model, split)])
    without_context = evaluate_completers([(model, split._replace(test=None))])
    assert with_context.values["mrr"] > 1.2 * without_context.values["mrr"]
    assert without_context.values["mrr"] > lp.evaluate(lp.create("cgraph"), [split]).values["mrr"]
    assert with_context.facts["calibration_error"] < 0.1


def test_side_information_that_is_noise_changes_no_score():
    links = make_baskets(150)
    attributes = pd.DataFrame({"weight": np.random.default_rng(0).random(len(links.entities))}, links.entities)
    noisy_links = lp.LinkSet(links, context=links.context[["noise"]], attributes=attributes)
    noisy_model, model = (
        lp.create("hybrid", queries=100, min_steps=5).fit(data) for data in (noisy_links, lp.LinkSet(links))
    )
    assert torch.equal(noisy_model.score(noisy_links[:5]), model.score(list(links)[:5]))


def test_a_query_without_members_is_answered_by_its_customer(model, split):
    table = split.train.to_pandas()
    customer = table.customer.mode()[0]
    top_entity = model.complete([], 1, context={"customer": customer}).entity[0]
    assert top_entity in table[table.customer == customer].entity.value_counts().index[:4]


def test_an_unseen_or_missing_value_is_not_given(model):
    expected = model.score([[10], []])
    for value in ("unseen", None):
        assert torch.equal(model.score([[10], []], context={"customer": value, "temperature": None}), expected)


def test_explain_and_cover_take_the_context(model, split):
    context = {"customer": split.train.context.customer.mode()[0], "temperature": 0.5}
    explanation = model.explain([0], context=context)
    assert explanation.probability == pytest.approx(model.complete([0], context=context).probability[0], rel=1e-4)
    assert {name for name in explanation.signals if ":" in name} == {
        "context: customer",
        "history: customer",
        "context: temperature",
    }
    assert model.cover([0], 0.5, context=context).entity[0] == explanation.entity


def test_a_loaded_model_answers_alike_in_any_batch_and_on_its_own_device(model, split, tmp_path):
    model.save(tmp_path / "model.safetensors")
    loaded_model = lp.load(tmp_path / "model.safetensors")
    queries = split.test[:6]
    with torch.device("meta"):
        scores = torch.cat([loaded_model.score(queries[row : row + 1], "ignore") for row in range(6)])
    torch.testing.assert_close(scores, model.score(queries, "ignore"), atol=0.01, rtol=0)
    np.testing.assert_allclose(scores.exp().sum(1).cpu(), 1, atol=1e-5)


def compute_expected_features(links, row, given, entity):
    """The features of `entity` for a query with the context and time of the link at `row`."""
    table = links.context.assign(time=links.times, members=list(map(set, links)))
    table["has_entity"] = [entity in members for members in table.members]
    query = table.iloc[row]

    own_links = table[table.customer == query.customer].sort_values("time", kind="stable")
    history = own_links[own_links.time <= query.time][::-1].reset_index()
    matches = history[history.has_entity]
    cosines = [len(members & given) / sqrt(len(members) * len(given)) for members in matches.members]
    customer_links = table.dropna(subset="customer")
    inverse_ages = 1 / (0.001 + (query.time - matches.time) / np.ptp(customer_links.time))
    expected_count = len(own_links) * customer_links.has_entity.mean()

    genre_links = table.assign(genres=[list(set(cell.split(";"))) if pd.notna(cell) else [] for cell in table.genres])
    genre_counts = genre_links.explode("genres").groupby("genres").has_entity.sum()

    sorted_links = table.dropna(subset="temperature").sort_values("temperature").reset_index()
    rank = int((sorted_links.temperature < query.temperature).sum())
    margin = int(0.1 * len(sorted_links)) + 1
    window = sorted_links[max(rank - margin, 0) : rank + 1 + margin]
    next_ranks = sorted_links.index[sorted_links.has_entity & (sorted_links.index >= rank)]
    next_distance = next_ranks[0] - rank if len(next_ranks) else len(sorted_links)
    return {
        "history.log_count[customer]": log1p(len(matches)),
        "history.log_slow_decay[customer]": log1p(10 * sum(0.85**lag for lag in matches.index)),
        "history.is_in_last_link[customer]": float(history.has_entity[0]),
        "history.log_cosine[customer]": log1p(30 * sum(cosines)),
        "history.log_inverse_age[customer]": log1p(inverse_ages.sum()),
        "history.log_later_count[customer]": log1p(len(own_links) - len(history)),
        "context.equal_weak_log_lift[customer]": log((own_links.has_entity.sum() + 0.3) / (expected_count + 0.3)),
        "context.log_count[genres]": np.log1p(genre_counts[genre_links.genres[row]]).mean(),
        "context.wide_strong_log_lift[temperature]": log(
            (window.has_entity.sum() + 3) / (len(window) * sorted_links.has_entity.mean() + 3)
        ),
        "context.next_log_proximity[temperature]": log((len(sorted_links) + 1) / (next_distance + 1)),
    }


def test_features_match_brute_force():
    links = make_baskets(60).sort_by_frequency()
    sources = lp.create("hybrid", device="cpu").sources
    sources.fit(prepare_data(links, COLUMNS))
    rows = links.context.dropna().index[:3].to_numpy()
    given = [set(links[row][:2]) for row in rows]
    members = sources.cgraph.encode(given)
    context = ContextEncoder.from_links(links).encode_links(links.select(rows), CPU)
    shortlist = build_shortlist(sources, Queries.from_sizes(members.members, members.sizes, context))
    features = ContextFeatures()(shortlist) | HistoryFeatures()(shortlist)
    for query, row in enumerate(rows):
        for slot in (0, 2, 5, 14):
            entity = links.entities[shortlist.candidates[query, slot]]
            expected = compute_expected_features(links, row, given[query], entity)
            assert {name: float(features[name][query, slot]) for name in expected} == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("fold_index", [0, -3, -1], ids=["random fold", "time window", "last links"])
def test_neither_a_querys_own_link_nor_in_a_forecast_a_later_one_reaches_its_features(fold_index):
    links = make_baskets(120).sort_by_frequency()
    links.context["customer"] = [f"c{row % 60}" for row in range(120)]
    links.times = np.arange(120.0)
    customers = np.arange(120) % 60 + 1
    fold = list(iterate_folds(links, 400, np.random.default_rng(0), customers))[fold_index]
    model = lp.create("hybrid", device="cpu")

    def build_features(links):
        arguments = {"seed": 0, "device": CPU, "checkpoint": model.checkpoint, "progress": ignore_progress}
        training_set = build_training_set(
            prepare_data(links, COLUMNS), model.sources.settings, [fold], query_count=100, **arguments
        )
        return training_set.features, training_set.link_rows

    # The members change in every link outside the fold's training links, except for one whose queries are compared.
    kept_row = fold.held_out_rows[0]
    changed_links = links.select(np.arange(len(links)))
    is_changed = ~np.isin(links.get_link_indices(), [*fold.training_rows, kept_row])
    known_entities = np.unique(links.select(fold.training_rows).members)
    is_changed &= np.isin(links.members, known_entities)
    changed_links.members[is_changed] = np.roll(known_entities, 1)[
        known_entities.searchsorted(links.members[is_changed])
    ]
    expected, link_rows = build_features(links)
    actual, _ = build_features(changed_links)
    assert torch.equal(actual[link_rows == kept_row], expected[link_rows == kept_row])
    assert not torch.equal(actual, expected)


def test_a_held_out_last_link_has_earlier_links_of_its_customer_and_no_later_one():
    links = make_baskets(300)
    customers = np.random.default_rng(0).integers(80, size=300)  # 0 is missing
    for fold in list(iterate_folds(links, 400, np.random.default_rng(0), customers))[-2:]:
        assert customers[fold.held_out_rows].min() > 0
        for row in fold.held_out_rows:
            own_rows = fold.training_rows[customers[fold.training_rows] == customers[row]]
            assert links.times[own_rows].max() <= links.times[row]


def test_a_customer_with_one_link_has_no_history_in_its_queries():
    links = make_baskets(120).sort_by_frequency()
    links.context["customer"] = [f"c{row}" for row in range(120)]
    data = prepare_data(links, {"customer": "history"})
    model = lp.create("hybrid", device="cpu")
    model.sources.fit(data)
    model.features.fit(data, model.sources)
    folds = list(iterate_folds(links, 100, np.random.default_rng(0)))[-2:]
    arguments = {"seed": 0, "device": CPU, "checkpoint": model.checkpoint, "progress": ignore_progress}
    training_set = build_training_set(data, model.sources.settings, folds, query_count=100, **arguments)
    for name in ("history.log_count[customer]", "history.log_link_count[customer]", "context.log_count[customer]"):
        assert not training_set.features[..., model.features.names.index(name)].any()
