import numpy as np
import pandas as pd
import pytest
import torch

import linkprob as lp
from linkprob.completion import plausibility
from linkprob.completion.history import History
from linkprob.data import simulate

TEAMS = [[f"{team}{member}" for member in "abc"] for team in range(12)]
MIXED_LINK = ["0a", "0b", "9c"]


class RecordingHistory(History):
    fitted_links = None

    def _fit(self, links, progress):
        self.fitted_links.append(links)
        super()._fit(links, progress)


@pytest.fixture
def fitted_links(monkeypatch):
    monkeypatch.setattr(RecordingHistory, "fitted_links", [])
    return RecordingHistory.fitted_links


def test_a_link_across_teams_is_the_most_surprising():
    table = lp.create("cgraph").surprising_links(lp.LinkSet([*TEAMS * 6, ["0a", "5b", "9c"]]), 3)
    assert table.columns.tolist() == ["row", "link", "least_expected", "surprise"]
    assert (table.row[0], table.link[0]) == (72, ("0a", "5b", "9c"))


@pytest.mark.parametrize("is_fitted", [False, True])
def test_the_outsider_is_the_least_expected_member(is_fitted):
    attributes = pd.DataFrame({"name": ["Ada", "Bo"]}, ["0a", "9c"])
    links = lp.LinkSet([*TEAMS * 6, MIXED_LINK], ids=[f"doi{row}" for row in range(73)], attributes=attributes)
    model = lp.create("cgraph")
    table = (model.fit(links) if is_fitted else model).surprising_links(links, 1)
    assert table[["id", "least_expected", "label"]].to_numpy().tolist() == [["doi72", "9c", "Bo"]]


def test_scores_match_their_definition(monkeypatch):
    monkeypatch.setattr(plausibility, "COMMUNITY_WEIGHT", 0)
    model = lp.create("naive_bayes", strength=3).fit(simulate.teams(200, 30))
    links = [link for link in simulate.teams(40, 30, seed=1) if len(link) > 1 and set(link) <= set(model.entities)]
    weights = model.counts.double() ** 0.75
    expected = []
    for link in links:
        members = torch.tensor(model.vocabulary.encode(link))
        probabilities = model.score([set(link) - {member} for member in link]).double().softmax(1)
        ratios = weights[members] / weights.sum() / probabilities[torch.arange(len(link)), members]
        expected.append(-ratios.max().log().item())
    np.testing.assert_allclose(model.score_links(links, folds=None), expected, atol=1e-3)


def test_a_training_link_is_scored_by_a_fit_without_it(tmp_path):
    lp.create("cgraph").fit(lp.LinkSet([*TEAMS * 6, MIXED_LINK])).save(tmp_path / "model.safetensors")
    model = lp.load(tmp_path / "model.safetensors")
    expected = lp.create("cgraph").fit(lp.LinkSet(TEAMS * 6)).score_links([MIXED_LINK])
    scores = model.score_links([TEAMS[0], MIXED_LINK[::-1]])
    torch.testing.assert_close(scores[1:], expected)
    assert scores[0] > model.score_links([MIXED_LINK], folds=None) > expected + 1


def test_each_fold_has_the_other_links_with_their_side_information(fitted_links):
    context = pd.DataFrame({"customer": np.arange(12) % 3, "tags": [["x"]] * 12, "temperature": np.arange(12) / 2})
    attributes = pd.DataFrame({"price": [2.5]}, ["0a"])
    links = lp.LinkSet(TEAMS, range(12), ["talk", "book"] * 6, context=context, attributes=attributes)
    model = RecordingHistory().fit(links)
    model.score_links(TEAMS, folds=3)
    _, *folds = fitted_links
    assert sorted(time for fold in folds for time in fold.times) == sorted([*range(12)] * 2)
    for fold in folds:
        rows = fold.times.astype(int)
        assert list(fold) == list(links[rows])
        assert fold.types.tolist() == links.types[rows].tolist()
        assert fold.context.to_dict("list") == context.iloc[rows].to_dict("list")
        assert fold.attributes.price["0a"] == 2.5


def test_new_links_need_no_fit(fitted_links):
    model = RecordingHistory().fit(lp.LinkSet(TEAMS, times=range(12)))
    model.score_links(lp.LinkSet([TEAMS[0], MIXED_LINK, [*TEAMS[1], "new"]], times=[50, 0, 1]))
    assert len(fitted_links) == 1


def test_every_link_is_scored_or_named():
    links = lp.LinkSet([*TEAMS * 6, ["x", "y", "0a"], ["0a"], []], ids=range(100, 175))
    model = lp.create("cgraph").fit(links)
    table = model.check_links(links)
    assert table.id.tolist() == list(range(100, 175))
    assert table.id[table.note != ""].tolist() == table.id[table.surprise.isna()].tolist() == [172, 173, 174]
    np.testing.assert_array_equal(model.score_links(links), -table.surprise.fillna(0))
    with pytest.warns(UserWarning, match=r"3 of the 75 links have no score.*\[172, 173, 174\]"):
        assert len(model.surprising_links(links, k=100)) == 72


def test_an_empty_batch_has_no_score():
    assert lp.create("cgraph").fit(lp.LinkSet(TEAMS)).score_links([]).shape == (0,)


def test_a_model_without_its_training_links_cannot_score_out_of_fold():
    model = lp.create("cgraph")
    model.fit_as_numbered(lp.LinkSet(TEAMS))
    with pytest.raises(lp.LinkprobError, match="folds=None"):
        model.score_links(TEAMS)


def test_one_link_alone_is_refused():
    with pytest.raises(lp.LinkprobError, match="at least 2 links"):
        lp.create("cgraph").surprising_links(TEAMS[:1])


def test_too_many_scores_are_refused(monkeypatch):
    monkeypatch.setattr(plausibility, "MAX_SCORE_COUNT", 100)
    with pytest.raises(lp.LinkprobError, match="limit of 100"):
        lp.create("cgraph").surprising_links(lp.LinkSet(TEAMS))
