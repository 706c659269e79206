import pandas as pd
import pytest
from reader_samples import build_link_rows, generate_links, to_sets

import linkprob as lp


@pytest.mark.parametrize("layout", ["long", "list", "onehot"])
def test_each_layout_reads_back(layout, tmp_path):
    links = generate_links(0)
    header, *rows = build_link_rows(layout, links)
    table = pd.DataFrame(rows, columns=header).replace(r"=1\+1", "two", regex=True).rename(columns={"=1+1": "two"})
    table.to_excel(tmp_path / "links.xlsx", index=False)
    expected = [{name.replace("=1+1", "two") for name in link} for link in links]
    assert to_sets(lp.read_links(tmp_path / "links.xlsx")) == expected


def test_several_sheets_need_a_choice(tmp_path):
    with pd.ExcelWriter(tmp_path / "a.xlsx") as writer:
        for name in ("one", "two"):
            pd.DataFrame({"source": [name], "target": [7]}).to_excel(writer, sheet_name=name, index=False)
    with pytest.raises(lp.LinkprobError, match="'one', 'two'"):
        lp.read_network(tmp_path / "a.xlsx")
    assert lp.read_network(tmp_path / "a.xlsx", sheet="two").edges == [("two", "7")]
