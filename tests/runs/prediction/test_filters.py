"""Each filtered answer is compared with the whole unfiltered ranking, filtered here."""

from pathlib import Path

import pandas as pd
import pytest

import linkprob as lp
from linkprob.data import embedded

BAKERY = {f"P{100 + index}" for index in range(6)}
DAIRY = {f"P{106 + index}" for index in range(6)}


def assert_filtered(predict, query, setting, key, is_allowed):
    ranking = predict(f"{query} k=100")
    column = "entity" if "entity" in ranking else "target"
    allowed = ranking[list(map(is_allowed, ranking[key], ranking[column], strict=True))]
    expected = allowed.groupby(key).head(3)[[key, column]]
    assert len(expected)
    assert predict(f"{query} k=3 {setting}")[[key, column]].to_numpy().tolist() == expected.to_numpy().tolist()


@pytest.mark.parametrize(
    ("setting", "content", "is_allowed"),
    [
        ("candidates=[P100,P101]", "", lambda cart, sku: sku in ("P100", "P101")),
        ("exclude.aisle=[dairy,bakery]", "", lambda cart, sku: sku not in DAIRY | BAKERY),
        ("candidates=file.csv", "sku,units\nP100,4\nnew,1\nP107,2\n", lambda cart, sku: sku in ("P100", "P107")),
        (
            "candidates=file.csv",
            "Cart ID,sku\nK1,P100\nK2,P101\nK1,P102\n",
            lambda *pair: pair in {("K1", "P100"), ("K2", "P101"), ("K1", "P102")},
        ),
        (
            "exclude=file.csv",
            "customer_id,aisle\nC07,dairy\nC12,dairy\nC12,bakery\n",
            lambda cart, sku: sku not in {"K1": DAIRY, "K2": DAIRY | BAKERY, "K3": ()}[cart],
        ),
    ],
)
def test_link_set_filters(shop, predict, setting, content, is_allowed):
    Path("file.csv").write_text(content)
    assert_filtered(predict, "run=cgraph queries=carts.csv", setting, "cart_id", is_allowed)


def test_all_conditions_must_hold(shop, predict):
    products = pd.read_csv("products.csv").query("aisle == 'dairy' and 3 <= price <= 7 and sku != 'P111'")
    conditions = "candidates.aisle=dairy candidates.price.min=3 candidates.price.max=7"
    assert set(predict(f"run=cgraph given=P118 {conditions}").entity) == set(products.sku)


def test_a_context_may_be_the_key_of_a_file_alone(shop, predict):
    Path("stock.csv").write_text("Filiale Nº,sku\nnorth,P100\nsouth,P101\n", "utf-8")
    table = predict("run=cgraph given=P118 candidates=stock.csv", "context.Filiale Nº=south")
    assert table.entity.tolist() == ["P101"]


def test_a_key_matches_as_an_integer_or_a_float(shop, predict):
    Path("stock.csv").write_text("store,sku\n7.0,P100\n7,P102\n8.0,P101\n")
    assert set(predict("run=cgraph given=P118 candidates=stock.csv context.store=7").entity) == {"P100", "P102"}
    assert "has no row" in predict("run=cgraph given=P118 exclude=stock.csv context.store=9").attrs["output"]


def test_a_file_without_its_key_is_refused(shop, predict):
    Path("file.csv").write_text("basket,sku\nK1,P100\nK2,P100\n")
    with pytest.raises(SystemExit, match="none of its columns"):
        predict("run=cgraph queries=carts.csv exclude=file.csv")


@pytest.mark.parametrize(
    ("setting", "is_allowed"),
    [
        ("candidates.parity=odd", lambda source, target: target % 2 == 1),
        ("exclude=pairs.csv", lambda *pair: set(pair) not in ({0, 33}, {2, 33})),
    ],
)
def test_network_filters(cli, predict, setting, is_allowed):
    network = embedded.karate()
    network.set_covariates(pd.DataFrame({"parity": ["even", "odd"] * 17}, list(map(str, range(34)))))
    lp.create("katz").fit(network).save("run")
    Path("pairs.csv").write_text("source,target\n0,33\n33,2\n")
    assert_filtered(predict, "run=run nodes=all", setting, "source", is_allowed)
