import inspect
from dataclasses import fields
from pathlib import Path

import pytest

import linkprob as lp
from linkprob.data import embedded
from linkprob.runs.config import PredictConfig
from linkprob.runs.prediction import networks
from linkprob.runs.prediction.command import COMMAND_SETTINGS, QUERY_FUNCTIONS, select_query_function

QUERY_SETTINGS = [item.name for item in fields(PredictConfig) if item.name not in COMMAND_SETTINGS]


@pytest.mark.parametrize(
    ("task", "query"), [(task, query) for task in QUERY_FUNCTIONS for query in QUERY_FUNCTIONS[task]]
)
def test_each_setting_is_either_read_or_refused(task, query):
    function = QUERY_FUNCTIONS[task][query]
    body = inspect.getsource(function).partition("-> Answer:")[2]
    for name in set(QUERY_SETTINGS) - {query}:
        if name in inspect.signature(function).parameters:
            assert select_query_function(task, [query, name]) is function
            assert name in body
        else:
            with pytest.raises(lp.LinkprobError, match=r"does not apply|Query it with one of"):
                select_query_function(task, [query, name])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("run=cgraph", "one of given, queries, score_links, surprising"),
        ("run=cgraph given=P100 explain=true", "explain needs a run of model=hybrid"),
        ("run=cgraph queries=carts.csv explain=true", "explain needs a run of model=hybrid"),
        ("run=cgraph given=P100 context.customer_id=C07", "reads no context"),
        ("run=history given=P100 context.customer=C07", "Did you mean 'customer_id'"),
        ("run=history given=P100 context=C07", "context.COLUMN=VALUE"),
        ("run=cgraph score_links=carts.csv k=10", "k does not apply"),
        ("run=cgraph given=P100 chance=0.5 k=3", "not both"),
        ("run=cgraph given=P100 data.header=true", "data does not apply"),
        ("run=cgraph given=P100 +colour=red", "no setting colour"),
        ("run=cgraph given=P100 overwrite=true", "needs output=FILE"),
        ("run=cgraph given=P100 candidates=P101 candidates.aisle=dairy", "not both"),
        ("run=cgraph given=P100 candidates.aisle=diary", "Did you mean 'dairy'"),
        ("run=cgraph given=P100 candidates=stock.csv", "no file stock.csv"),
        ("run=cgraph given=P100 candidates=in_stock.csv output=in_stock.csv", "is an input"),
        ("run=cgraph surprising=true data.header=true", "data.path=FILE"),
    ],
)
def test_a_setting_that_cannot_apply_is_refused(cli, shop, arguments, message):
    with pytest.raises(SystemExit, match=message):
        cli(f"predict {arguments}")


def test_lists_of_nodes_are_the_same_in_chunks(cli, predict, monkeypatch):
    model = lp.create("jaccard").fit(embedded.lesmis())
    model.save("run")
    monkeypatch.setattr(networks, "MAX_CHUNK_NODE_COUNT", 30)
    table = predict("run=run nodes=all k=2 include_edges=true explain=true")
    expected = model.predict_neighbors(2, include_edges=True)
    assert table[["source", "target"]].to_numpy().tolist() == expected[["source", "target"]].to_numpy().tolist()
    assert table.evidence.tolist() == model.format_evidence(expected)


def test_explain_needs_a_model_with_reasons(cli, monkeypatch):
    model = lp.create("resource_allocation").fit(embedded.lesmis())
    model.save("run")
    assert "via Valjean" in cli("predict run=run pair=[Myriel,Javert] explain=true").partition("Why Myriel")[2]
    monkeypatch.setattr(type(model), "gives_explanations", False)
    with pytest.raises(SystemExit, match="explain=true cannot apply"):
        cli("predict run=run node=Myriel explain=true")


def test_a_file_of_pairs_names_nodes_that_are_numbers(cli, predict):
    model = lp.create("katz").fit(lp.Network([(1, 2), (2, 3), (3, 4.5)]))
    model.save("run")
    Path("pairs.csv").write_text("source,target\n1,3\n9,1\n2,4.5\n")
    table = predict("run=run pairs=pairs.csv")
    assert table.line.tolist() == [2, 4]
    assert table.score.tolist() == pytest.approx(model.score([(1, 3), (2, 4.5)]).tolist())
    assert "line 3: Unknown name '9'" in table.attrs["output"]
