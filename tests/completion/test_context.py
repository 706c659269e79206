import datetime

import numpy as np
import pandas as pd
import pytest
import torch

import linkprob as lp
from linkprob.completion.base import Completer

NAN = float("nan")
CONTEXT = pd.DataFrame(
    {"customer": [7, 9, None, 7], "genres": ["war; drama", None, "drama", "comedy;war;war"], "score": [0.5, 1, NAN, 2]}
)
LINKS = lp.LinkSet([["a", "b"], ["b", "c"], ["a", "c", "d"], ["d", "a"]], times=[1, 2, 3, 4], context=CONTEXT)


class CustomerEcho(Completer):
    """Scores the entity whose index is the customer's index."""

    def _fit(self, links, progress):
        pass

    def forward(self, queries):
        return torch.eye(self.entity_count)[queries.context["customer"]]


@pytest.fixture(scope="module")
def model():
    return CustomerEcho(device="cpu").fit(LINKS)


def assert_context(queries, **expected):
    for name, values in expected.items():
        np.testing.assert_array_equal(queries.context[name], values)


def test_each_kind_of_column_is_encoded(model):
    assert model.context_encoder.kinds == {
        "customer": "category",
        "genres": "list",
        "score": "number",
        "time": "number",
    }
    assert model.context_encoder.sizes == {"customer": 3, "genres": 4}
    assert_context(
        model.encode(LINKS),
        customer=[1, 2, 0, 1],
        genres=[[1, 2], [0, 0], [2, 0], [1, 3]],
        score=[0.5, 1, NAN, 2],
        time=[1, 2, 3, 4],
    )


@pytest.mark.parametrize("context", [None, {}, {"customer": "new", "genres": "western", "score": None, "time": pd.NaT}])
def test_absent_missing_and_unseen_values_are_not_given(model, context):
    assert_context(model.encode([["a"]], context=context), customer=[0], genres=[[0]], score=[NAN], time=[NAN])


@pytest.mark.parametrize("time", [1.5, "1.5", "1970-01-02T12:00", datetime.datetime(1970, 1, 2, 12)])
def test_values_may_be_text(model, time):
    context = {"customer": "9", "genres": ["western", "comedy"], "score": "3", "time": time}
    queries = model.encode([["a"], ["b"]], context=context)
    assert_context(queries, customer=[2, 2], genres=[[3], [3]], score=[3, 3], time=[1.5, 1.5])


def test_given_column_replaces_that_of_a_link_set(model):
    assert_context(model.encode(LINKS, context={"customer": 9}), customer=[2] * 4, time=[1, 2, 3, 4])


def test_link_set_may_have_columns_that_the_model_lacks():
    assert lp.create("popular").fit(lp.LinkSet(LINKS)).encode(LINKS).context == {}


def test_context_follows_the_queries(model):
    queries = model.encode(LINKS)
    assert_context(queries.select(torch.tensor([3, 1])), customer=[1, 2], time=[4, 2])
    assert_context(list(queries.split([(0, 1), (1, 4)]))[1], customer=[2, 0, 1])
    assert_context(queries.select_rarest(1), customer=[1, 2, 0, 1])


def test_every_query_method_passes_the_context(model, tmp_path):
    model.save(tmp_path / "model.safetensors")
    model = lp.load(tmp_path / "model.safetensors", device="cpu")
    assert model.entities == ["a", "b", "c", "d"]
    table = pd.DataFrame({"customer": [9, 7]}, index=[10, 20])
    assert model.complete(["a"], 1, context=table.loc[10]).entity.tolist() == ["c"]
    assert model.complete_many([["a"], ["a"]], 1, context=table).entity.tolist() == ["c", "b"]
    assert model.score([["a"], ["a"]], context=table).argmax(1).tolist() == [2, 1]
    assert all("c" in pair for pair in model.complete(["a"], 2, missing=2, context={"customer": 9}).entity)


@pytest.mark.parametrize(
    ("context", "message"),
    [
        ({"custmer": 7}, "Unknown context column 'custmer'. Did you mean 'customer'"),
        ({"customer": [7, 9]}, "one category for each query"),
        ({"score": "high"}, "must be a number"),
        ({"time": "yesterday"}, "a number or an ISO date"),
        (CONTEXT, "one row for each of the 1 queries; got 4"),
        ("c12", "a dict or a DataFrame"),
    ],
)
def test_invalid_context_is_refused(model, context, message):
    with pytest.raises(lp.LinkprobError, match=message):
        model.complete(["a"], context=context)


def test_a_model_that_ignores_the_context_saves_no_customer():
    model = lp.create("cgraph").fit(lp.LinkSet(list(LINKS), context=pd.DataFrame({"customer": ["ada-1815"] * 4})))
    assert not any(b"ada-1815" in tensor.numpy().tobytes() for tensor in model.cpu().state_dict().values())
    assert model.complete(["a"], context={"customer": "ada-1815"}).equals(model.complete(["a"]))


@pytest.mark.parametrize(
    ("times", "valid_time", "invalid_time"),
    [([2019, 2021], 2030, "2020-05-01"), (pd.to_datetime(["2019-01-01", "2021-01-01"]), "2022-05-01", 2020)],
)
def test_a_time_in_another_unit_is_refused(times, valid_time, invalid_time):
    model = lp.create("counting").fit(lp.LinkSet([["a", "b"], ["a", "c"]], times=times)).to("cpu")
    assert len(model.complete(["a"], context={"time": valid_time})) == 2
    with pytest.raises(lp.LinkprobError, match="not in the unit of the training times"):
        model.complete(["a"], context={"time": invalid_time})
