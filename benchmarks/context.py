"""`hybrid` with context, on new products, with side information that is noise, and after a warm start."""

from statistics import geometric_mean
from typing import NamedTuple

import numpy as np
import pandas as pd

import linkprob as lp
from benchmarks import inputs
from benchmarks.harness import Row, measure_time
from linkprob.data import simulate
from linkprob.data.splits import LinkSplit
from linkprob.evaluation.completion import evaluate_completers


class Reference(NamedTuple):
    """MRR on a fixed split."""

    without_context: float  # of the release before `hybrid` read context
    minimum: float  # of a perceptron that reranked that release's candidates by context


REFERENCES = {
    "dunnhumby": Reference(0.104, 0.166),
    "tafeng": Reference(0.114, 0.137),
    "online-retail": Reference(0.205, 0.218),
    "films-early": Reference(0.148, 0.167),
    "recipes": Reference(0.288, 0.290),
}
NEW_PRODUCT_INTERVAL = 10  # every tenth product is removed from the training links
GROWTH = 1.1


def load_context_split(benchmark, name):
    table = pd.read_parquet(benchmark.data_directory / f"context/{name}.parquet")
    context = table.columns.drop(["link", "entity", "time"], errors="ignore").tolist()
    links = lp.LinkSet.from_pandas(table, context=context)
    test = pd.read_csv(benchmark.data_directory / f"context/{name}.test.tsv", sep="\t", header=None, dtype={1: str})
    rows = pd.Index(table.link.unique()).get_indexer(test[0])
    hidden = test[1].tolist()
    test_links = links.select(rows)
    given = [tuple(name for name in link if name != member) for link, member in zip(test_links, hidden, strict=True)]
    return LinkSplit(links.select(np.setdiff1d(np.arange(len(links)), rows)), given, hidden, test=test_links)


def _measure_context(benchmark, name):
    split = load_context_split(benchmark, name)
    model, fit_seconds = measure_time(benchmark.create_model("hybrid").fit, split.train)
    evaluation = evaluate_completers([(model, split)])
    plain_evaluation = evaluate_completers([(model, split._replace(test=None))])
    return evaluation, plain_evaluation, fit_seconds


def _report_context(benchmark, name):
    (evaluation, plain_evaluation, fit_seconds), peak_gigabytes, _ = benchmark.run_isolated(_measure_context, name)
    reference = REFERENCES[name]
    yield Row(name, "MRR", evaluation.values["mrr"], reference.minimum)
    yield Row(name, "MRR of queries without context", plain_evaluation.values["mrr"], 0.98 * reference.without_context)
    yield Row(name, "calibration error", evaluation.facts["calibration_error"], maximum=0.03)
    yield Row(name, "calibration error without context", plain_evaluation.facts["calibration_error"], maximum=0.03)
    yield Row(name, "seconds to fit", fit_seconds, maximum=120)
    yield Row(name, "peak GB", peak_gigabytes, maximum=6)


def _report_new_products(benchmark, name):
    """Rank each test basket's first new product among all new ones, given the basket's known products."""
    split = load_context_split(benchmark, "online-retail")
    attributes = pd.read_csv(benchmark.data_directory / "context/online-retail.entities.csv", dtype=str, index_col=0)
    new_products = set(attributes.index[::NEW_PRODUCT_INTERVAL])
    baskets = [[product for product in link if product not in new_products] for link in split.train]
    train = lp.LinkSet(baskets, split.train.times, context=split.train.context, attributes=attributes)
    rows = [row for row, link in enumerate(split.test) if new_products.intersection(link)]
    test = split.test.select(np.array(rows))
    given = [tuple(product for product in link if product not in new_products) for link in test]
    hidden = [next(product for product in link if product in new_products) for link in test]

    model, fit_seconds = measure_time(benchmark.create_model("hybrid").fit, train[train.sizes > 0])
    scores = model.score(given, "ignore", context=test.context.assign(time=test.times), candidates=list(new_products))
    answer_scores = scores.gather(1, model.tensor(model.vocabulary.encode(hidden))[:, None])
    ranks = (scores > answer_scores).sum(1) + ((scores == answer_scores).sum(1) + 1) / 2
    has_given = model.tensor([len(members) > 0 for members in given])
    yield Row(name, "MRR", float((1 / ranks[has_given]).mean()), 0.30)
    yield Row(name, "seconds to fit", fit_seconds, maximum=120)


def _load_split(benchmark, name):
    source = name.rpartition(" on ")[2]
    if source in REFERENCES:
        return load_context_split(benchmark, source)
    if source == "teams":
        links = simulate.teams(benchmark.select_size(6000, 200), benchmark.select_size(1500, 50), seed=inputs.SEED)
        return lp.split(lp.LinkSet(links), fraction=0.4)[0]
    return inputs.load_link_split(benchmark, source)


def _report_warm_start(benchmark, name):
    split = _load_split(benchmark, name)
    link_count = len(split.train)
    earlier_rows = np.sort(np.random.default_rng(inputs.SEED).permutation(link_count)[: int(link_count / GROWTH)])
    warm_model = benchmark.create_model("hybrid").fit(split.train.select(earlier_rows))
    warm_seconds = measure_time(lambda: warm_model.fit(split.train, warm_start=True)).seconds
    model, full_seconds = measure_time(benchmark.create_model("hybrid").fit, split.train)
    warm_mrr, full_mrr = (evaluate_completers([(fitted, split)]).values["mrr"] for fitted in (warm_model, model))
    yield Row(name, "time over a full fit's", warm_seconds / full_seconds, maximum=0.2)
    yield Row(name, "MRR over a full fit's", warm_mrr / full_mrr, 0.99)


def _report_noise(benchmark, name):
    split = _load_split(benchmark, name)
    rng = np.random.default_rng(inputs.SEED)

    def draw_table(row_count):
        words = rng.integers(300, size=(row_count, 3))
        return pd.DataFrame(
            {
                "few": rng.choice(list("abcde"), row_count),
                "many": [f"c{index}" for index in rng.integers(row_count // 5, size=row_count)],
                "number": rng.normal(size=row_count),
                "words": [" ".join(f"w{word}" for word in row) for row in words],
            }
        )

    entities = split.train.sort_by_frequency().entities
    attributes = draw_table(len(entities)).set_axis(entities)
    train = lp.LinkSet(split.train, context=draw_table(len(split.train)), attributes=attributes)
    test = lp.LinkSet(split.given, context=draw_table(len(split.given)))
    noisy_mrr, mrr = (
        lp.evaluate(benchmark.create_model("hybrid"), [variant]).values["mrr"]
        for variant in (split._replace(train=train, test=test), split._replace(train=lp.LinkSet(split.train)))
    )
    yield Row(name, "MRR over that without side information", noisy_mrr / mrr, 0.99)


def run_suite(benchmark):
    for name in benchmark.select_cases(
        ["warm start on teams"], ["warm start on groceries", "warm start on films-early"]
    ):
        yield from _report_warm_start(benchmark, name)
    if benchmark.is_quick:
        return
    for name in benchmark.select_cases(["noise on teams"], ["noise on groceries"]):
        yield from _report_noise(benchmark, name)
    for name in benchmark.select_cases(public=["new products"]):
        yield from _report_new_products(benchmark, name)
    mrr_ratios = []
    for name in benchmark.select_cases(public=REFERENCES):
        rows = list(_report_context(benchmark, name))
        mrr_ratios.append(rows[0].value / REFERENCES[name].without_context)
        yield from rows
    if len(mrr_ratios) == len(REFERENCES):
        yield Row("five sets", "MRR over the release without context", geometric_mean(mrr_ratios), 1.22)
