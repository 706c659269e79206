"""The largest jobs, and the growth of the time with the data."""

import tempfile
from pathlib import Path

from sklearn.metrics import adjusted_rand_score

import linkprob as lp
from benchmarks import inputs
from benchmarks.harness import Row, measure_time
from benchmarks.readers import write_links
from linkprob.data import simulate

SIMULATED_STACK_CASE = "stack, a million edges"
PUBLIC_STACK_CASES = ["stack, pubmed", "stack, ca_astroph", "stack, blogcatalog"]
GROWTH_MODELS = ["popular", "counting", "cgraph", "nearest_neighbor", "naive_bayes", "logistic", "bayes_net", "ebs"]
MAX_GROWTH = 13


def _measure_lpcm(benchmark):
    simulation = simulate.latent_clusters(benchmark.select_size(100_000, 300), 20, seed=inputs.SEED)
    model = benchmark.create_model("lpcm")
    seconds = measure_time(lambda: model.fit(simulation.network).missing_links(1000)).seconds
    return seconds, adjusted_rand_score(simulation.groups, model.memberships.argmax(1).cpu())


def _time_stack(benchmark, case):
    if case == SIMULATED_STACK_CASE:
        network = simulate.latent_clusters(benchmark.select_size(100_000, 60), 20, seed=inputs.SEED).network
    else:
        network = inputs.load_network(benchmark, case.split(", ")[1])
    return measure_time(lambda: benchmark.create_model("stack").fit(network).missing_links(1000)).seconds


def _time_cgraph(benchmark, path):
    def read_fit_and_query():
        links = lp.read_links(path)
        return benchmark.create_model("cgraph").fit(links).complete_many(inputs.sample_partial_links(links, 10_000))

    return measure_time(read_fit_and_query).seconds


def _time_completer(benchmark, name, link_count, repeat_count):
    """Links have about three members, with half as many entities and a twentieth as many queries."""
    links = simulate.teams(link_count, link_count // 2, 3.0, seed=inputs.SEED)
    queries = inputs.sample_partial_links(links, link_count // 20)
    model = benchmark.create_model(name)
    return measure_time(lambda: model.fit(links).complete_many(queries), repeat_count=repeat_count).seconds


def _measure_growth(benchmark, name):
    link_count = benchmark.select_size(20_000, 100)
    small_seconds = _time_completer(benchmark, name, link_count, repeat_count=2)
    repeat_count = 2 if small_seconds < 1 else 1
    return small_seconds, _time_completer(benchmark, name, 10 * link_count, repeat_count)


def run_suite(benchmark):
    for case in benchmark.select_cases(f"{name}, growth" for name in GROWTH_MODELS):
        small_seconds, large_seconds = benchmark.run_isolated(_measure_growth, case.split(",")[0]).result
        yield Row(case, "seconds", small_seconds)
        yield Row(case, "× that for ten times the data", large_seconds / small_seconds, maximum=MAX_GROWTH)
    for case in benchmark.select_cases(["lpcm, 100,000 nodes"]):
        (seconds, ari), peak_gigabytes, _ = benchmark.run_isolated(_measure_lpcm)
        yield Row(case, "seconds", seconds, maximum=120)
        yield Row(case, "peak GB", peak_gigabytes, maximum=3)
        yield Row(case, "ARI", ari, 0.9)
    for case in benchmark.select_cases([SIMULATED_STACK_CASE], PUBLIC_STACK_CASES):
        seconds, peak_gigabytes, _ = benchmark.run_isolated(_time_stack, case)
        is_public = case in PUBLIC_STACK_CASES
        yield Row(case, "seconds", seconds, maximum=180 if is_public else 600)
        yield Row(case, "peak GB", peak_gigabytes, maximum=6 if is_public else None)
    for case in benchmark.select_cases(["cgraph, ten million links"]):
        link_count, entity_count = benchmark.select_size((10_000_000, 1_000_000), (1000, 100))
        with tempfile.TemporaryDirectory() as directory:
            path = Path(directory, "links.csv")
            write_links(simulate.teams(link_count, entity_count, seed=inputs.SEED), path)
            seconds, peak_gigabytes, _ = benchmark.run_isolated(_time_cgraph, path)
        yield Row(case, "seconds", seconds, maximum=180)
        yield Row(case, "peak GB", peak_gigabytes, maximum=12)
