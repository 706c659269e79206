import shutil
from contextlib import chdir
from pathlib import Path

import numpy as np
import pytest
import yaml
from run_helpers import read_files, read_metrics

import linkprob as lp
from linkprob.cli import main
from linkprob.completion.baselines import Popular
from linkprob.data import embedded
from linkprob.runs.warm_start import PreviousRun
from linkprob.runs.warm_start_splits import find_new_links, split_new_data

FIXTURES = Path(__file__).parents[1] / "fixtures/format2"
UPDATE = "train warm_start=run output_dir=run overwrite=true"


class Memorizing(Popular):
    """Records the link count of each fit, and of the fit that it started from."""

    fits = None

    def __init__(self, seed=0, device="auto"):
        super().__init__(seed=seed, device=device)

    def _fit(self, links, progress):
        Memorizing.fits.append((len(links), self.previous_fit and self.previous_fit.details()["link_count"]))
        super()._fit(links, progress)
        self.set_fit_metadata(link_count=len(links))


def write_links(links, count):
    Path("links.txt").write_text("".join(f"{'|'.join(link)}\n" for link in list(links)[:count]))


@pytest.fixture(scope="module")
def first_directory(tmp_path_factory, links):
    """A run, and its data file, which has grown since."""
    with chdir(tmp_path_factory.mktemp("first")):
        write_links(links, 110)
        settings = "model=ease model.penalty=7 seed=3 data.path=links.txt data.delimiter=bar protocol=none"
        main(["train", *settings.split(), "output_dir=run"])
        write_links(links, 150)
        return Path.cwd()


@pytest.fixture
def first_run(cli, first_directory):
    shutil.copytree(first_directory, ".", dirs_exist_ok=True)


def test_an_update_in_place_inherits_the_model_and_the_data_settings(cli, first_run, links):
    assert "of the 40 links that the earlier model was not fitted on" in cli(UPDATE)
    model = lp.load("run/model.safetensors")
    assert (model.registry_name, model.penalty, model.seed) == ("ease", 7, 3)
    assert model.counts.sum() == len(links.members)
    assert (read_metrics("run")["model"], read_metrics("run")["protocol"]) == ("ease", "new_links")
    assert yaml.safe_load(Path("run/config.yaml").read_text())["data"]["delimiter"] == "bar"
    assert "No test" in cli(f"{UPDATE} model=ease")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("overwrite=false", "already holds results"),
        ("refit=false", "its own input"),
        ("model=lpcm", "holds the model Ease"),
        ("model=ease model.penalty=auto", "was fitted with model.penalty=7"),
        ("seed=0", "was fitted with seed=3"),
        ("protocol=random", "would inflate the metrics"),
        ("protocol.folds=3", "no setting 'folds'"),
        ("data.path=null", "needs all the data"),
        ("experiment=link_completion", "warm_start cannot apply"),
    ],
)
def test_a_refused_update_keeps_the_earlier_run(cli, first_run, arguments, message):
    files = read_files("run")
    with pytest.raises(SystemExit, match=message):
        cli(f"{UPDATE} {arguments}")
    assert read_files("run") == files


def test_both_fits_start_from_the_earlier_model(links, tmp_path, monkeypatch):
    monkeypatch.setattr(Memorizing, "fits", [])
    first_path = tmp_path / "first"
    lp.run_training(Memorizing(), links[:110], output_directory=first_path, protocol="none", verbose=False)
    files = read_files(first_path)
    result = lp.run_training(None, links, output_directory=tmp_path / "second", warm_start=first_path, verbose=False)
    assert Memorizing.fits == [(110, None), (130, 110), (150, 110)]
    assert read_files(first_path) == files
    assert repr(result).startswith("TrainingResult(Memorizing, output_directory=")
    assert "\n" not in repr(result)


def test_a_model_of_an_earlier_release_is_updated_untested(cli, links):
    write_links(links, 150)
    assert "did not record" in cli(
        f"train data.path=links.txt data.delimiter=bar warm_start={FIXTURES}/counting.safetensors"
    )


@pytest.mark.parametrize("seed", range(3))
def test_new_links_are_found_in_any_order(links, seed):
    order = np.random.default_rng(seed).permutation(len(links))
    names = list(links)
    grown_links = lp.LinkSet([names[row][::-1] for row in order], times=order)
    assert find_new_links(grown_links, lp.LinkSet(names[:110])).tolist() == (order >= 110).tolist()


@pytest.mark.parametrize(("times", "expected"), [(None, ["ae"]), ([1, 2, 3, 4], ["ae", "ab"])])
def test_a_record_that_may_be_an_edit_is_not_new(times, expected):
    rows = np.array(["abcf", "de", "ae", "ab"])
    previous_links = lp.LinkSet([list("abc"), list("de")], times and times[:2])
    assert rows[find_new_links(lp.LinkSet(map(list, rows), times), previous_links)].tolist() == expected


def test_only_new_edges_are_tested(tmp_path):
    network = embedded.lesmis()
    old_edges = network.edges[::-1][40:]
    lp.create("jaccard").fit(lp.Network(old_edges)).save(tmp_path / "model.safetensors")
    [split] = split_new_data(network, PreviousRun(tmp_path, "cpu"), 0, {})
    test_edges = set(map(frozenset, network.decode_pairs(split.pairs[:, split.labels])))
    assert len(test_edges) == 20
    assert test_edges.isdisjoint(map(frozenset, [*old_edges, *split.train.edges]))
    with pytest.raises(lp.LinkprobError, match="would inflate"):
        lp.run_training(None, network, warm_start=tmp_path, protocol="removed_edges", verbose=False)


def test_the_latest_new_edges_are_tested_if_there_are_times(tmp_path):
    edges = embedded.lesmis().edges
    times = np.random.default_rng(0).permutation(len(edges))
    lp.create("jaccard").fit(lp.Network(edges, times=times).select_before(200)).save(tmp_path / "model.safetensors")
    [split] = split_new_data(lp.Network(edges, times=times), PreviousRun(tmp_path, "cpu"), 0, {})
    assert sorted(split.train.times) == list(range(227))
    assert split.train.prediction_target is None
