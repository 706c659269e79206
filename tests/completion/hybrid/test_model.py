import inspect

import numpy as np
import pytest
import torch

import linkprob as lp
from linkprob.completion.hidden_members import rank_hidden_members
from linkprob.completion.hybrid import Hybrid
from linkprob.completion.hybrid import model as hybrid
from linkprob.completion.hybrid.shortlist import build_shortlist
from linkprob.data import simulate
from linkprob.evaluation.completion import evaluate_completers

QUICK_SETTINGS = {"queries": 100, "min_steps": 5}


@pytest.fixture(scope="module")
def split():
    links = simulate.teams(3000, 400, seed=2)
    links.types = np.array(["paper", "talk"] * 1500)
    return lp.split(links, fraction=0.4)[0]


@pytest.fixture(scope="module")
def model(split):
    return lp.create("hybrid", queries=3000).fit(split.train)


@pytest.fixture(scope="module")
def result(model, split):
    return evaluate_completers([(model, split)])


def make_random_baskets(basket_count):
    rng = np.random.default_rng(0)
    return lp.LinkSet([rng.choice(200, 4, replace=False).tolist() for _ in range(basket_count)])


def test_hybrid_beats_cgraph(result, split):
    assert result.values["mrr"] > lp.evaluate(lp.create("cgraph"), [split]).values["mrr"]


def test_top_probabilities_are_calibrated(result):
    assert result.facts["calibration_error"] < 0.04


def test_only_given_members_have_probability_zero(model, split):
    probabilities = model.score(split.given[:50], "ignore").exp()
    np.testing.assert_allclose(probabilities.sum(1).cpu(), 1, atol=1e-5)
    given_count = sum(name in model.vocabulary for given in split.given[:50] for name in given)
    assert int((probabilities == 0).sum()) == given_count


@pytest.mark.parametrize("tail_bias", [0, 30])
@pytest.mark.parametrize("shortlist_size", [5, 128])
def test_probabilities_sum_to_one_and_agree_with_short_lists_whatever_the_tail_logit(shortlist_size, tail_bias):
    baskets = make_random_baskets(1000)
    model = lp.create("hybrid", shortlist_size=shortlist_size, **QUICK_SETTINGS).fit(baskets)
    model.ranker.tail_ranker.bias2.data += tail_bias
    partials = [(), *(basket[1:] for basket in list(baskets)[:30]), baskets.entities[:150]]
    scores = model.score(partials).cpu()
    np.testing.assert_allclose(scores.exp().sum(1), 1, atol=1e-5)
    for k in (5, 20, 40):
        np.testing.assert_allclose(model.complete_many(partials, k).score, scores.topk(k).values.flatten(), atol=1e-5)
    assert len(model.cover(partials[1], 0.5)) <= 100


def test_cover_is_the_shortest_list_and_has_its_stated_coverage(model, split):
    _, rows = rank_hidden_members(model, split)
    probabilities = model.score([split.given[row] for row in rows[:300]], "ignore").exp().cpu().numpy()
    sorted_probabilities = -np.sort(-probabilities)
    lengths = (sorted_probabilities.cumsum(1) < 0.8).sum(1) + 1
    assert [len(model.cover(split.given[row], 0.8, "ignore")) for row in rows[:5]] == lengths[:5].tolist()
    answers = model.vocabulary.encode([split.hidden[row] for row in rows[:300]])
    is_covered = probabilities[range(300), answers] >= sorted_probabilities[range(300), lengths - 1]
    assert 0.73 < np.mean(is_covered) < 0.9


def test_explanation_is_of_the_top_answer(model, split):
    given = split.train[0][:2]
    explanation = model.explain(given)
    top = model.complete(given, 1).iloc[0]
    assert explanation.entity == top.entity
    assert explanation.probability == pytest.approx(top.probability, rel=1e-5)


def test_explanation_ranks_the_signals(model, split):
    signals = model.explain(split.train[0][:2]).signals
    assert list(signals.values()) == sorted(signals.values(), reverse=True)
    assert max(signals.values()) > 0
    assert signals.keys() == {
        *("pairs", "logistic", "time", "popularity", "ease", "two steps"),
        *("similar links", "repetition", "higher order", "type"),
    }


def test_explanation_lists_training_links_with_their_repeats(model, split):
    given = split.train[0][:2]
    explanation = model.explain(given)
    assert explanation.links
    for link, repeat_count in explanation.links:
        assert explanation.entity in link
        assert set(link) & set(given)
        assert repeat_count == sum(set(link) == set(other) for other in split.train)


def test_a_query_without_known_members_is_answered_by_popularity(model, split):
    entity, fraction = next(split.train.to_pandas().entity.value_counts(normalize=True).items())
    explanation = model.explain(["nobody"], on_unknown="ignore")
    assert explanation == (entity, pytest.approx(fraction, rel=1e-5), {}, [])


