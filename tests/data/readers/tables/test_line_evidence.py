import numpy as np
import pytest
from reader_samples import BASKETS, NUMBERED_EDGES, format_rows

import linkprob as lp

NOT_LINKS = {
    "count_matrix": format_rows(np.random.default_rng(0).integers(4, size=(9, 5))),
    "measurements": format_rows(np.random.default_rng(0).random((9, 5)).round(3)),
    "weighted_edges": format_rows((*edge, row % 2 + 1) for row, edge in enumerate(NUMBERED_EDGES * 3)),
    "member_then_link": format_rows((row * 3 % 7, row // 3) for row in range(21)),
    "class_first": format_rows((["ham", "spam"][row % 2], *link) for row, link in enumerate(BASKETS)),
    "size_first": format_rows((len(link), *(ord(name[0]) for name in link)) for link in BASKETS),
    "count_last": format_rows((*link, row % 3) for row, link in enumerate(BASKETS)),
    "named_sets": format_rows((f"SET_{'ABCDEFGH'[row]}", "na", *link) for row, link in enumerate(BASKETS)),
    "tag_lines": "".join(f"Author: {link[0]}\nTopics: {', '.join(link)}\n" for link in BASKETS),
    "sparse_vectors": "".join(f"{row % 2} {row}:1 {row + 2}:0.5\n" for row in range(9)),
    "sentences": "".join(f"We bought {' and '.join(link)}.\n" for link in BASKETS),
    "free_text": "Dear Al, dear Bo\nthe kelp has arrived\nplease collect it soon\n" * 3,
    "no_recurrence": format_rows([f"word{row}x{column}" for column in range(2 + row % 3)] for row in range(60)),
}


@pytest.mark.parametrize("kind", NOT_LINKS)
def test_other_rows_are_not_taken_for_links(kind, read_links):
    with pytest.raises(lp.LinkprobError, match="may be a table"):
        read_links(NOT_LINKS[kind], "a.txt")


def test_the_remedy_excludes_leading_columns(read_links, follow_remedy):
    text = format_rows((row // 3, row % 3, *link) for row, link in enumerate(BASKETS))
    with pytest.raises(lp.LinkprobError, match=r"link=\[1, 2\]"):
        read_links(text)
    assert list(read_links(text, layout="lines", link=[1, 2])) == BASKETS


@pytest.mark.parametrize("is_sorted", [False, True])
def test_random_baskets_of_numbers_are_links(is_sorted, read_links):
    for seed in range(30):
        rng = np.random.default_rng(seed)
        links = [rng.choice(30, rng.integers(1, 6), replace=False) for _ in range(rng.integers(8, 80))]
        links = [tuple(map(str, np.sort(link) if is_sorted else link)) for link in links]
        assert list(read_links(format_rows(links, " "), "a.dat")) == links, seed
