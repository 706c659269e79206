"""The experiment of Brew and Salter-Townshend."""

import os

from benchmarks.harness import Row, measure_time
from linkprob.experiments import latent_mapping

# The least accuracy and balanced accuracy of `lpcm_svm` with its defaults.
TARGETS = {"simulation": (0.913, 0.793), "s50": (0.91, 0.65)}
FULL_SIZES = {"runs": 1000, "pairs": 10, "draws": 10, "starts": 3}
QUICK_SIZES = {"runs": 2, "pairs": 10, "draws": 1, "starts": 1}


def run_suite(benchmark):
    if benchmark.data_directory:
        os.environ["LINKPROB_DATA"] = str(benchmark.data_directory / "published")
    for name in benchmark.select_cases(["simulation"], ["s50", "s50_undirected", "facebook_ego"]):
        sizes = benchmark.select_size(FULL_SIZES, QUICK_SIZES)
        parts = latent_mapping.run(data=[name], folder=None, pattern="", **sizes, device=benchmark.device)
        part, seconds = measure_time(next, parts)
        for row in part.numbers.itertuples():
            has_target = row.method == "lpcm_svm by default" and name in TARGETS
            min_accuracy, min_balanced_accuracy = TARGETS[name] if has_target else (None, None)
            yield Row(f"{name}, {row.method}", "accuracy", row.accuracy, min_accuracy)
            yield Row(f"{name}, {row.method}", "balanced accuracy", row.balanced_accuracy, min_balanced_accuracy)
        yield Row(name, "seconds", seconds, maximum=600)
