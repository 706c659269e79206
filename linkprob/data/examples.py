"""Small simulated exports for the manual's guides. Each function writes its files to a directory."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
lazy import pandas as pd

from linkprob.errors import LinkprobError
from linkprob.validation import PathLike

PRODUCTS_BY_AISLE = {
    "bakery": ["white bread", "rye bread", "bagels", "tortillas", "scones", "seeded rye bread"],
    "dairy": ["milk", "butter", "cheddar", "parmesan", "yogurt", "salted butter"],
    "drinks": ["black tea", "coffee", "orange juice", "red wine", "lager", "green tea"],
    "pantry": ["spaghetti", "tomato sauce", "jam", "oats", "black beans", "apricot jam"],
    "produce": ["bananas", "basil", "avocados", "limes", "onions", "red onions"],
}
NEW_PRODUCT_COLUMN = 5  # the last product of each aisle has not been sold yet
MEALS = [
    ["spaghetti", "tomato sauce", "parmesan", "basil", "red wine"],
    ["tortillas", "black beans", "avocados", "limes", "lager"],
    ["scones", "butter", "jam", "black tea", "milk"],
    ["oats", "milk", "bananas", "yogurt", "coffee"],
    ["rye bread", "white bread", "cheddar", "butter", "onions"],
    ["bagels", "orange juice", "coffee", "avocados", "butter"],
]
ORDER_COUNT = 330
EARLIER_ORDER_COUNT = 300
CUSTOMER_COUNT = 30

PAPER_COUNT = 205
NEW_PAPER_COUNT = 5
LAB_COUNT = 8
LAB_SIZE = 6
PLANTED_ERROR_COUNT = 5

COMPARTMENTS = ["nucleus", "cytoplasm", "membrane"]
PROCESSES = ["DNA repair", "protein folding", "ion transport", "RNA splicing", "lipid synthesis", "vesicle fusion"]
PROTEIN_COUNT = 90
UNSCREENED_PROTEIN_COUNT = 3


def _write_tables(directory: PathLike, tables: Mapping[str, pd.DataFrame]) -> None:
    """Write each table under its file name. A file with other content is never replaced."""
    texts = {
        Path(directory, name): table.to_csv(
            index=False, sep="\t" if name.endswith(".tsv") else ",", lineterminator="\n"
        )
        for name, table in tables.items()
    }
    for path, text in texts.items():
        if path.exists() and path.read_bytes() != text.encode():
            raise LinkprobError(f"{path} exists. Write the example to another directory.")
    Path(directory).mkdir(parents=True, exist_ok=True)
    for path, text in texts.items():
        path.write_bytes(text.encode())


def write_shop(directory: PathLike = ".") -> None:
    """Write a shop's exports: orders.csv, the later orders_grown.csv, products.csv, carts.csv and in_stock.csv."""
    rng = np.random.default_rng(0)
    products = pd.DataFrame(
        [(name, aisle) for aisle, names in PRODUCTS_BY_AISLE.items() for name in names], columns=["name", "aisle"]
    )
    products.insert(0, "sku", [f"P{100 + row}" for row in products.index])
    products["price"] = rng.uniform(1, 9, len(products)).round(2)
    skus = dict(zip(products["name"], products["sku"], strict=True))
    prices = dict(zip(products["name"], products["price"], strict=True))
    sold_names = [name for names in PRODUCTS_BY_AISLE.values() for name in names[:NEW_PRODUCT_COLUMN]]
    favorites = rng.choice(sold_names, (CUSTOMER_COUNT, 3))

    rows = []
    for order, customer in enumerate(rng.integers(CUSTOMER_COUNT, size=ORDER_COUNT)):
        names = np.array([*MEALS[rng.integers(len(MEALS))], *favorites[customer]])
        date = np.datetime64("2025-03-01") + np.timedelta64(order // 5, "D")
        for name in dict.fromkeys(names[rng.random(len(names)) < 0.6]):
            rows.append((5000 + order, date, f"C{customer:02}", skus[name], rng.integers(1, 4), prices[name]))
    orders = pd.DataFrame(rows, columns=["order_id", "date", "customer_id", "sku", "quantity", "unit_price"])

    cart_rows = [("K1", "C07", "spaghetti"), ("K1", "C07", "basil"), ("K2", "C12", "scones"), ("K3", "C99", "limes")]
    carts = pd.DataFrame(cart_rows, columns=["cart_id", "customer_id", "sku"])
    carts["sku"] = carts["sku"].map(skus)
    tables = {
        "orders.csv": orders[orders["order_id"] < 5000 + EARLIER_ORDER_COUNT],
        "orders_grown.csv": orders,
        "products.csv": products,
        "carts.csv": carts,
        "in_stock.csv": products.loc[~products["name"].isin(["parmesan", "jam"]), ["sku"]],
    }
    _write_tables(directory, tables)


def write_bibliography(directory: PathLike = ".") -> None:
    """Write papers.csv, in which the last author of the first five papers is wrong, and the later new_papers.csv."""
    rng = np.random.default_rng(0)
    author_weights = 1 / np.arange(2, LAB_SIZE + 2)
    rows = []
    for row, lab in enumerate(rng.integers(LAB_COUNT, size=PAPER_COUNT)):
        ranks = rng.choice(LAB_SIZE, rng.integers(2, 5), replace=False, p=author_weights / author_weights.sum())
        authors = list(lab * LAB_SIZE + ranks)
        if row < PLANTED_ERROR_COUNT:
            other_lab = (lab + rng.integers(1, LAB_COUNT)) % LAB_COUNT
            authors.append(other_lab * LAB_SIZE + rng.integers(LAB_SIZE))
        venue = lab if rng.random() < 0.8 else rng.integers(LAB_COUNT)
        names = "; ".join(f"Author {author:02}" for author in authors)
        rows.append((f"10.5555/{1000 + row}", f"Paper {row + 1}", names, f"Journal {venue}", 2010 + row // 20))
    papers = pd.DataFrame(rows, columns=["DOI", "Title", "Authors", "Venue", "Year"])
    _write_tables(directory, {"papers.csv": papers[:-NEW_PAPER_COUNT], "new_papers.csv": papers[-NEW_PAPER_COUNT:]})


def write_proteins(directory: PathLike = ".") -> None:
    """Write interactions.tsv, compartments.csv and annotations.csv. The last three proteins have no interaction."""
    rng = np.random.default_rng(0)
    names = np.array([f"PRT{index:03}" for index in range(PROTEIN_COUNT)])
    process_indices = np.arange(PROTEIN_COUNT) % len(PROCESSES)
    proteins = pd.DataFrame(
        {
            "protein": names,
            "compartment": np.take(COMPARTMENTS, process_indices % len(COMPARTMENTS)),
            "annotation": [
                f"{rng.choice(['kinase', 'scaffold', 'regulator'])} involved in {PROCESSES[index]}"
                for index in process_indices
            ],
        }
    )
    sources, targets = np.triu_indices(PROTEIN_COUNT - UNSCREENED_PROTEIN_COUNT, 1)
    activities = rng.lognormal(0, 0.5, PROTEIN_COUNT)
    rates = np.where(process_indices[sources] == process_indices[targets], 0.35, 0.006)
    is_edge = rng.random(len(sources)) < rates * activities[sources] * activities[targets]
    interactions = pd.DataFrame({"protein_a": names[sources[is_edge]], "protein_b": names[targets[is_edge]]})
    interactions["weight"] = rng.uniform(0.4, 1, len(interactions)).round(2)
    _write_tables(
        directory,
        {
            "interactions.tsv": interactions,
            "compartments.csv": proteins[["protein", "compartment"]],
            "annotations.csv": proteins[["protein", "annotation"]],
        },
    )
