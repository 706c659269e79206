import pandas as pd
from scripted_models import ConstantCompleter, ConstantPredictor

import linkprob as lp
from linkprob.reporting import predictions
from linkprob.reporting.predictions import build_predictions_section, compute_top_predictions

PATH = lp.Network([("a", "b"), ("b", "c")])
LINKS = lp.LinkSet([list("abc"), list("abc"), list("ac"), list("ab"), list("ba")])


class ExplainingCompleter(ConstantCompleter):
    def format_evidence(self, given, entity, context=None):
        return f"because of {entity}"


def build_section(model, data):
    model.fit(data)
    return build_predictions_section(model, data, compute_top_predictions(model, data, 5))


def test_the_missing_share_is_stated_beside_the_probabilities():
    section = build_section(ConstantPredictor(missing_share=0.25), PATH)
    assert "lacks 25% of the true links (missing_share=0.25)" in section.lines[0]


def test_a_missing_link_has_the_model_s_own_evidence():
    section = build_section(lp.create("jaccard"), PATH)
    assert section.lines == []
    assert section.table.evidence.tolist() == lp.create("jaccard").fit(PATH).format_evidence([("a", "c")])
    assert "both are linked to b" in section.table.evidence[0]


def test_a_complete_network_has_no_predictions():
    assert build_section(lp.create("jaccard"), lp.Network([("a", "b")])).table.empty


def test_each_distinct_link_is_completed_once_with_its_cooccurrences():
    table = build_section(lp.create("counting"), LINKS).table
    assert table[["link", "given", "entity", "evidence"]].to_numpy().tolist() == [
        [3, "a; c", "b", "in 4 links, 4 with a, 2 with c"],
        [5, "b; a", "c", "in 3 links, 3 with a, 2 with b"],
    ]


def test_a_completer_adds_its_own_evidence():
    assert build_section(ExplainingCompleter(), LINKS).table.evidence.iloc[0].endswith("; because of c")


def test_suggestions_cover_the_whole_file_with_ids_and_labels(monkeypatch):
    monkeypatch.setattr(predictions, "CHUNK_QUERY_COUNT", 500)
    rows = [["a", "b"], *[["a", "b", "c"]] * 3, *([f"x{row}", f"y{row}"] for row in range(1200))]
    attributes = pd.DataFrame({"name": ["apple", "banana", "cherry"]}, list("abc"))
    links = lp.LinkSet(rows, ids=[f"P{row}" for row in range(len(rows))], attributes=attributes)
    section = build_section(lp.create("counting"), links)
    expected = ["P0", "a; b", "apple; banana", "c", "cherry"]
    assert section.table[["link", "given", "given_labels", "entity", "label"]].iloc[0].tolist() == expected
    assert "assumes that its link lacks one member" in section.lines[0]


def test_suggestions_use_each_link_s_context():
    rows = [["a"], ["a"], *[["b"]] * 2, *[["c"]] * 3]
    links = lp.LinkSet(rows, context=pd.DataFrame({"customer": list("xyxxyyy")}))
    table = build_section(lp.create("history"), links).table
    assert {(1, "b"), (2, "c")} <= set(zip(table.link, table.entity, strict=True))
