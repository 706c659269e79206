"""The two built-in neural models on their public benchmarks."""

import linkprob as lp
from benchmarks import inputs
from benchmarks.harness import Row
from linkprob.data import simulate

SIMULATED_CASE = "simulated"
SET_ENCODER_SETS = ["recipes", "tags-ask-ubuntu"]
DDI_METRIC = "hits@20"
# In percent. Adamic-Adar must reproduce OGB's leaderboard, and gcn must exceed BUDDY.
DDI_TARGETS = {"adamic_adar": {"minimum": 18.605, "maximum": 18.615}, "gcn": {"minimum": 76.5}}
DENSE_NETWORK_SETTINGS = {  # chosen on ogbl-ddi's validation pairs
    "layers": 1,
    "dropout": 0.1,
    "trainer": {"max_epochs": 130, "validation_fraction": 0, "mask_target_edges": False},
}
DDI_CASES = {
    "ogbl-ddi, adamic_adar": ("adamic_adar", {}),
    "ogbl-ddi, gcn by default": ("gcn", {}),
    "ogbl-ddi, gcn for dense networks": ("gcn", DENSE_NETWORK_SETTINGS),
}


def _compare_set_encoder_with_ease(benchmark, name):
    is_public = name != SIMULATED_CASE
    splits = [inputs.load_link_split(benchmark, name)] if is_public else lp.split(simulate.teams(seed=inputs.SEED))
    ease_mrr = lp.evaluate(benchmark.create_model("ease"), splits).values["mrr"]
    evaluation = lp.evaluate(benchmark.create_model("set_encoder"), splits)
    yield Row(f"{name}, ease", "MRR", ease_mrr)
    yield Row(f"{name}, set_encoder", "MRR", evaluation.values["mrr"], ease_mrr if is_public else None)
    yield Row(f"{name}, set_encoder", "seconds to fit", evaluation.facts["fit_seconds"], maximum=600)


def _evaluate_on_ddi(benchmark, case):
    model_name, settings = DDI_CASES[case]
    path = benchmark.data_directory / "benchmarks/ogbl-ddi.npz"
    splits = lp.split(lp.read_network(path), path=path, metric=DDI_METRIC)
    evaluation = lp.evaluate(benchmark.create_model(model_name, **settings), splits)
    yield Row(case, f"validation {DDI_METRIC}, %", 100 * evaluation.validation.values[DDI_METRIC])
    yield Row(case, f"{DDI_METRIC}, %", 100 * evaluation.values[DDI_METRIC], **DDI_TARGETS[model_name])
    yield Row(case, "seconds to fit", evaluation.facts["fit_seconds"], maximum=1800)


def run_suite(benchmark):
    for case in benchmark.select_cases([SIMULATED_CASE], [*SET_ENCODER_SETS, *DDI_CASES]):
        if case in DDI_CASES:
            yield from _evaluate_on_ddi(benchmark, case)
        else:
            yield from _compare_set_encoder_with_ease(benchmark, case)
