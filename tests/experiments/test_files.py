import pytest

import linkprob as lp
from linkprob.experiments.files import find_data_files


def test_smallest_file_comes_first(tmp_path):
    (tmp_path / "a.txt").write_text("large")
    (tmp_path / "b.txt").write_text("x")
    (tmp_path / "directory.txt").mkdir()
    assert list(find_data_files(str(tmp_path), "*.txt", [])) == ["b", "a"]


def test_no_data_set_replaces_another_of_the_same_stem(tmp_path):
    for name in ["a.csv", "a.tsv", "s50.tsv"]:
        (tmp_path / name).touch()
    assert list(find_data_files(str(tmp_path), "*", ["s50"])) == ["a.csv", "a.tsv", "s50.tsv"]


@pytest.mark.parametrize(("pattern", "message"), [("*.txt", "has no file like"), ("", "relative glob pattern")])
def test_pattern_without_files_is_refused(pattern, message, tmp_path):
    with pytest.raises(lp.LinkprobError, match=message):
        find_data_files(str(tmp_path), pattern, [])
