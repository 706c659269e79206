"""The single completers on the fixed splits, and at the sizes of their paper."""

from functools import cache

import linkprob as lp
from benchmarks import inputs
from benchmarks.harness import Row
from linkprob.errors import TooLargeError

PAPER_MODELS = [
    "random",
    "popular",
    "counting",
    "nearest_neighbor",
    "cgraph",
    "naive_bayes",
    "logistic",
    "bayes_net",
    "ebs",
]
REPRODUCED_MODELS = ["popular", "counting", "cgraph", "nearest_neighbor"]
# MRR from independent implementations: of REPRODUCED_MODELS, then of the best single model, EASE included.
REFERENCE_MRR = {
    "auton-lab": (0.323, 0.559, 0.730, 0.728, 0.730),
    "cocktails": (0.163, 0.253, 0.283, 0.197, 0.283),
    "groceries": (0.166, 0.178, 0.185, 0.121, 0.188),
    "email-enron": (0.157, 0.583, 0.595, 0.630, 0.630),
    "ndc-classes": (0.125, 0.939, 0.965, 0.992, 0.992),
    "vis-coauthors": (0.017, 0.389, 0.455, 0.270, 0.455),
    "films-1900-1960": (0.011, 0.133, 0.136, 0.110, 0.140),
    "recipes": (0.099, 0.125, 0.163, 0.116, 0.240),
    "mag10-coauthors": (0.006, 0.321, 0.354, 0.213, 0.354),
    "tags-ask-ubuntu": (0.086, 0.246, 0.292, 0.230, 0.294),
}
LARGE_SETS = ["threads-ask-ubuntu", *inputs.PAPER_SIZES]
SIMLINK_TARGETS = {"ebs": {"minimum": 0.9}, "counting": {"maximum": 0.2}}


def _evaluate_model(benchmark, name, model_name):
    try:
        return lp.evaluate(benchmark.create_model(model_name), [inputs.load_link_split(benchmark, name)])
    except TooLargeError:
        return None


@cache
def evaluate_single_models(benchmark, name):
    """Return an `IsolatedRun` for each model that does not refuse the set."""
    model_names = PAPER_MODELS if name in LARGE_SETS else [*PAPER_MODELS, "ease"]
    runs = {model_name: benchmark.run_isolated(_evaluate_model, name, model_name) for model_name in model_names}
    return {model_name: run for model_name, run in runs.items() if run.result is not None}


def _get_mrr_target(name, model_name, mrr_by_model):
    if model_name in REPRODUCED_MODELS and name in REFERENCE_MRR:
        reference = REFERENCE_MRR[name][REPRODUCED_MODELS.index(model_name)]
        return {"minimum": reference - 0.005, "maximum": reference + 0.005}
    minimums = {"logistic": 0.9 * mrr_by_model["cgraph"], "bayes_net": mrr_by_model["popular"]}
    if name == "mag10-coauthors":
        minimums["naive_bayes"] = 0.95 * mrr_by_model["cgraph"]
    return {"minimum": minimums.get(model_name)}


def run_suite(benchmark):
    for name in benchmark.select_cases(["SimLink", *inputs.PAPER_SIZES], inputs.LINK_SETS, benchmark.named_link_sets):
        runs = evaluate_single_models(benchmark, name)
        mrr_by_model = {model_name: run.result.values["mrr"] for model_name, run in runs.items()}
        for model_name, (evaluation, peak_gigabytes, _) in runs.items():
            case = f"{name}, {model_name}"
            if name == "SimLink":
                yield Row(case, "hits@1", evaluation.values["hits@1"], **SIMLINK_TARGETS.get(model_name, {}))
                continue
            seconds = evaluation.facts["fit_seconds"] + evaluation.facts["test_seconds"]
            yield Row(case, "MRR", mrr_by_model[model_name], **_get_mrr_target(name, model_name, mrr_by_model))
            yield Row(case, "seconds to fit and rank", seconds, maximum=300 if name in LARGE_SETS else None)
            if name in LARGE_SETS:
                yield Row(case, "peak GB", peak_gigabytes, maximum=8)
