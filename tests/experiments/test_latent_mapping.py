import pytest

import linkprob as lp
from linkprob.experiments import latent_mapping
from linkprob.prediction.lpcm import LPCM
from linkprob.prediction.svm import model as svm_model
from linkprob.validation import MAX_SEED

SETTINGS = {"data": [], "folder": None, "pattern": "*.tsv", "runs": 4, "pairs": 25, "draws": 2, "starts": 1}


def run_experiment(**settings):
    return list(latent_mapping.run(**SETTINGS | settings, device="cpu"))


@pytest.fixture(scope="module")
def table():
    """Run the simulation with the largest seed, and without the searches, which other tests cover."""
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setattr(svm_model, "C_VALUES", [20.0])
        monkeypatch.setattr(svm_model, "WIDTHS", [20.0])
        monkeypatch.setattr(latent_mapping, "LPCM", lambda dim, **settings: LPCM(2, clusters=6, **settings))
        (part,) = run_experiment(data=["simulation"], seed=MAX_SEED)
    return part.numbers.set_index("method")


def test_every_method_is_tested_on_every_hidden_pair(table):
    assert table[["found", "missed", "false_alarms", "cleared"]].sum(axis=1).tolist() == [100] * 7


def test_default_svm_beats_the_constant_prediction(table):
    assert table.balanced_accuracy["always no link"] == 0.5 < table.balanced_accuracy["lpcm_svm by default"]


def test_unreadable_file_is_skipped(tmp_path):
    (tmp_path / "empty.tsv").touch()
    (part,) = run_experiment(folder=str(tmp_path))
    assert part.sections[0].title == "empty: skipped"


@pytest.mark.parametrize(
    "settings", [{"runs": 0}, {"pairs": 0}, {"draws": 0}, {"starts": 0}, {"data": ["unknown"]}, {"seed": MAX_SEED + 1}]
)
def test_invalid_setting_is_an_error(settings):
    (name,) = settings
    with pytest.raises(lp.LinkprobError, match=f"{name} must be"):
        run_experiment(**settings)
