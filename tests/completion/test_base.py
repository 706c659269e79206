"""Every query path, on built-in models and on users' models with unusual outputs."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
import torch
from completion_helpers import make_random_links

import linkprob as lp
from linkprob.completion.base import Completer
from linkprob.completion.cgraph import CGraph
from linkprob.completion.hidden_members import rank_hidden_members
from linkprob.completion.hybrid import Hybrid
from linkprob.data import simulate
from linkprob.ops import device
from linkprob.registry import list_model_names

LINKS = lp.LinkSet(make_random_links(0))
LARGE_LINKS = simulate.teams(500, 400, seed=1)
QUERY_PATHS = {
    "score": lambda model: pd.DataFrame(model.score([[0], [1, 2]]).numpy()),
    "complete": lambda model: model.complete([0], k=20),
    "complete_many": lambda model: model.complete_many([[0], [], [1, 2]]),
    "beam search": lambda model: model.complete([0], missing=2),
    "check_links": lambda model: model.check_links(LINKS, folds=2),
    "ranks": lambda model: pd.DataFrame(rank_hidden_members(model, lp.split(LINKS)[0])[0]),
}
for_each_query_path = pytest.mark.parametrize("ask", QUERY_PATHS.values(), ids=QUERY_PATHS)


class CountModel(Completer):
    """Scores by popularity, and passes the result through `transform`."""

    def __init__(self, seed=0, device="cpu"):
        super().__init__(seed, device)
        self.dropout = torch.nn.Dropout(0.5)
        self.declare("table")

    def _fit(self, links, progress):
        self.table = self.counts.float().repeat(500, 1)

    def forward(self, queries):
        return self.transform(self.table[: queries.query_count].clone())

    def transform(self, scores):
        return scores


def fit_count_model(transform):
    return type("Custom", (CountModel,), {"transform": transform})().fit(LINKS)


@cache
def fit_built_in_model(name):
    settings = {"hybrid": {"queries": 100, "min_steps": 20}, "logistic": {"C": 1}, "bayes_net": {"strength": 1}}
    return lp.create(name, **settings.get(name, {})).fit(LARGE_LINKS)


def test_a_subclass_must_implement_fit_and_forward():
    with pytest.raises(TypeError, match=r"_fit.*forward"):
        type("Incomplete", (Completer,), {})()


@for_each_query_path
@pytest.mark.parametrize(
    "transform",
    [
        pytest.param(lambda model, scores: model.dropout(scores), id="dropout"),
        pytest.param(lambda model, scores: scores.double(), id="float64"),
        pytest.param(lambda model, scores: scores.long(), id="integer"),
        pytest.param(lambda model, scores: scores.requires_grad_(), id="requires_grad"),
        pytest.param(lambda model, scores: model.table[: len(scores)], id="slice of the state"),
        pytest.param(lambda model, scores: model.table[0].expand_as(scores), id="expanded state"),
    ],
)
def test_valid_output_gives_the_plain_answers(transform, ask):
    model = fit_count_model(transform).train()
    pd.testing.assert_frame_equal(ask(model), ask(CountModel().fit(LINKS)))
    assert model.table.isfinite().all()


@for_each_query_path
@pytest.mark.parametrize(
    ("transform", "message"),
    [
        (lambda model, scores: scores.index_fill(1, torch.tensor([3]), torch.nan), "returned NaN"),
        (lambda model, scores: scores[:, 1:], "must return the shape"),
        (lambda model, scores: scores[0], "must return the shape"),
        (lambda model, scores: scores.numpy(), "must return a Tensor"),
    ],
)
def test_invalid_output_is_an_error_that_names_the_model(transform, message, ask):
    with pytest.raises(lp.LinkprobError, match=f"Custom.forward {message}"):
        ask(fit_count_model(transform))


@pytest.mark.parametrize(("base", "settings"), [(CGraph, {}), (Hybrid, {"queries": 100, "min_steps": 1})])
def test_an_overridden_forward_is_used_for_short_lists(base, settings, monkeypatch):
    class Reversed(base):
        def forward(self, queries):
            return -super().forward(queries)

    model = Reversed(**settings).fit(LINKS)
    monkeypatch.setattr(device, "CPU_CHUNK_SIZE", 16)
    np.testing.assert_allclose(model.complete([0], k=3).score, model.score([[0]])[0].topk(3).values.cpu(), rtol=1e-5)


@pytest.mark.parametrize("name", ["counting", "cgraph", "ease", "nearest_neighbor"])
def test_a_query_without_known_members_gets_the_membership_fractions(name):
    table = fit_built_in_model(name).complete(["nobody"], k=1000, on_unknown="ignore")
    fractions = LARGE_LINKS.to_pandas().entity.value_counts(normalize=True)
    np.testing.assert_allclose(table.score, fractions.to_numpy(), rtol=1e-6)
    np.testing.assert_allclose(table.score, fractions[table.entity], rtol=1e-6)


def test_a_custom_model_never_gets_an_empty_query():
    class MeanModel(CountModel):
        log_scores = True

        def forward(self, queries):
            return queries.compute_sum(self.table[queries.members]) / queries.sizes[:, None]

    model = MeanModel().fit(LINKS)
    scores = model.score([[0], ["nobody"], [1]], on_unknown="ignore")
    assert torch.equal(scores[[0, 2]], model.score([[0], [1]]))
    torch.testing.assert_close(scores[1].exp(), model.counts / model.counts.sum())


@pytest.mark.parametrize("name", list_model_names("completion"))
class TestBatches:
    PARTIALS = (*(link[1:] for link in list(LARGE_LINKS)[:12]), (), LARGE_LINKS.entities[:60])

    def test_scores_do_not_depend_on_the_batch(self, name):
        model = fit_built_in_model(name)
        single_scores = torch.cat([model.score([partial]) for partial in self.PARTIALS])
        torch.testing.assert_close(model.score(self.PARTIALS), single_scores, atol=1e-4, rtol=1e-5)

    def test_lists_do_not_depend_on_the_chunk_size(self, name, monkeypatch):
        model = fit_built_in_model(name)
        expected = model.complete_many(self.PARTIALS, k=5)
        monkeypatch.setattr(device, "CPU_CHUNK_SIZE", 1000)
        pd.testing.assert_frame_equal(model.complete_many(self.PARTIALS, k=5), expected, atol=1e-4)


@pytest.mark.parametrize(
    "name", ["counting", "cgraph", "naive_bayes", "logistic", "bayes_net", "ebs", "ease", "hybrid"]
)
def test_a_huge_link_is_refused_with_a_hint(name):
    with pytest.raises(lp.LinkprobError, match=r"limit of .*(max_size|Use)"):
        lp.create(name).fit(lp.LinkSet([range(50_000), *make_random_links(0)]))


def test_a_model_has_no_evidence_by_default():
    assert CountModel().fit(LINKS).format_evidence([0], 1) == ""
