"""linkprob beside similaripy, irspack, scikit-learn and NetworkX, measured in the same run."""

import warnings

import irspack
import networkx as nx
import numpy as np
import pandas as pd
import similaripy
import torch
from scipy import sparse
from sklearn.linear_model import LogisticRegression

import linkprob as lp
from benchmarks import inputs
from benchmarks.harness import Row, measure_time
from linkprob.metrics.ranking import Ranks

SPEED_SHAPES = ["medium", "heavy hubs", "long links", "dense"]
ACCURACY_SETS = [
    "auton-lab",
    "cocktails",
    "groceries",
    "email-enron",
    "vis-coauthors",
    "films-1900-1960",
    "recipes",
    "tags-ask-ubuntu",
]
IRSPACK_MODELS = [
    *((irspack.RP3betaRecommender, {"beta": beta, "top_k": 200}) for beta in (0.0, 0.2, 0.5)),
    *((irspack.SLIMRecommender, {"alpha": alpha, "top_k": 200}) for alpha in (1e-4, 1e-3)),
    *((irspack.EDLAERecommender, {"reg": reg}) for reg in (3.0, 30.0, 300.0)),
]
MAX_DENSE_IRSPACK_ENTITIES = 10_000  # SLIM and EDLAE are quadratic or cubic in the entity count
MIN_SPEEDUP_OVER_LIBLINEAR = {
    "mag10-coauthors": 200,
    "threads-ask-ubuntu": 200,
    "tags-ask-ubuntu": 10,
    "belgian-retail": 10,
}
MAX_LOGISTIC_SECONDS = {"belgian-retail": 60}
LIBLINEAR_ACCURACY_SETS = ["auton-lab", "cocktails", "groceries", "email-enron"]
LIBLINEAR_ENTITY_COUNT = 12
LOGISTIC_C = 1.0
NETWORKX_HEURISTICS = {
    "common_neighbors": lambda graph, pairs: (len(nx.common_neighbors(graph, *pair)) for pair in pairs),
    "jaccard": nx.jaccard_coefficient,
    "adamic_adar": nx.adamic_adar_index,
    "resource_allocation": nx.resource_allocation_index,
    "preferential_attachment": nx.preferential_attachment,
}


def _encode_queries(links, queries):
    members = links.vocabulary.encode([name for query in queries for name in query])
    sizes = np.array(list(map(len, queries)))
    return sparse.csr_matrix(lp.LinkSet.from_indices(links.vocabulary, members, sizes).to_scipy())


def _compute_peer_mrr(split, compute_scores):
    """`compute_scores` maps the answerable queries' incidence matrix to a dense array of scores."""
    vocabulary = split.train.vocabulary
    queries = []
    answers = []
    for given, hidden in zip(split.given, split.hidden, strict=True):
        known_members = [member for member in given if member in vocabulary]
        if known_members and hidden in vocabulary:
            queries.append(known_members)
            answers.append(hidden)
    query_matrix = _encode_queries(split.train, queries)
    scores = compute_scores(query_matrix)
    scores[query_matrix.nonzero()] = -np.inf
    ranks = Ranks.from_scores(torch.tensor(scores), torch.tensor(vocabulary.encode(answers)))
    return ranks.compute_reciprocal_ranks().mean()


def _compare_with_similaripy(benchmark, name):
    """Both fit and list the top ten. similaripy keeps 200 neighbors, and linkprob is exact.

    linkprob gets names and returns a table of names. similaripy is timed on ready matrices, and on that same job.
    """
    links = inputs.load_links(benchmark, name)
    queries = inputs.sample_partial_links(links, benchmark.select_size(10_000, 100))
    incidence = links.to_scipy()
    query_matrix = _encode_queries(links, queries)
    repeat_count = benchmark.select_size(5, 1)

    def run_similaripy(incidence, query_matrix):
        similarities = similaripy.cosine(incidence.T, k=200, verbose=False, format_output="csr")
        return similaripy.dot_product(query_matrix, similarities, k=10, filter_cols=query_matrix, verbose=False)

    def run_similaripy_on_names():
        top = run_similaripy(links.to_scipy(), _encode_queries(links, queries)).tocoo()
        table = pd.DataFrame({"query": top.row, "entity": links.vocabulary.decode_column(top.col), "score": top.data})
        return table.sort_values(["query", "score"], ascending=[True, False])

    def run_linkprob(model):
        return model.fit(links).complete_many(queries, 10)

    peer_seconds = measure_time(run_similaripy, incidence, query_matrix, repeat_count=repeat_count).seconds
    peer_name_seconds = measure_time(run_similaripy_on_names, repeat_count=repeat_count).seconds
    rows = [Row(f"{name}, similaripy", "seconds to fit and answer", peer_seconds)]
    for model_name in ("counting", "cgraph"):
        model = benchmark.create_model(model_name)
        seconds = measure_time(run_linkprob, model, repeat_count=repeat_count).seconds
        single_seconds = np.median([measure_time(model.complete, query).seconds for query in queries[:99]])
        case = f"{name}, {model_name}"
        rows.append(Row(case, "× similaripy", peer_seconds / seconds, 2))
        rows.append(Row(case, "× similaripy, both on names", peer_name_seconds / seconds))
        rows.append(
            Row(case, "ms for one query", 1000 * single_seconds, maximum=2 if name in inputs.LINK_SETS else None)
        )
    return rows


