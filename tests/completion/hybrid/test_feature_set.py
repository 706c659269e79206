"""Saved models do not depend on the list of extractors in the code."""

from pathlib import Path

import pytest
import torch

import linkprob as lp
from linkprob.completion.hybrid import feature_set
from linkprob.completion.hybrid.features import EXTRACTOR_CLASSES
from linkprob.completion.hybrid.features.base import ShortlistExtractor
from linkprob.completion.hybrid.features.two_steps import TwoStepFeatures
from linkprob.data import simulate

FORMAT_1_DIRECTORY = Path(__file__).parents[2] / "fixtures" / "format1"
LINKS = simulate.teams(150, 20)
PARTIALS = [link[1:] for link in list(LINKS)[:20]]


class LargestLinkFeatures(ShortlistExtractor):
    """A new group with state of its own."""

    group = "largest_link"

    def __init__(self):
        super().__init__()
        self.declare("max_sizes")

    def fit(self, data, sources):
        sized_incidence = data.links.to_scipy() * data.links.sizes[:, None]
        self.max_sizes = sources.create_tensor(sized_incidence.max(0).toarray())

    def forward(self, shortlist):
        return {"largest_link.size": self.max_sizes[shortlist.candidates]}


class ExtendedTwoStepFeatures(TwoStepFeatures):
    def forward(self, shortlist):
        return {"two_steps.index": shortlist.candidates, **super().forward(shortlist)}


def use_extractors(monkeypatch, extractor_classes):
    monkeypatch.setattr(feature_set, "EXTRACTOR_CLASSES", extractor_classes)


def fit_and_save(path):
    model = lp.create("hybrid", queries=100, min_steps=20).fit(LINKS)
    model.save(path)
    return model


def test_a_new_extractor_is_trained_explained_and_saved(tmp_path, monkeypatch):
    use_extractors(monkeypatch, [*EXTRACTOR_CLASSES, LargestLinkFeatures])
    model = fit_and_save(tmp_path / "model.safetensors")
    assert model.feature_names[-1] == "largest_link.size"
    assert model.explain(PARTIALS[0]).signals["largest link"] != 0
    assert "largest link" in model.details()["structure"]
    assert torch.equal(lp.load(tmp_path / "model.safetensors").score(PARTIALS), model.score(PARTIALS))


@pytest.mark.parametrize(
    "extractor_classes",
    [
        pytest.param([LargestLinkFeatures, *EXTRACTOR_CLASSES], id="new group with state"),
        pytest.param(EXTRACTOR_CLASSES[::-1], id="reordered groups"),
        pytest.param(
            [ExtendedTwoStepFeatures if cls is TwoStepFeatures else cls for cls in EXTRACTOR_CLASSES],
            id="new feature in a group",
        ),
    ],
)
@pytest.mark.parametrize("is_format_1", [False, True])
def test_an_earlier_file_answers_as_before(extractor_classes, is_format_1, tmp_path, monkeypatch):
    path = FORMAT_1_DIRECTORY / "hybrid-times-types.safetensors"
    if not is_format_1:
        path = tmp_path / "model.safetensors"
        fit_and_save(path)
    before = lp.load(path)
    partials = [before.entities[:size] for size in range(4)]
    expected_scores = before.score(partials)
    expected_explanation = before.explain(partials[1])
    use_extractors(monkeypatch, extractor_classes)
    after = lp.load(path)
    assert torch.equal(after.score(partials), expected_scores)
    assert after.explain(partials[1]) == expected_explanation


def test_a_file_with_an_unknown_group_asks_for_an_upgrade(tmp_path, monkeypatch):
    use_extractors(monkeypatch, [*EXTRACTOR_CLASSES, LargestLinkFeatures])
    fit_and_save(tmp_path / "model.safetensors")
    monkeypatch.undo()
    with pytest.raises(lp.LinkprobError, match=r"largest_link.*Upgrade linkprob"):
        lp.load(tmp_path / "model.safetensors")


@pytest.mark.parametrize(("group", "message"), [("other", "must return features"), ("pairs", "repeats the group")])
def test_a_misnamed_group_is_an_error(group, message, monkeypatch):
    use_extractors(monkeypatch, [*EXTRACTOR_CLASSES, type("Misnamed", (LargestLinkFeatures,), {"group": group})])
    with pytest.raises(ValueError, match=f"Misnamed {message}"):
        lp.create("hybrid").fit(LINKS)
