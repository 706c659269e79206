from pathlib import Path

import pandas as pd
import pytest
from run_helpers import UNUSUAL_NAMES, write_baskets

import linkprob as lp
from linkprob.runs.prediction import link_sets

CARTS = {"K1": ("C07", ["P118", "P125"]), "K2": ("C12", ["P104"]), "K3": ("C99", ["P127"])}


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ('["Smith, J",007,null]', ["Smith, J", "007", "null"]),
        ("Smith, J", ["Smith, J"]),
        ("[é[1], ${x},O'Neil]", ["é[1]", "${x}", "O'Neil"]),
    ],
)
def test_given_names_stay_text(cli, text, names):
    write_baskets("baskets.tsv")
    model = lp.create("cgraph").fit(lp.read_links("baskets.tsv"))
    model.save("model.safetensors")
    cli("predict run=model.safetensors output=out.csv", f"given={text}")
    assert set(names) <= set(UNUSUAL_NAMES)
    assert pd.read_csv("out.csv").score.tolist() == pytest.approx(model.complete(names).score.tolist())


def test_an_unknown_name_does_not_drop_its_query(cli, predict):
    write_baskets("baskets.tsv")
    lp.create("cgraph").fit(lp.read_links("baskets.tsv")).save("run")
    Path("queries.txt").write_text("Smith, J\nnobody\t007\n\n007\tnull\nnobody\n")
    table = predict("run=run queries=queries.txt k=1")
    assert "line 2: Unknown name 'nobody'" in table.attrs["output"]
    assert table.line.tolist() == [1, 2, 4, 5]
    assert table.given.tolist()[:3] == ["Smith, J", "007", "007; null"]
    assert cli("predict run=run queries=queries.txt missing=2").startswith("line,given,rank,entity,score\n1,")


def test_cart_ids_are_not_taken_for_products(cli, predict):
    Path("baskets.csv").write_text("1,2\n1,2,3\n2,3\n3,4\n1,4\n")
    Path("carts.csv").write_text("cart_id,item\n1,2\n1,3\n4,1\n")
    lp.create("counting").fit(lp.LinkSet([[1, 2], [1, 2, 3], [2, 3], [3, 4], [1, 4]])).save("run")
    table = predict("run=run queries=carts.csv k=1")
    assert table[["cart_id", "given", "entity"]].to_numpy().tolist() == [[1, "2; 3", 1], [4, "1", 2]]


@pytest.mark.parametrize("chunk_size", [1, 10])
def test_a_file_gives_each_query_its_id_and_context(shop, predict, monkeypatch, chunk_size):
    monkeypatch.setattr(link_sets, "MAX_CHUNK_QUERY_COUNT", chunk_size)
    table = predict("run=history queries=carts.csv k=3")
    model = lp.load("history")
    labels = pd.read_csv("products.csv", index_col="sku")["name"]
    assert table.columns.tolist()[:6] == ["cart_id", "given", "given_labels", "rank", "entity", "label"]
    assert table.label.tolist() == labels[table.entity].tolist()
    assert table.given_labels[0] == "spaghetti; basil"
    for cart_id, (customer, cart) in CARTS.items():
        expected = model.complete(cart, 3, context={"customer_id": customer})
        assert table.entity[table.cart_id == cart_id].tolist() == expected.entity.tolist()


def test_a_context_alone_is_a_query(shop, predict):
    expected = lp.load("history").complete([], context={"customer_id": "C07"})
    assert predict("run=history context.customer_id=C07").entity.tolist() == expected.entity.tolist()


def test_the_training_settings_apply_to_the_queries(cli, predict):
    rows = [f"{order},{item},x{item}\n" for order in range(6) for item in "abc"[: 2 + order % 2]]
    Path("orders.csv").write_text("left,middle,right\n" + "".join(rows))
    Path("carts.csv").write_text("left,middle,right\n8,a,b\n8,b,b\n")
    cli("train model=counting data.path=orders.csv data.link=left data.entity=middle protocol=none output_dir=run")
    assert predict("run=run queries=carts.csv")[["left", "given", "entity"]].to_numpy().tolist() == [[8, "a; b", "c"]]


@pytest.mark.parametrize("folds", [5, None])
def test_each_link_of_a_file_is_scored(cli, predict, links, folds):
    model = lp.create("cgraph").fit(links)
    model.save("run")
    rows = [links[0], (*links[0], "lab2-9"), ("nobody", "lab0-0")]
    pd.DataFrame({"doi": list("ABC"), "authors": map("; ".join, rows)}).to_csv("new.csv", index=False)
    table = predict(f"run=run score_links=new.csv folds={folds or 'null'}")
    assert table.doi.tolist() == ["A", "B", "C"]
    assert table.surprise.tolist() == pytest.approx(model.check_links(rows, folds).surprise.tolist(), nan_ok=True)


def test_a_model_file_alone_checks_its_own_links(shop, predict):
    table = predict("run=cgraph surprising=true k=1")
    assert table.columns.tolist() == ["row", "link", "link_labels", "least_expected", "label", "surprise", "note"]


def test_surprising_links_account_for_every_record(cli, predict):
    rows = [f"D{row},{'a; b; c' if row % 2 else 'x; y; z'}\n" for row in range(40)]
    Path("papers.csv").write_text("doi,authors\n" + "".join(rows) + "wrong,a; b; z\nsingle,a\n")
    cli("train model=cgraph data.path=papers.csv protocol=none output_dir=run")
    table = predict("run=run surprising=true k=1 folds=3")
    assert table[["doi", "least_expected"]].to_numpy().tolist() == [["wrong", "z"]]
    assert "Scored 41 of the 42 links" in table.attrs["output"]
    assert "): single." in table.attrs["output"]
