import shutil

import pandas as pd
import pytest

import linkprob as lp
from linkprob.data import examples


@pytest.fixture(scope="session")
def shop_directory(tmp_path_factory):
    """The example shop's files, with a model that reads context and one that does not."""
    directory = tmp_path_factory.mktemp("shop")
    examples.write_shop(directory)
    links = lp.read_links(directory / "orders.csv", attributes=directory / "products.csv")
    for name in ("history", "cgraph"):
        lp.create(name).fit(links).save(directory / name)
    return directory


@pytest.fixture
def shop(cli, shop_directory):
    shutil.copytree(shop_directory, ".", dirs_exist_ok=True)


@pytest.fixture
def predict(cli):
    """Runs `linkprob predict`, and returns its table. What it printed is in the table's `attrs`."""

    def run(line, *more):
        output = cli(f"predict output=answer.csv overwrite=true {line}", *more)
        table = pd.read_csv("answer.csv")
        table.attrs["output"] = output
        return table

    return run
