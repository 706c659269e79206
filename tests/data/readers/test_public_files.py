"""Public files, from the directory that --data names."""

import pytest

import linkprob as lp

pytestmark = pytest.mark.realdata


def test_hif_conformance(data_directory):
    compliant, non_compliant = (
        list((data_directory / f"formats/hif/HIF-{kind}").glob("*.json")) for kind in ("compliant", "non-compliant")
    )
    assert sum(len(lp.read_links(path)) for path in compliant) > 5 and non_compliant
    for path in non_compliant:
        with pytest.raises(lp.LinkprobError, match="not HIF"):
            lp.read_links(path)


@pytest.mark.parametrize(
    ("name", "layout"),
    [
        ("basket_analysis.csv", "one-hot"),
        ("netflix_titles.csv", "lists in cast"),
        ("scopus.csv", "lists in Author"),
        ("auton-pubdb.bib", "BibTeX"),
        ("e-coli.json", "HIF"),
    ],
)
def test_link_files_need_no_settings(name, layout, data_directory):
    links = lp.read_links(data_directory / "formats" / name)
    assert layout in str(links.notes) and links.sizes.mean() > 2


@pytest.mark.parametrize(("name", "nodes"), [("s50_d1.net", 50), ("soc-dolphins.mtx", 62)])
def test_network_files_need_no_settings(name, nodes, data_directory):
    assert len(lp.read_network(data_directory / "formats" / name).nodes) == nodes
