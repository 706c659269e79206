import json

import numpy as np
import pytest
from reader_samples import generate_links

import linkprob as lp


def test_links_round_trip(tmp_path):
    links = lp.LinkSet(generate_links(0), np.arange(40), ["a", "b"] * 20)
    lp.write_hif(links, tmp_path / "links.json")
    actual = lp.read_links(tmp_path / "links.json")
    assert list(actual) == list(links)
    assert actual.times.tolist() == list(range(40))
    assert actual.types.tolist() == ["a", "b"] * 20


def test_a_missing_field_is_named(read_links):
    with pytest.raises(lp.LinkprobError, match="has no 'node'"):
        read_links(json.dumps({"incidences": [{"edge": 1}]}), "bad.json")


@pytest.mark.parametrize(("ids", "expected"), [(["p6", "p9"], ["p6", "p9"]), (["p6", "p6"], ["0", "1"])])
def test_distinct_record_ids_are_written(ids, expected, tmp_path):
    lp.write_hif(lp.LinkSet([["a", "b"], ["b", "c"]], ids=ids), tmp_path / "links.json")
    assert lp.read_links(tmp_path / "links.json").get_ids().tolist() == expected
