import json

import numpy as np
import pytest
import torch
from scripted_models import ConstantCompleter, ConstantPredictor, FailingCompleter

import linkprob as lp
from linkprob.completion.baselines import Popular
from linkprob.evaluation.runner import Failure


def test_a_failure_does_not_change_the_other_results(links):
    splits = lp.split(links)
    models = {"before": lp.create("counting"), "failing": FailingCompleter(), "after": lp.create("popular")}
    outcomes = dict(lp.compare(models, splits))
    assert isinstance(outcomes["failing"], Failure)
    assert outcomes["failing"].message == "ZeroDivisionError: scripted failure"
    assert "in forward" in outcomes["failing"].traceback
    for name in ("before", "after"):
        assert outcomes[name].metrics == lp.evaluate(models[name], splits).metrics


@pytest.mark.parametrize(("model_class", "data_name"), [(ConstantCompleter, "links"), (ConstantPredictor, "network")])
def test_nan_scores_are_a_failure_that_names_the_model(model_class, data_name, request):
    outcomes = dict(lp.compare({"nan": model_class(np.nan)}, lp.split(request.getfixturevalue(data_name))))
    assert outcomes["nan"].message.startswith(f"{model_class.__name__}.forward returned NaN")


def test_evaluate_leaves_the_model_unfitted(links):
    model = lp.create("popular")
    lp.evaluate(model, lp.split(links))
    assert not model.is_fitted


def test_a_single_split_is_refused(links):
    with pytest.raises(lp.LinkprobError, match="splits must be a list"):
        lp.evaluate(lp.create("popular"), lp.split(links)[0])


def test_the_result_is_strict_json_even_for_infinite_scores(network):
    document = lp.evaluate(ConstantPredictor(np.inf), lp.split(network, "removed_edges")).to_json()
    assert json.loads(json.dumps(document, allow_nan=False)) == document


@pytest.mark.parametrize(("name", "data_name"), [("counting", "links"), ("jaccard", "network")])
def test_results_do_not_depend_on_the_default_device(name, data_name, request):
    data = request.getfixturevalue(data_name)
    protocol = "removed_edges" if data_name == "network" else "random"
    expected = lp.evaluate(lp.create(name), lp.split(data, protocol))
    with torch.device("meta"):
        assert lp.evaluate(lp.create(name), lp.split(data, protocol)).metrics == expected.metrics


def test_results_print_briefly(links):
    evaluation = lp.evaluate(lp.create("popular"), lp.split(links))
    failure = Failure("too long " * 100, "traceback\n" * 100)
    assert repr(evaluation).startswith(f"Evaluation(mrr={evaluation.values['mrr']:.4g}, hits@1=")
    assert max(len(repr(value)) for value in (evaluation, evaluation.ranks, failure, lp.Trainer(max_epochs=3))) < 220


def test_every_fold_starts_from_the_given_model(links):
    class Recorder(Popular):
        previous_counts = []  # noqa: RUF012

        def _fit(self, links, progress):
            self.previous_counts.append(self.previous_fit and int(self.previous_fit.counts.sum()))

    model = Recorder().fit(links[:10])
    lp.evaluate(model, lp.split(links[10:], "kfold", folds=2), in_place=True, warm_start=True)
    assert model.previous_counts == [None, len(links[:10].members), len(links[:10].members)]
