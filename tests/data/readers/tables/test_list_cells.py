import json

import numpy as np
import pandas as pd
import pytest
from reader_samples import BASKETS, generate_links

import linkprob as lp

AUTHORS = [("Vo, A.", "Li, B.C."), ("Li, B.C.", "Ng, J.-P.", "Vo, A."), ("Ng, J.-P.", "Vo, A.")]


def format_column(cells, name="items"):
    return pd.DataFrame({"id": range(len(cells)), name: cells}).to_csv(index=False)


@pytest.mark.parametrize(
    "format_list",
    [
        lambda link: str(list(link)),
        str,
        json.dumps,
        lambda link: str(np.array(link)),
        lambda link: f"c({json.dumps(link, ensure_ascii=False)[1:-1]})",
        lambda link: str([{"order": 0, "name": name} for name in link]),
    ],
    ids=["list", "tuple", "json", "numpy", "r", "objects"],
)
def test_printed_lists_read_back(format_list, read_links):
    for seed in range(3):
        links = generate_links(seed)
        assert list(read_links(format_column([*map(format_list, links), "NA"]))) == links


@pytest.mark.parametrize("template", ["{{{}}}", "[{}]", '"{}"'])
def test_a_line_may_be_one_list(template, read_links):
    assert list(read_links("\n".join(template.format(",".join(link)) for link in BASKETS))) == BASKETS


def test_a_truncated_list_is_refused(read_links):
    with pytest.raises(lp.LinkprobError, match="line 4: the list in column items"):
        read_links(format_column(["['a', 'b']", "['b', 'c']", "['a', 'c"]))


@pytest.mark.parametrize("last_separator", [", ", ", & ", " and "])
def test_initials_stay_with_their_surnames(last_separator, read_links):
    cells = [", ".join(names[:-1]) + last_separator + names[-1] for names in AUTHORS]
    assert list(read_links(format_column(cells, "Authors"))) == AUTHORS


def test_a_final_period_is_not_part_of_a_name(read_links):
    assert list(read_links(format_column([", ".join(link) + "." for link in BASKETS], "Authors"))) == BASKETS


def test_alternating_family_and_given_names_are_a_question(read_links):
    with pytest.raises(lp.LinkprobError, match="commas in Authors"):
        read_links(format_column(["Vo, Al, Li, Bo", "Li, Bo, Ng, Jo", "Ng, Jo"], "Authors"))


def test_a_placeholder_is_no_author(read_links):
    assert list(read_links(format_column(["a; b", "[No author name available]"], "Authors"))) == [("a", "b")]


def test_a_stray_line_break_does_not_change_the_separator(read_links):
    assert list(read_links(format_column([*map(";".join, BASKETS), "oat;sea\nsalt"]))) == [
        *BASKETS,
        ("oat", "sea\nsalt"),
    ]
