import pytest
import torch

import linkprob as lp
from linkprob.completion.tuning import Trial, search_grid, tune_hyperparameter
from linkprob.data import simulate
from linkprob.training.progress import ignore_progress


@pytest.mark.parametrize("optimum", range(9))
def test_search_grid_finds_the_peak_and_tries_each_value_once(optimum):
    tried_values = []

    def compute_quality(value):
        tried_values.append(value)
        return -abs(value - optimum)

    assert search_grid(compute_quality, range(9)) == optimum
    assert len(tried_values) == len(set(tried_values)) <= abs(optimum - 4) + 3


def test_tuning_chooses_the_best_model_on_held_out_links(links):
    def create_trial(split):
        assert len(split.train) + len(split.hidden) == len(links)
        return Trial(lambda name: lp.create(name).fit(split.train), split)

    names = ["cgraph", "popular", "random"]
    choice = tune_hyperparameter(lp.create("popular"), links, "name", names, ignore_progress, create_trial=create_trial)
    assert choice == "cgraph"


def test_too_few_links_give_the_middle_value():
    assert lp.create("ease").fit(lp.LinkSet([[1, 2]] * 29)).details() == {"penalty": 30}


@pytest.mark.parametrize(
    ("name", "settings"),
    [("naive_bayes", {}), ("ease", {}), ("cgraph", {"half_life": "auto", "type_weights": "auto"})],
)
def test_a_warm_start_keeps_the_tuned_values_until_the_data_doubles(name, settings):
    links = simulate.teams(150, 20)
    links = lp.LinkSet(list(links), links.times, ["talk", "book", "talk"] * 50)
    model = lp.create(name, **settings).fit(links[:50])
    details = model.details()
    events = []
    model.fit(links[:60], events.append, warm_start=True)
    assert not events
    assert torch.equal(model.score(links[:5]), lp.create(name, **details).fit(links[:60]).score(links[:5]))
    model.fit(links, events.append, warm_start=True)
    assert events
