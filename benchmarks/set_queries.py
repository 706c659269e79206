"""Record repair, and the cost of filters."""

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

import linkprob as lp
from benchmarks import inputs
from benchmarks.harness import Row, measure_time
from linkprob.data import simulate

SIMULATED_CASE = "teams"
REPAIR_SET = "vis-coauthors"
FILTER_SETS = ["mag10-coauthors", "belgian-retail"]
FILTER_QUERY_COUNTS = {"cgraph": 10_000, "naive_bayes": 2000, "hybrid": 2000}
PLANTED_COUNT = 100
MIN_AUC = 0.9
MAX_FILTER_COST = 2
EXPONENTS = {"by popularity": 1, "uniformly": 0}  # of the counts, by which a wrong member is drawn


def _plant_errors(links, train, exponent, rng):
    """Replace one member of each link that occurs in `train` with another entity of `train`."""
    counts = train.count_entities()
    weights = np.where(counts > 0, counts**exponent, 0)
    draws = iter(train.vocabulary.decode(rng.choice(len(counts), 100 * len(links), p=weights / weights.sum())))
    planted_links = []
    for link in links:
        replaced = rng.choice(np.flatnonzero(train.vocabulary.lookup(link) >= 0))
        outsider = next(name for name in draws if name not in link)
        planted_links.append((*link[:replaced], outsider, *link[replaced + 1 :]))
    return planted_links


def _load_split(benchmark, name):
    if name == SIMULATED_CASE:
        return lp.split(simulate.teams(*benchmark.select_size((5000, 2000), (150, 40)), seed=inputs.SEED))[0]
    return inputs.load_link_split(benchmark, name)


def _measure_auc(benchmark, name, model_name):
    """Tell held-out links that have two known members from copies with one of those replaced."""
    split = _load_split(benchmark, name)
    train = split.train.sort_by_frequency()
    links = map(split.get_test_link, range(len(split.hidden)))
    links = [link for link in links if sum(member in train.vocabulary for member in link) > 1]
    model = benchmark.create_model(model_name).fit(train)
    real_scores = model.score_links(links, folds=None).tolist()
    for description, exponent in EXPONENTS.items():
        planted_links = _plant_errors(links, train, exponent, np.random.default_rng(inputs.SEED))
        scores = real_scores + model.score_links(planted_links, folds=None).tolist()
        auc = roc_auc_score(np.arange(len(scores)) < len(links), scores)
        has_target = name == REPAIR_SET and model_name == "hybrid"
        yield Row(f"{name}, {model_name}, drawn {description}", "AUC", auc, MIN_AUC if has_target else None)


def _find_planted_errors(benchmark, name, model_name):
    """Half of the wrong members are drawn in each way."""
    train = _load_split(benchmark, name).train.sort_by_frequency()
    rng = np.random.default_rng(inputs.SEED)
    planted_count = benchmark.select_size(PLANTED_COUNT, 4)
    rows = rng.choice(np.flatnonzero(train.sizes > 1), planted_count, replace=False)
    links = list(train)
    for group_rows, exponent in zip(np.split(rows, len(EXPONENTS)), EXPONENTS.values(), strict=True):
        for row, link in zip(group_rows, _plant_errors(train[group_rows], train, exponent, rng), strict=True):
            links[row] = link
    table, seconds = measure_time(benchmark.create_model(model_name).check_links, links)
    case = f"{name}, {model_name}, {planted_count} planted"
    for k in (planted_count, 10 * planted_count):
        yield Row(case, f"planted errors in the top {k}", table.nlargest(k, "surprise").row.isin(rows).sum())
    yield Row(case, "fraction of links without a score", table.surprise.isna().mean())
    yield Row(case, "seconds", seconds)


def _list_filters(model, links, query_count):
    rng = np.random.default_rng(inputs.SEED)
    names = np.array(links.entities, dtype=object)
    return {
        "half of the names": {"candidates": names[rng.random(len(names)) < 0.5].tolist()},
        "one of 10 aisles": {"candidates": {"aisle": 3}},
        "without the 100 most frequent": {"exclude": model.entities[:100]},
        "an aisle for each query": {"candidates": [{"aisle": query % 10} for query in range(query_count)]},
        "20 exclusions for each": {"exclude": names[rng.choice(links.members, (query_count, 20))].tolist()},
        "100 candidates for each": {"candidates": rng.choice(names, (query_count, 100)).tolist()},
    }


def _measure_filter_costs(benchmark, name, model_name):
    links = _load_split(benchmark, name).train.sort_by_frequency()
    links.set_attributes(pd.DataFrame({"aisle": np.arange(len(links.entities)) % 10}, links.entities))
    model = benchmark.create_model(model_name).fit(links)
    queries = inputs.sample_partial_links(links, benchmark.select_size(FILTER_QUERY_COUNTS[model_name], 20))

    def time_queries(arguments):
        return measure_time(lambda: model.complete_many(queries, **arguments), repeat_count=2).seconds

    unfiltered_seconds = time_queries({})
    for description, arguments in _list_filters(model, links, len(queries)).items():
        cost = time_queries(arguments) / unfiltered_seconds
        yield Row(f"{name}, {model_name}, {description}", "× unfiltered", cost, maximum=MAX_FILTER_COST)


def _select_cases(benchmark, job, public_names, model_names):
    """Yield (data set, model). A case is named "job, data set, model"."""
    simulated, public = (
        [f"{job}, {name}, {model_name}" for name in names for model_name in model_names]
        for names in ([SIMULATED_CASE], public_names)
    )
    for case in benchmark.select_cases(simulated, public):
        yield case.split(", ")[1:]


def run_suite(benchmark):
    for name, model_name in _select_cases(benchmark, "auc", [REPAIR_SET], ["cgraph", "hybrid"]):
        yield from _measure_auc(benchmark, name, model_name)
    for name, model_name in _select_cases(benchmark, "planted", [REPAIR_SET], ["cgraph", "hybrid"]):
        yield from _find_planted_errors(benchmark, name, model_name)
    for name, model_name in _select_cases(benchmark, "filters", FILTER_SETS, FILTER_QUERY_COUNTS):
        yield from _measure_filter_costs(benchmark, name, model_name)
