import pytest
import torch

import linkprob as lp
from linkprob.completion.hybrid.shortlist import build_shortlist
from linkprob.data import simulate

LINKS = simulate.teams(150, 40)
QUERIES = [link[1:] for link in list(LINKS)[:10]]
SETTINGS = {"dim": 8, "layers": 1, "trainer": {"max_epochs": 3}}


@pytest.fixture(scope="module")
def model():
    return lp.create("hybrid", queries=100, set_encoder=SETTINGS, device="cpu").fit(LINKS)


def test_feature_is_the_encoders_softmax_over_the_shortlist(model):
    extractor = model.features.set_encoder_features
    shortlist = build_shortlist(model.sources, model.encode(QUERIES))
    expected = extractor.encoder.score(QUERIES).log_softmax(1).gather(1, shortlist.candidates)
    feature = extractor(shortlist)["set_encoder.log_probability"]
    torch.testing.assert_close(feature[shortlist.is_valid], expected[shortlist.is_valid], atol=1e-4, rtol=1e-4)


def test_model_loads_with_its_encoder(model, tmp_path):
    model.save(tmp_path / "model.safetensors")
    loaded = lp.load(tmp_path / "model.safetensors", device="cpu")
    assert "set_encoder.log_probability" in loaded.feature_names
    assert torch.equal(loaded.score(QUERIES), model.score(QUERIES))


def test_unknown_encoder_setting_is_refused():
    with pytest.raises(lp.LinkprobError, match="set_encoder has no setting 'width'"):
        lp.create("hybrid", set_encoder={"width": 8})