def _compare_with_irspack(benchmark, name):
    """The peer gets the advantage: its best model is chosen on the test queries."""
    split = inputs.load_link_split(benchmark, name)
    incidence = sparse.csr_matrix(split.train.to_scipy(np.float64))
    peer_mrrs = [
        _compute_peer_mrr(split, model_class(incidence, **settings).learn().get_score_cold_user)
        for model_class, settings in benchmark.select_size(IRSPACK_MODELS, IRSPACK_MODELS[:1])
        if model_class is irspack.RP3betaRecommender or incidence.shape[1] <= MAX_DENSE_IRSPACK_ENTITIES
    ]
    mrr = lp.evaluate(benchmark.create_model("hybrid"), [split]).values["mrr"]
    return [Row(f"{name}, irspack", "MRR", max(peer_mrrs)), Row(f"{name}, hybrid", "MRR", mrr, max(peer_mrrs))]


def _fit_liblinear(incidence, entity):
    is_other_entity = np.arange(incidence.shape[1]) != entity
    features = sparse.csr_matrix(incidence @ sparse.diags(is_other_entity.astype(float)))
    labels = incidence[:, [entity]].toarray()[:, 0]
    with warnings.catch_warnings(action="ignore", category=FutureWarning):  # liblinear leaves scikit-learn in 1.12
        return measure_time(LogisticRegression(alpha=1 / LOGISTIC_C, solver="liblinear").fit, features, labels)


def _compare_speed_with_liblinear(benchmark, name):
    """liblinear's time is that of a sample of the entities, scaled to all."""
    links = inputs.load_links(benchmark, name)
    incidence = links.to_scipy(np.float64)
    entity_count = len(links.vocabulary)
    entities = np.random.default_rng(inputs.SEED).choice(entity_count, LIBLINEAR_ENTITY_COUNT, replace=False)
    peer_seconds = entity_count * np.mean([_fit_liblinear(incidence, entity).seconds for entity in entities])
    seconds = measure_time(benchmark.create_model("logistic", C=LOGISTIC_C).fit, links).seconds
    return [
        Row(f"{name}, logistic", "seconds to fit", seconds, maximum=MAX_LOGISTIC_SECONDS.get(name)),
        Row(f"{name}, logistic", "× liblinear", peer_seconds / seconds, MIN_SPEEDUP_OVER_LIBLINEAR.get(name)),
    ]


def _compare_accuracy_with_liblinear(benchmark, name):
    split = inputs.load_link_split(benchmark, name)
    incidence = split.train.to_scipy(np.float64)

    def compute_scores(query_matrix):
        classifiers = (_fit_liblinear(incidence, entity).result for entity in range(incidence.shape[1]))
        return np.stack([classifier.decision_function(query_matrix) for classifier in classifiers], 1)

    mrr = lp.evaluate(benchmark.create_model("logistic", C=LOGISTIC_C), [split]).values["mrr"]
    return [Row(f"{name}, logistic", "MRR minus liblinear's", mrr - _compute_peer_mrr(split, compute_scores), -0.02)]


def _compare_with_networkx(benchmark, name):
    network = inputs.load_network(benchmark, name)
    graph = network.to_networkx()
    pairs = inputs.sample_pairs(network, benchmark.select_size(100_000, 100))
    rows = []
    for model_name, heuristic in NETWORKX_HEURISTICS.items():
        model = benchmark.create_model(model_name).fit(network)
        peer_seconds = measure_time(lambda function: list(function(graph, pairs)), heuristic, repeat_count=2).seconds
        name_seconds = measure_time(model.score, pairs, repeat_count=5).seconds
        index_seconds = measure_time(model.score_numbers, model.encode(pairs), repeat_count=5).seconds
        case = f"{name}, {model_name}"
        min_speedup = 20 if name == "ca_astroph" else None
        rows.append(Row(case, "× NetworkX, from names", peer_seconds / name_seconds, min_speedup))
        rows.append(Row(case, "× NetworkX, from node indices", peer_seconds / index_seconds))
    return rows


# Each comparison's label, function, simulated inputs and public inputs.
COMPARISONS = [
    ("similaripy", _compare_with_similaripy, SPEED_SHAPES, inputs.LINK_SETS),
    ("irspack", _compare_with_irspack, [], ACCURACY_SETS),
    ("liblinear speed", _compare_speed_with_liblinear, ["small"], MIN_SPEEDUP_OVER_LIBLINEAR),
    ("liblinear accuracy", _compare_accuracy_with_liblinear, [], LIBLINEAR_ACCURACY_SETS),
    ("NetworkX", _compare_with_networkx, ["medium"], ["ca_astroph"]),
]


def run_suite(benchmark):
    for label, compare, simulated_names, public_names in COMPARISONS:
        simulated_cases = [f"{name}, {label}" for name in simulated_names]
        public_cases = [f"{name}, {label}" for name in public_names]
        named_sets = benchmark.named_networks if label == "NetworkX" else benchmark.named_link_sets
        named_cases = [f"{name}, {label}" for name in named_sets if label in ("similaripy", "irspack", "NetworkX")]
        for case in benchmark.select_cases(simulated_cases, public_cases, named_cases):
            yield from benchmark.run_isolated(compare, case.partition(",")[0]).result
