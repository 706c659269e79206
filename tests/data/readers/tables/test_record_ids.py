import pandas as pd
import pytest

import linkprob as lp

HIF = '{"incidences": [{"edge": "e7", "node": "a"}, {"edge": 3, "node": "b"}]}'


@pytest.mark.parametrize(
    ("name", "text", "settings", "id_name", "ids"),
    [
        ("a.csv", "order_id,item\n007,a\n7,b\n007,c\n", {}, "order_id", ["007", "7"]),
        ("a.csv", "user,day,item\nu,1,a\nu,1,b\nu,2,a\n", {"link": [1, 2]}, "user / day", ["u / 1", "u / 2"]),
        ("a.csv", "Title,Tags\nP1,a; b\nP2,\nP3,a; c\n", {}, "Title", ["P1", "P3"]),
        ("a.csv", "Title,Tags\nP1,a; b\nP2,\nP3,a; c\n", {"id": False}, "line", [2, 4]),
        ("a.csv", "Title,Tags,DOI\nP,a; b,10.1/x\nQ,a,\nR,a; c,10.1/y\n", {}, "DOI", ["10.1/x", "line 3", "10.1/y"]),
        ("a.csv", "Title,Tags,Ref\nP,a; b,r1\nQ,b; c,r2\n", {"id": "Ref"}, "Ref", ["r1", "r2"]),
        ("a.csv", "basket,a,b,c\nx,1,1,0\ny,0,0,0\nz,0,1,1\n", {}, "basket", ["x", "z"]),
        ("a.csv", "# baskets\na,b\n\na,b,c,d\nb,c\n", {"max_size": 2}, "line", [2, 5]),
        ("a.csv", "r1,a,b\nr2,b,c\n", {"layout": "lines", "id": 1}, "id", ["r1", "r2"]),
        ("a.json", '{"x": ["a", "b"], "y": ["b"]}', {}, "id", ["x", "y"]),
        ("a.json", '[["a", "b"], [], ["b"]]', {}, "row", [1, 3]),
        ("a.json", HIF, {}, "edge", ["e7", "3"]),
        ("a.gmt", "s1\tna\ns2\tna\ta\tb\n", {}, "set", ["s2"]),
        ("a.bib", "@misc{k1, title={T}}\n@article{k2, author={A B}, doi={10.1/x}}", {}, "id", ["k2"]),
        ("a.bib", "@misc{k1, title={T}}\n@article{k2, author={A B}, doi={10.1/x}}", {"id": "doi"}, "doi", ["10.1/x"]),
        ("a.ris", "TY  - JOUR\nER  -\nTY  - JOUR\nAU  - Lee\nER  -\n", {}, "record", [2]),
        ("a.ris", "TY  - JOUR\nAU  - Roy\nDO  - 10.1/x\nTY  - JOUR\nAU  - Lee\n", {}, "id", ["10.1/x", "record 2"]),
        ("a.nbib", "PMID- 12\nAU  - Lee K\n", {}, "id", ["12"]),
    ],
)
def test_an_id_leads_to_the_file_s_record(name, text, settings, id_name, ids, read_links):
    links = read_links(text, name, **settings)
    assert (links.ids.name, links.ids.tolist()) == (id_name, ids)


def test_parquet_rows_are_counted_from_one(tmp_path):
    pd.DataFrame({"items": [["a", "b"], [], ["b", "c"]]}).to_parquet(tmp_path / "a.parquet")
    assert lp.read_links(tmp_path / "a.parquet").ids.tolist() == [1, 3]
