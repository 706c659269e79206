"""Write links in each layout, vary the file, and read it back."""

import gzip

import numpy as np
import pytest
from reader_samples import BASKETS, build_link_rows, format_rows, generate_links, to_sets, vary_table

import linkprob as lp


@pytest.mark.parametrize("layout", ["lines", "padded", "long", "list", "onehot"])
def test_varied_files_give_the_clean_result(layout, read_links):
    for seed in range(40):
        links = generate_links(seed)
        has_header = layout not in ("lines", "padded")
        content = vary_table(build_link_rows(layout, links), has_header, np.random.default_rng(seed))
        actual = read_links(gzip.compress(content), "a.csv.gz") if seed % 4 == 0 else read_links(content)
        assert to_sets(actual) == to_sets(links), seed


def test_notes_count_what_was_cleaned(read_links):
    links = read_links("# baskets\n1 2 3 \n\n2 2 4\n5 1\n", "links.dat")
    assert list(links) == [("1", "2", "3"), ("2", "4"), ("5", "1")]
    assert "1 blank rows" in str(links.notes)
    assert "1 members repeated" in str(links.notes)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (b" \n\n", "is empty"),
        (b"# only a comment\n", "is empty"),
        (bytes(range(256)) * 4, "not text"),
        (b'a,b\nc,"d\ne,f\n', "line 2 or later: a quotation mark"),
        (b"order_id,product\n", "no data"),
        (b"order_id,product\n1,a\n1,b\n,c\n", "line 4"),
    ],
)
def test_invalid_files_are_named(content, message, read_links):
    with pytest.raises(lp.LinkprobError, match=rf"links\.csv.*{message}"):
        read_links(content)


def test_max_size_leaves_out_larger_links(read_links):
    assert to_sets(read_links(format_rows(BASKETS), max_size=2)) == [set(link) for link in BASKETS if len(link) == 2]


@pytest.mark.parametrize(
    ("text", "settings"),
    [
        (
            "order,customer,item\n1,007,tea\n2,,jam\n1,007,Jam\n3,7,a\n3,7,b\n3,7,c\n",
            {"link": "order", "entity": "item"},
        ),
        ("customer,items\n007,tea;Jam\n,jam\n7,a;b;c\n", {"members": "items"}),
    ],
)
def test_the_context_has_a_row_of_text_for_each_link(text, settings, tmp_path):
    (tmp_path / "orders.csv").write_text(text)
    links = lp.read_links(tmp_path / "orders.csv", context=["customer"], ignore_case=True, max_size=2, **settings)
    assert links.context["customer"].fillna("missing").tolist() == ["007", "missing"]


@pytest.mark.parametrize(
    ("settings", "message"),
    [({"layout": "lines"}, "cannot be context"), ({"link": "order", "entity": "item"}, "cannot be context")],
)
def test_a_context_that_cannot_apply_is_refused(settings, message, tmp_path):
    (tmp_path / "orders.csv").write_text("order,item\n1,tea\n1,jam\n")
    with pytest.raises(lp.LinkprobError, match=message):
        lp.read_links(tmp_path / "orders.csv", context="item", **settings)
