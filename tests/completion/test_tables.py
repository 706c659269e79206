import numpy as np
import pandas as pd
import pytest

import linkprob as lp
from linkprob.completion.baselines import Popular

ATTRIBUTES = pd.DataFrame(
    {"name": ["green tea", "plum jam", "oat milk"], "aisle": ["drinks", "spreads", "drinks"]}, [1, 2, 9]
).join(pd.DataFrame(np.eye(3, 4), [1, 2, 9]).add_prefix("e"))
LINKS = lp.LinkSet([[1, 2], [1, 3], [1, 2, 4]], attributes=ATTRIBUTES)


class PopularWithUnlinked(Popular):
    ranks_unlinked_entities = True


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "model.safetensors"
    lp.create("popular").fit(LINKS).save(path)
    return lp.load(path)


def test_labels_stand_beside_codes(model):
    table = model.complete([4])
    assert table.columns.tolist() == ["entity", "label", "score"]
    assert table.label.fillna("").tolist() == ["green tea", "plum jam", ""]
    assert model.complete([4], 1, missing=2).label.tolist() == [("green tea", "plum jam")]
    assert model.get_labels([2, 3, "unseen"]) == ["plum jam", None, None]


def test_embeddings_are_not_saved(model):
    assert model.attribute_table.columns == ["name", "aisle"]


def test_there_is_no_label_without_attributes():
    model = lp.create("popular").fit(lp.LinkSet(list(LINKS)))
    assert model.complete_many([[1]]).columns.tolist() == ["query", "rank", "entity", "score"]
    assert model.get_labels([1]) is None


@pytest.mark.parametrize("convert", [lambda series: series, lp.LinkSet])
def test_record_ids_follow_their_queries(model, convert):
    table = model.complete_many(convert(pd.Series([[1], [1, 2, 3, 4], [2, 3, 4]], ["A7", "B8", "C9"])), k=2)
    assert table[["query", "id", "entity"]].to_numpy().tolist() == [[0, "A7", 2], [0, "A7", 3], [2, "C9", 1]]


def test_only_a_model_that_asks_for_them_gets_unlinked_entities(model):
    assert model.entities == [1, 2, 3, 4]
    model = PopularWithUnlinked().fit(LINKS)
    assert (model.entities, model.counts.tolist()) == ([1, 2, 3, 4, 9], [3, 2, 1, 1, 0])
    assert model.complete([1], candidates={"aisle": "drinks"}).label.tolist() == ["oat milk"]
