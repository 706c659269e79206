import gzip

import numpy as np
import pandas as pd
import pytest
from reader_samples import build_link_rows, format_rows, generate_links, to_sets, vary_table

import linkprob as lp
from linkprob.data.readers import blocks
from linkprob.data.readers.queries import iterate_queries

NUMBERS = {"1", "2", "3", "4"}
NAMES = {"tea", "jam", "Lee, K", "green tea"}


def read_queries(path, known, **options):
    chunks = iterate_queries(path, known, **options)
    return [(str(id_), list(link)) for links, _ in chunks for id_, link in zip(links.ids, links, strict=True)]


@pytest.mark.parametrize(
    ("text", "known", "expected"),
    [
        ("cart_id,item\n1,2\n1,3\n4,1\n", NUMBERS, {"1": ["2", "3"], "4": ["1"]}),
        ("cart_id,item\n1,2\n4,1\n", NUMBERS, {"1": ["2"], "4": ["1"]}),
        ("item,quantity,query_id\n9,1,1\n2,0,3\n,1,4\n3,2,1\n", NUMBERS, {"1": ["9", "3"], "3": [], "4": []}),
        ("cart_id,item\n1,8\n4,9\n", NUMBERS, {"1": ["8"], "4": ["9"]}),
        ("1,2\n1,3\n4\n", NUMBERS, {"1": ["1", "2"], "2": ["1", "3"], "3": ["4"]}),
        ("Lee, K\n\nLee, K\tjam\n", NAMES, {"1": ["Lee, K"], "3": ["Lee, K", "jam"]}),
        ("green tea\njam\n", NAMES, {"1": ["green tea"], "2": ["jam"]}),
        ("new,tea\njam,tea\n", NAMES, {"1": ["new", "tea"], "2": ["jam", "tea"]}),
        ("item\ntea\njam\n", NAMES, {"2": ["tea"], "3": ["jam"]}),
        ("item1,item2\ntea,jam\njam,\n", NAMES, {"2": ["tea", "jam"], "3": ["jam"]}),
        ("id,basket\na,tea;jam\nb,\nc,jam\n", NAMES, {"a": ["tea", "jam"], "b": [], "c": ["jam"]}),
        ("order,code,product\nA,tea,Tea\nA,jam,Jam\n", NAMES, {"A": ["tea", "jam"]}),
        ("cart,tea,jam\nA,1,0\nB,0,0\nC,1,1\n", NAMES, {"A": ["tea"], "B": [], "C": ["tea", "jam"]}),
        ("tea,jam\n1,0\n", NAMES, {"2": ["tea"]}),
        ("A,tea\nA,jam\nB,jam\nC,new\n", NAMES, {"A": ["tea", "jam"], "B": ["jam"], "C": ["new"]}),
        ('{"A": ["tea"], "B": ["jam", "new"]}', NAMES, {"A": ["tea"], "B": ["jam", "new"]}),
        ("@article{k1, author={tea and jam}}", NAMES, {"k1": ["tea", "jam"]}),
    ],
)
def test_the_vocabulary_identifies_the_layout(text, known, expected, write):
    assert read_queries(write(text), known) == list(expected.items())


@pytest.mark.parametrize(
    ("text", "defaults", "expected"),
    [
        ("Korb,Ware\n1,2\n1,3\n", {"link": "Korb", "entity": "Ware"}, {"1": ["2", "3"]}),
        ("1,2\n1,3\n", {"link": 1, "entity": 2}, {"1": ["2", "3"]}),
        ("1,2,4\n3\n1\n", {"link": 1, "entity": 2}, {"1": ["1", "2", "4"], "2": ["3"], "3": ["1"]}),
        ("item,cart\n2,1\n3,1\n", {"link": 1, "entity": 2, "layout": "long"}, {"1": ["2", "3"]}),
        ("cart,item\n1,2\n1,3\n", {"layout": "lines", "header": False}, {"1": ["2", "3"]}),
        ("user,day,item\n1,1,2\n1,2,3\n", {"link": ["user", "day"]}, {"1 / 1": ["2"], "1 / 2": ["3"]}),
    ],
)
def test_the_training_settings_apply_where_they_fit(text, defaults, expected, write):
    assert read_queries(write(text), NUMBERS, defaults=defaults) == list(expected.items())


@pytest.mark.parametrize("text", ["Korb,Ware\n1,2\n1,3\n", "user,day,item\n1,1,2\n1,1,3\n"])
def test_an_ambiguous_table_is_refused(text, write):
    with pytest.raises(lp.LinkprobError, match="cannot tell"):
        read_queries(write(text), NUMBERS)


def test_queries_keep_the_context_and_times_that_they_have(write):
    path = write("cart,CustomerID,date,item,store\nA,007,1970-01-03,TEA,x\nB,,,jam,y\n")
    context = ["customer", "genres", "time"]
    ((links, fraction),) = iterate_queries(path, NAMES, context=context, defaults={"ignore_case": True})
    assert (list(links), fraction) == ([("tea",), ("jam",)], 1)
    assert links.context.fillna("").to_dict("list") == {"customer": ["007", ""]}
    np.testing.assert_array_equal(links.times, [2, np.nan])
    assert links.notes[-2:] == ["context from CustomerID", "the file has no genres, which the model could use"]


def test_a_bibliography_of_queries_has_the_training_run_s_fields(write):
    path = write("@article{k1, keywords={tea, jam}, journal={J}}", "a.bib")
    ((links, _),) = iterate_queries(path, NAMES, context=["booktitle", "journal"], defaults={"members": "keywords"})
    assert (list(links), links.context.to_dict("list")) == ([("tea", "jam")], {"journal": ["J"]})


@pytest.mark.parametrize("layout", ["lines", "padded", "long", "list", "onehot"])
def test_varied_training_files_read_as_queries(layout, write):
    for seed in range(6):
        links = generate_links(seed)
        content = vary_table(
            build_link_rows(layout, links), layout not in ("lines", "padded"), np.random.default_rng(seed)
        )
        queries = read_queries(write(content), {name for link in links for name in link})
        assert to_sets(link for _, link in queries) == to_sets(links), seed


@pytest.mark.parametrize(
    "file_name", ["long.csv", "long.csv.gz", "long.parquet", "shuffled.csv", "shuffled.parquet", "lines.csv"]
)
def test_blocks_give_the_same_queries_as_the_whole_file(file_name, tmp_path, monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_LENGTH", 300)
    monkeypatch.setattr(blocks, "BLOCK_CELL_COUNT", 90)
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"cart": np.sort(rng.integers(40, size=120)), "item": rng.choice(sorted(NAMES), 120)})
    table["remark"] = rng.choice(["", 'two\n"lines"'], 120)
    path = tmp_path / file_name
    if file_name.startswith("shuffled"):
        table = table.sample(frac=1, random_state=0)
    if file_name == "lines.csv":
        path.write_text(format_rows([["tea", "jam", *map(str, range(row // 40))] for row in range(120)]))
    elif file_name.endswith(".parquet"):
        table.to_parquet(path, index=False)
    else:
        content = ("# carts\n" + table.to_csv(index=False)).encode()
        path.write_bytes(gzip.compress(content) if file_name.endswith(".gz") else content)
    assert read_queries(path, NAMES, chunk_size=7) == read_queries(path, NAMES, chunk_size=None)
    fractions = [fraction for _, fraction in iterate_queries(path, NAMES)]
    assert (len(fractions) == 1) == file_name.startswith("shuffled")
    assert fractions == sorted(fractions)
    assert fractions[-1] == pytest.approx(1)
