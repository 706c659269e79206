import pytest

import linkprob as lp


def test_sizes_members_and_times(read_links, write):
    write("1\n2\n3\n1\n2\n", "x-simplices.txt")
    write("5\n9\n", "x-times.txt")
    links = read_links("2\n3\n", "x-nverts.txt")
    assert (list(links), links.times.tolist()) == ([("1", "2"), ("3", "1", "2")], [5, 9])


def test_sizes_must_add_up(read_links, write):
    write("1\n2\n3\n1\n2\n", "x-simplices.txt")
    with pytest.raises(lp.LinkprobError, match="adds up to 6"):
        read_links("3\n3\n", "x-nverts.txt")
