import pytest

EXPORTS = {
    "ris": "Provider: a library\n\nTY  - JOUR\nA1  - Vo, Al\nA1  - Li, Bo\n"
    "KW  - sea kelp\nreef\nY1  - 2019/03/01/\nER  -\n",
    "wos": "FN Export\nVR 1.0\nPT J\nAU Vo, Al\n   Li, Bo\nDE sea\n   kelp; reef\nPY 2019\nER\n\nEF\n",
    "medline": "PMID- 7\nDP  - 2019 Mar\nFAU - Vo, Al\nAU  - Vo A\nFAU - Li, Bo\nAU  - Li B\n"
    "OT  - sea\n      kelp\nOT  - reef\n",
}


@pytest.mark.parametrize("kind", EXPORTS)
def test_authors_and_years(kind, read_links):
    links = read_links(EXPORTS[kind], "export.txt")
    assert (list(links), links.times.tolist()) == ([("Vo, Al", "Li, Bo")], [2019])


@pytest.mark.parametrize(("kind", "tag"), [("ris", "KW"), ("wos", "de"), ("medline", "OT")])
def test_a_field_is_named_by_its_tag_or_alias(kind, tag, read_links):
    for members in (tag, "keywords"):
        assert list(read_links(EXPORTS[kind], "export.txt", members=members)) == [("sea kelp", "reef")]


def test_records_with_a_placeholder_author_are_skipped(read_links):
    links = read_links(EXPORTS["wos"] + "FN Export\nVR 1.0\nPT J\nAU [Anonymous]\nER\n", "export.txt")
    assert len(links) == 1
    assert "skipped 1 entries" in str(links.notes)


def test_a_no_break_space_after_a_tag_is_a_space(read_links):
    assert list(read_links(EXPORTS["ris"].replace("A1  - Li", "A1\u00a0 - Li"), "a.ris")) == [("Vo, Al", "Li, Bo")]
