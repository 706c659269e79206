import pytest

import linkprob as lp
from linkprob.data import examples


def test_the_planted_errors_are_among_the_most_surprising_papers(tmp_path):
    examples.write_bibliography(tmp_path)
    papers = lp.read_links(tmp_path / "papers.csv")
    table = lp.create("cgraph").surprising_links(papers, k=8).sort_values("row").head(5)
    assert table.least_expected.tolist() == [paper[-1] for paper in papers[:5]]


def test_a_file_with_other_content_is_never_replaced(tmp_path):
    (tmp_path / "annotations.csv").write_text("mine")
    with pytest.raises(lp.LinkprobError, match=r"annotations\.csv exists"):
        examples.write_proteins(tmp_path)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]
