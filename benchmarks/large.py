"""Every model on an input large enough for a GPU to speed it up. The suite `gpu` runs these on both devices."""

import torch
from sklearn.metrics import roc_auc_score

import linkprob as lp
from benchmarks.harness import Row, measure_time
from benchmarks.inputs import SEED, sample_pairs, sample_partial_links, simulate_baskets
from linkprob.data import simulate
from linkprob.data.splits import split_hidden_pair_runs
from linkprob.evaluation.completion import evaluate_completers
from linkprob.experiments.mapping_runs import OWN_PROBABILITY, score_runs
from linkprob.registry import list_model_names
from linkprob.training.progress import ignore_progress

BATCHED_RUNS = "batched_runs"
SMALL_NODE_COUNT = 100
SMALL_BASKET_SHAPE = (300, 50, 4)  # links, entities, mean size
LARGE_BASKET_SHAPE = (100_000, 10_000, 10)
LARGE_NODE_COUNT = 20_000
NODE_COUNTS = {"lpcm": 200_000, "katz": 4000, "pagerank": 4000}
# On large inputs, so that both devices do the same work within the timeout.
FIXED_SETTINGS = {
    "lpcm": {"clusters": 6, "dim": 2, "degree_effects": False},
    "logistic": {"C": 1},
    "ease": {"penalty": 100},
    "set_encoder": {"trainer": {"max_epochs": 2}},
    "gcn": {"trainer": {"max_epochs": 10}},
}


def _measure_predictor(model, is_small):
    node_count = SMALL_NODE_COUNT if is_small else NODE_COUNTS.get(model.registry_name, LARGE_NODE_COUNT)
    (split,) = lp.split(simulate.latent_clusters(node_count, 20, seed=SEED).network, "removed_edges")
    pairs = sample_pairs(split.train, 100 if is_small else 100_000)
    return {
        "fit seconds": measure_time(model.fit, split.train).seconds,
        "query seconds": measure_time(model.score, pairs).seconds,
        "AUC": roc_auc_score(split.labels, model.score_numbers(split.pairs).cpu()),
    }


def _measure_completer(model, is_small):
    (split,) = lp.split(simulate_baskets(*SMALL_BASKET_SHAPE if is_small else LARGE_BASKET_SHAPE), max_queries=500)
    partials = sample_partial_links(split.train, 100 if is_small else 2000)
    return {
        "fit seconds": measure_time(model.fit, split.train).seconds,
        "query seconds": measure_time(model.complete_many, partials).seconds,
        "MRR": evaluate_completers([(model, split)]).values["mrr"],
    }


def _measure_batched_runs(benchmark, is_small):
    """The LPCM fits of the latent-mapping experiment. Its SVMs are scikit-learn's, and stay on the CPU."""
    network = simulate.latent_clusters(20 if is_small else 150, seed=SEED).network
    splits = split_hidden_pair_runs(network, 5 if is_small else 1000, 10)
    model = benchmark.create_model("lpcm", **FIXED_SETTINGS["lpcm"]).fit(network)
    runs, seconds = measure_time(lambda: list(score_runs(splits, model, {}, 3, ignore_progress)))
    scores = torch.cat([run_scores for method, run_scores in runs if method == OWN_PROBABILITY]).cpu()
    labels = torch.cat([split.labels for split in splits])
    return {"fit seconds": seconds, "AUC": roc_auc_score(labels, scores)}


def list_jobs():
    return [*list_model_names("completion"), *list_model_names("prediction"), BATCHED_RUNS]


def measure_job(benchmark, job, is_small):
    """Return the times and the accuracy of a model, or of the batched runs, by metric name."""
    if job == BATCHED_RUNS:
        return _measure_batched_runs(benchmark, is_small)
    model = benchmark.create_model(job, **{} if is_small else FIXED_SETTINGS.get(job, {}))
    return (_measure_completer if model.task == "completion" else _measure_predictor)(model, is_small)


def run_suite(benchmark):
    for job in benchmark.select_cases(list_jobs()):
        metrics, peak_gigabytes, _ = benchmark.run_isolated(measure_job, job, benchmark.is_quick)
        for metric, value in metrics.items():
            yield Row(job, metric, value)
        yield Row(job, "peak GB", peak_gigabytes)
