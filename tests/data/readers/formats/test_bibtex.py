import logging

import pytest

import linkprob as lp

ENTRIES = r"""@article{a, author = {M{\"u}ller, Jo and Ann Lee and ... and others}, year=2001, keywords = {kelp, reef}}
@book{b, AUTHOR = "Jo M\"uller and {Barnes and Noble}", year = {2003}, keywords = {kelp; tide, low}}"""


def test_authors_years_and_types(read_links):
    links = read_links(ENTRIES, "a.bib")
    assert list(links) == [("Jo Müller", "Ann Lee"), ("Jo Müller", "Barnes and Noble")]
    assert (links.times.tolist(), links.types.tolist()) == ([2001, 2003], ["article", "book"])


def test_any_field_may_be_the_members(read_links):
    assert list(read_links(ENTRIES, "a.bib", members="keywords")) == [("kelp", "reef"), ("kelp", "tide, low")]


def test_an_unknown_field_lists_the_known_ones(read_links):
    with pytest.raises(lp.LinkprobError, match=r"no field 'topics'.*keywords"):
        read_links(ENTRIES, "a.bib", members="topics")


def test_macros_and_concatenation(read_links):
    text = '@string{AL = "Al Vo"}\n@misc{a, author = al # " and " # {Bo C#}}'
    assert list(read_links(text, "a.bib")) == [("Al Vo", "Bo C#")]


def test_a_malformed_entry_is_refused_and_leaves_the_log_level_alone(read_links):
    with pytest.raises(lp.LinkprobError, match="line 1: this BibTeX entry is malformed"):
        read_links("@article{a, author = {Al Vo\n@article{b, author = {Bo Li}}", "a.bib")
    assert logging.getLogger("bibtexparser").level == logging.NOTSET


def test_fields_can_be_context(read_links):
    text = '@article{a, author={A B}, journal={Acta M\\"unchen, B}, keywords={x, y}}\n@misc{b, author={C D}}'
    context = read_links(text, "a.bib", context=["journal", "keywords"]).context
    assert context.fillna("").to_numpy().tolist() == [["Acta München, B", "x;y"], ["", ""]]
