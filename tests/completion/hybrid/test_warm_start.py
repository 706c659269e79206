import numpy as np
import pandas as pd
import pytest
import torch

import linkprob as lp
from linkprob.data import simulate

LINKS = lp.LinkSet([*simulate.teams(200, 40), ("new", "other")])


@pytest.fixture(scope="module")
def earlier_model():
    return lp.create("hybrid", queries=100, min_steps=10).fit(LINKS[:180])


def test_a_warm_start_keeps_the_ranker_and_counts_all_links(earlier_model):
    events = []
    model = earlier_model.clone().fit(LINKS, events.append, warm_start=earlier_model)
    assert model.details()["warm_started"]
    assert not events
    torch.testing.assert_close(model.ranker.state_dict(), earlier_model.ranker.state_dict())
    torch.testing.assert_close(model.sources.state_dict(), earlier_model.clone().fit(LINKS).sources.state_dict())
    assert "other" in model.complete(["new"], 3).entity.tolist()
    assert "new" not in earlier_model.entities


@pytest.mark.parametrize(
    "links",
    [
        pytest.param(LINKS[:100], id="far fewer links"),
        pytest.param(lp.LinkSet(LINKS, context=pd.DataFrame({"store": ["a"] * len(LINKS)})), id="new context"),
        pytest.param(lp.LinkSet(LINKS, times=np.arange(len(LINKS))), id="new times"),
    ],
)
def test_other_data_gets_a_full_fit(earlier_model, links):
    model = earlier_model.clone().fit(links, warm_start=earlier_model)
    assert "warm_started" not in model.details()
    assert model.plan.ranker_links == len(links)


def test_growth_is_measured_from_the_last_full_fit(earlier_model):
    model = earlier_model.clone().fit(lp.LinkSet([*LINKS, *LINKS[:50]]), warm_start=earlier_model)
    assert model.details()["warm_started"]
    assert "warm_started" not in model.fit(lp.LinkSet([*LINKS, *LINKS[:100]]), warm_start=True).details()
