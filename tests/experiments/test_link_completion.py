import pytest

from linkprob.data import simulate
from linkprob.experiments import link_completion
from linkprob.validation import MAX_SEED


@pytest.fixture(scope="module")
def parts(tmp_path_factory):
    directory = tmp_path_factory.mktemp("link_sets")
    (directory / "empty.txt").touch()
    (directory / "teams.txt").write_text("\n".join(",".join(link) for link in simulate.teams(100, 30)))
    parts = link_completion.run(["counting", "ebs"], str(directory), "*.txt", 10, seed=MAX_SEED, device="cpu")
    return {part.name: part for part in parts}


def test_only_ebs_finds_the_planted_triples(parts):
    assert parts["SimLink"].numbers.set_index("model")["hits@1"].to_dict() == {"ebs": 1, "counting": 0}


def test_unreadable_file_is_skipped(parts):
    assert parts["empty"].sections[0].title == "empty: skipped"


def test_each_file_gets_a_hit_curve(parts):
    assert parts["teams"].sections[0].pictures["teams_hit_curve"].startswith(b"\x89PNG")
