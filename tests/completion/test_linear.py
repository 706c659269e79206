import numpy as np
import pytest
import torch

import linkprob as lp


@pytest.mark.parametrize("name", ["naive_bayes", "logistic"])
def test_refinement_lowers_the_completion_loss(name, links):
    events = []
    lp.create(name, refine_steps=150).fit(links, events.append)
    losses = [event.metrics["loss"] for event in events if event.stage == "refining"]
    assert np.mean(losses[-3:]) < np.mean(losses[:3])


def test_refinement_ignores_the_default_dtype(links):
    model = lp.create("naive_bayes", strength=1, refine_steps=3)
    expected = model.fit(links).score([links[0]])
    torch.set_default_dtype(torch.float64)
    try:
        scores = model.fit(links).score([links[0]])
    finally:
        torch.set_default_dtype(torch.float32)
    torch.testing.assert_close(scores, expected)
