import numpy as np
import pandas as pd
import pytest

import linkprob as lp


@pytest.fixture(scope="module")
def orders():
    rng = np.random.default_rng(0)
    baskets = [rng.choice(12, rng.integers(2, 7), replace=False) for _ in range(80)]
    order_ids = np.repeat(np.arange(80), list(map(len, baskets)))
    items = np.concatenate(baskets)
    table = pd.DataFrame({"order": order_ids, "item": [f"item{item}" for item in items]})
    table["description"] = table["item"].str.upper()
    table["price"] = rng.lognormal(size=len(table)).round(2)
    table["quantity"] = rng.integers(1, 9, len(table))
    table["coupon"] = np.where(items == 0, "ZERO", None)

    def sum_by_order(values):
        return np.bincount(order_ids, values)[order_ids]

    return table.assign(
        order_total=rng.random(80)[order_ids],
        Anzahl=sum_by_order(None),
        Betrag=sum_by_order(table["price"] * table["quantity"]),
        Gewicht=sum_by_order(rng.lognormal(size=12)[items]),
        first=table.groupby("order")["item"].transform("first"),
        codes=table.groupby("order")["description"].transform(";".join),
        customer=rng.integers(10, size=80)[order_ids],
        household_size=rng.integers(1, 6, 80)[order_ids],
        store=np.where(table["order"].duplicated(), None, "north"),
    )


LEAKS = {
    "description": "varies within",
    "price": "varies within",
    "coupon": "varies within",
    "order_total": "by its name",
    "Anzahl": "the number of members",
    "Gewicht": "a sum over the link's members",
    "first": "names members",
    "codes": "a value for each member",
}


def read_orders(table, tmp_path, **settings):
    table.to_csv(tmp_path / "orders.csv", index=False)
    return lp.read_links(tmp_path / "orders.csv", link="order", entity="item", **settings)


@pytest.mark.parametrize(("column", "cause"), [*LEAKS.items(), ("Betrag", "the sum of price × quantity")])
def test_a_file_s_column_that_reveals_members_is_refused(column, cause, orders, tmp_path):
    with pytest.raises(lp.LinkprobError, match=f"'{column}' cannot be context.*{cause}"):
        read_orders(orders, tmp_path, context=["customer", column])


@pytest.mark.parametrize(("column", "cause"), LEAKS.items())
def test_a_data_frame_s_column_that_reveals_members_is_refused(column, cause, orders):
    with pytest.raises(lp.LinkprobError, match=cause):
        lp.LinkSet.from_pandas(orders, "order", "item", context=column)


@pytest.mark.parametrize("column", ["order_total", "Anzahl", "Gewicht", "first", "codes"])
def test_the_constructor_refuses_a_column_that_reveals_members(column, orders):
    groups = orders.groupby("order")
    with pytest.raises(lp.LinkprobError, match=LEAKS[column]):
        lp.LinkSet(groups["item"].agg(list), context=groups[["customer", column]].first())


def test_columns_that_describe_the_link_are_typed(orders, tmp_path):
    context = read_orders(orders, tmp_path, context=["customer", "household_size", "store"]).context
    expected = orders.drop_duplicates("order")
    assert context["customer"].tolist() == expected["customer"].astype(str).tolist()
    assert context["household_size"].tolist() == expected["household_size"].tolist()
    assert set(context["store"]) == {"north"}


def test_only_the_customer_is_context_by_default(orders, tmp_path):
    links = read_orders(orders, tmp_path)
    assert links.context.columns.tolist() == ["customer"]
    assert "context from customer" in str(links.notes)
    assert read_orders(orders, tmp_path, context=False).context is None


def test_a_customer_column_that_varies_is_not_used_by_default(orders, tmp_path):
    links = read_orders(orders.assign(customer=orders["description"]), tmp_path)
    assert links.context is None
    assert "no context from customer" in str(links.notes)


def test_a_rare_disagreement_is_a_missing_value():
    table = pd.DataFrame({"link": np.arange(400) // 2, "entity": ["a", "b"] * 200, "customer": ["x"] + ["y"] * 399})
    assert (
        lp.LinkSet.from_pandas(table, context="customer").context["customer"].isna().tolist() == [True] + [False] * 199
    )