def test_a_given_member_cannot_be_explained(model, split):
    given = split.train[0][:2]
    with pytest.raises(lp.LinkprobError, match="is given"):
        model.explain(given, given[0])


def test_evidence_names_the_strongest_signal(model, split):
    given = split.train[0][:2]
    explanation = model.explain(given)
    assert model.format_evidence(given, explanation.entity).startswith(
        f"top signals: {next(iter(explanation.signals))}"
    )


def test_an_entity_in_the_tail_has_no_evidence(model, split):
    given = split.train[0][:2]
    shortlist = build_shortlist(model.sources, model.encode([given]))
    listed_entities = model.vocabulary.decode(shortlist.candidates[0].cpu().numpy())
    entity = next(entity for entity in model.entities if entity not in [*given, *listed_entities])
    assert model.format_evidence(given, entity) == ""


def test_structure_separates_pairs_from_uninformative_types(model):
    structure = model.details()["structure"]
    assert structure["pairs"] > 5 * abs(structure["type"])


def test_the_report_ranks_the_structure(model):
    (section,) = model.build_sections()
    assert set(section.table.structure) == {"popularity", "pairs", "repetition", "higher order", "time", "type"}
    assert section.table.importance.is_monotonic_decreasing


@pytest.mark.parametrize(("setting", "group"), [("use_times", "time"), ("use_types", "type")])
def test_times_and_types_can_be_ignored(setting, group, model, split):
    assert any(name.startswith(f"{group}.") for name in model.feature_names)
    links = split.train.select(np.arange(100))
    feature_names = lp.create("hybrid", **{setting: False}, **QUICK_SETTINGS).fit(links).feature_names
    assert not any(name.startswith(f"{group}.") for name in feature_names)
    assert links.times is not None
    assert links.types is not None


def test_with_few_links_probabilities_are_cgraph_smoothed_toward_popularity():
    links = lp.LinkSet([list("abc"), list("abd"), list("ae"), list("ef")])
    model = lp.create("hybrid").fit(links)
    cgraph_scores = lp.create("cgraph").fit(links).score([["a"]]).clamp(min=0)
    logits = 0.75 * (cgraph_scores + 1e-6).log() + 0.25 * model.counts.log1p()
    logits[0, model.entities.index("a")] = -torch.inf
    torch.testing.assert_close(model.score([["a"]]), logits.log_softmax(1), atol=0.01, rtol=0)
    assert model.build_sections() == []


def test_a_refit_on_larger_data_drops_the_logistic_weights(links, monkeypatch):
    model = lp.create("hybrid", **QUICK_SETTINGS).fit(simulate.teams(40, 20))
    assert "logistic.logit" in model.feature_names
    monkeypatch.setattr(hybrid, "MAX_LOGISTIC_COST", 10)
    model.fit(links)
    assert "logistic.logit" not in model.feature_names
    assert not any("logistic" in key for key in model.state_dict())
    assert torch.equal(model.score([links[0]]), model.clone().fit(links).score([links[0]]))


CHANGED_SETTINGS = {
    "set_encoder": {"dim": 4, "trainer": {"max_epochs": 1}},
    "shortlist_size": 3,
    "head_size": 1,
    "fusion_offset": 0.1,
    "neighbor_count": 2,
    "max_links_read": 2,
    "walk_width": 1,
    "step_width": 1,
    "ease_entities": 5,
    "ease_penalty": 1,
    "logistic_C": 0.1,
    "member_count": 3,
    "hidden_size": 8,
    "batch_size": 8,
    "epochs": 20,
    "min_steps": 30,
    "learning_rate": 0.003,
    "weight_decay": 5,
}


def fit_small_model(links, **settings):
    model = lp.create("hybrid", **{"shortlist_size": 4, "use_times": False, **QUICK_SETTINGS, **settings}).fit(links)
    model.ranker.tail_ranker.bias2.data += 5  # so that the tail reaches the ceiling that head_size sets
    return model


@pytest.fixture(scope="module")
def small_model(links):
    return fit_small_model(links)


@pytest.mark.parametrize(
    "name",
    [
        name
        for name, parameter in inspect.signature(Hybrid).parameters.items()
        if parameter.kind.name == "KEYWORD_ONLY" and name != "unlinked_shortlist_size"  # test_attributes.py has it
    ],
)
def test_each_setting_changes_the_answers_and_is_saved(name, small_model, links, tmp_path):
    model = fit_small_model(links, **{name: CHANGED_SETTINGS[name]})
    model.save(tmp_path / "model.safetensors")
    partials = [link[1:] for link in links]
    assert not torch.equal(model.score(partials), small_model.score(partials))
    assert torch.equal(lp.load(tmp_path / "model.safetensors").score(partials), model.score(partials))
