import numpy as np
import pandas as pd
import pytest
import torch
from scripted_models import ConstantCompleter

import linkprob as lp
from linkprob.completion.base import Completer
from linkprob.data import simulate
from linkprob.data.splits import LinkSplit


@pytest.mark.parametrize("value", [0.0, -np.inf, np.inf])
def test_a_constant_scorer_gets_exactly_chance(value):
    result = lp.evaluate(ConstantCompleter(value), lp.split(simulate.simlink(200).links, "kfold"))
    mrr = sum(1 / np.arange(1, 23)) / 22
    expected = {"mrr": mrr, "hits@1": 1 / 22, "hits@10": 10 / 22, "hits@100": 1, "mean_rank": 11.5}
    assert result.values == pytest.approx(expected)
    assert (result.facts["queries"], result.facts["list_for_50%"]) == (200, 11)


def test_unanswerable_seen_and_new_links_are_reported_separately():
    train = lp.LinkSet([list("abc"), list("cd")])
    test = lp.LinkSet([list("cba"), list("ad"), list("xy"), list("xz")])
    facts = lp.evaluate(lp.create("counting"), lp.split(train, "test_file", test=test)).facts
    assert (facts["unanswerable_share"], facts["new_entity_share"]) == (0.5, 0.5)
    assert (facts["seen_links"]["hits@1"], facts["new_links"]["hits@1"]) == (1, 0)


def test_a_test_without_answerable_queries_is_refused():
    splits = lp.split(lp.LinkSet([list("ab")]), "test_file", test=lp.LinkSet([list("xy")]))
    with pytest.raises(lp.LinkprobError, match="Too little data to test"):
        lp.evaluate(lp.create("counting"), splits)


@pytest.mark.parametrize("protocol", ["random", "kfold", "chronological", "test_file"])
@pytest.mark.parametrize("name", ["popular", "counting", "cgraph", "nearest_neighbor"])
def test_completers_are_at_chance_on_random_links(name, protocol):
    baskets = np.sort(np.random.default_rng(0).random((3000, 100)).argsort(1)[:, :4]).tolist()
    options = {"test": lp.LinkSet(baskets[2500:])} if protocol == "test_file" else {}
    splits = lp.split(lp.LinkSet(baskets[:2500], times=range(2500)), protocol, **options)
    result = lp.evaluate(lp.create(name), splits)
    standard_error = 28 / result.facts["queries"] ** 0.5
    assert result.values["mean_rank"] == pytest.approx(49, abs=3.5 * standard_error)


class RecordingCompleter(Completer):
    def _fit(self, links, progress):
        self.links = links
        self.queries = []

    def forward(self, queries):
        self.queries.append(queries)
        return self._create_zero_scores(queries)


@pytest.mark.parametrize("max_given", [None, 1])
@pytest.mark.parametrize("protocol", ["random", "kfold", "chronological", "last_link", "test_file"])
def test_a_query_has_its_links_context_and_the_model_never_has_its_link(protocol, max_given):
    baskets = np.random.default_rng(0).random((60, 8)).argsort(1)[:, :3].tolist()
    customers = np.arange(60) % 7
    links = lp.LinkSet(baskets, times=range(60), context=pd.DataFrame({"customer": customers}))
    data, options = (links[:50], {"test": links[50:]}) if protocol == "test_file" else (links, {})
    split = lp.split(data, protocol, max_given=max_given, **options)[0]
    model = RecordingCompleter(device="cpu")
    lp.evaluate(model, [split], in_place=True)
    (queries,) = model.queries
    rows = queries.context["time"].long().numpy()
    assert len(rows) == len(split.hidden)
    assert not np.isin(rows, model.links.times).any()
    names = model.context_encoder.categories["customer"].decode(queries.context["customer"].numpy() - 1)
    assert names.astype(int).tolist() == customers[rows].tolist()
    for index, row in enumerate(rows):
        given = model.vocabulary.decode(queries.members[queries.query_index == index].numpy())
        assert set(given) <= set(baskets[row]) - {split.hidden[index]}


class UnlinkedFirst(Completer):
    """Prefers higher indices, so the entities without a link come first."""

    gives_probabilities = True

    def _fit(self, links, progress):
        pass

    def forward(self, queries):
        scores = self._create_zero_scores(queries) + torch.arange(self.entity_count, device=self.device)
        return scores.index_put((queries.query_index, queries.members), scores.new_tensor(-np.inf)).log_softmax(1)


def test_entities_without_a_training_link_are_reported_separately(monkeypatch):
    train = lp.LinkSet([list("abc"), list("cd")], attributes=pd.DataFrame({"price": [1.5, 2, 3]}, list("axy")))
    splits = [LinkSplit(train, [("a",), ("a", "y"), ("x",), ("a",), ("b",)], ["d", "x", "a", "z", "y"])]
    expected = lp.evaluate(UnlinkedFirst(), splits)
    monkeypatch.setattr(UnlinkedFirst, "ranks_unlinked_entities", True)
    result = lp.evaluate(UnlinkedFirst(), splits)
    assert result.values == expected.values
    np.testing.assert_allclose(result.probabilities, expected.probabilities, rtol=1e-5)
    assert result.facts["new_entity_share"] == expected.facts["new_entity_share"] == 0.6
    assert expected.facts["unlinked_entities"] == {"test_links": 2, "queries": 0}
    summary = result.facts["unlinked_entities"]
    assert (summary["queries"], summary["mrr"], summary["mrr_among_all"]) == (2, 1, 1)
