"""Each extractor against a brute-force computation on Python sets."""

from collections import Counter
from functools import cache
from math import asinh, exp, log, log1p, sqrt
from statistics import fmean

import numpy as np
import pytest
from completion_helpers import encode_one_hot, make_random_links
from sklearn.linear_model import LogisticRegression, Ridge

import linkprob as lp
from linkprob.completion.hybrid.features import EXTRACTOR_CLASSES
from linkprob.completion.hybrid.shortlist import build_shortlist
from linkprob.completion.hybrid.sources import SourceData

OTHER_FILES_GROUPS = ("set_encoder", "context", "history", "attributes")
EASE_ENTITY_COUNT = 10
LINKS = make_random_links(0, 14, 40) + make_random_links(0, 14, 6)
TIMES = np.random.default_rng(0).uniform(100, 200, len(LINKS))
TYPES = np.random.default_rng(0).choice(list("xyz"), len(LINKS))
LINK_SET = lp.LinkSet(LINKS, TIMES, TYPES).sort_by_frequency()
ENTITIES = LINK_SET.entities
QUERIES = [{0}, {5}, {1, 2}, {3, 4, 7}, *(link - {min(link)} for link in LINKS[:6] if len(link) > 1)]
AGES = (TIMES.max() - TIMES) / np.ptp(TIMES)
RECENCY = {"short": 0.5 ** np.minimum(AGES / 0.03, 30), "long": 0.5 ** (AGES / 0.15)}
SIZE_WEIGHTS = np.array([1 / max(len(link) - 1, 1) for link in LINKS])


@cache
def find_rows(*members):
    """The links that contain all of `members`."""
    return [row for row, link in enumerate(LINKS) if link.issuperset(members)]


def count_links(*members):
    return len(find_rows(*members))


def compute_smoothed_log(value):
    return log(value + 1e-6)


def sum_pair_weights(first, second, link_weights=1):
    return 0 if first == second else (SIZE_WEIGHTS * link_weights)[find_rows(first, second)].sum()


def compute_cgraph(query, entity, link_weights=1):
    return fmean(
        sum_pair_weights(member, entity, link_weights)
        / sum(sum_pair_weights(member, other) for other in set(ENTITIES) - query)
        for member in query
    )


def compute_statistics(entity):
    rows = find_rows(entity)
    links = [frozenset(LINKS[row]) for row in rows]
    return {
        "count": len(links),
        "shared_count": sum(len(link) > 1 for link in links),
        "size_weighted_count": SIZE_WEIGHTS[rows].sum(),
        "mean_link_size": fmean(map(len, links)),
        "neighbor_count": len(set().union(*links)) - 1,
        "distinct_link_count": len(set(links)),
        **{f"recent_count_{name}": 10 * weights[rows].sum() for name, weights in RECENCY.items()},
    }


def compute_pairs(query, entity):
    members = list(query)
    pair_counts = np.array([count_links(member, entity) for member in members])
    member_counts = np.array([count_links(member) for member in members])
    count = count_links(entity)
    features = {
        "log_cgraph": compute_smoothed_log(compute_cgraph(query, entity)),
        "sqrt_cgraph": sqrt(compute_cgraph(query, entity)),
        "log_reverse_cgraph": compute_smoothed_log(fmean(sum_pair_weights(b, entity) / count for b in members)),
        "log_mean_cosine": compute_smoothed_log(fmean(pair_counts / np.sqrt(count * member_counts))),
        "log_max_forward": compute_smoothed_log(max(pair_counts / (member_counts + 1))),
        "log_max_backward": compute_smoothed_log(max(pair_counts) / (count + 1)),
        "log_mean_backward": compute_smoothed_log(fmean(pair_counts) / (count + 1)),
        "log_total_count": log1p(sum(pair_counts)),
        "log_min_count": log1p(min(pair_counts)),
        "neighbor_fraction": fmean(pair_counts > 0),
        "log_neighbor_count": log1p(sum(pair_counts > 0)),
        "log_non_neighbor_count": log1p(sum(pair_counts == 0)),
    }
    frequencies = member_counts / (len(LINKS) + 1)
    for strength in (3, 30, 500):
        probabilities = (pair_counts + strength * frequencies) / (count + strength)
        features[f"naive_bayes_{strength}"] = np.log(probabilities / frequencies).sum() / sqrt(len(query))
    return features


@cache
def fit_estimator(group, entity):
    if group == "ease":
        inputs = [other for other in ENTITIES[:EASE_ENTITY_COUNT] if other != entity]
        estimator = Ridge(30, fit_intercept=False)
    else:
        inputs = [other for other in ENTITIES if other != entity and count_links(entity, other)]
        estimator = LogisticRegression(alpha=1 / 5, tol=1e-8, max_iter=1000)
    return estimator.fit(encode_one_hot(LINKS, inputs), [entity in link for link in LINKS]), inputs


def compute_logistic(query, entity):
    estimator, inputs = fit_estimator("logistic", entity)
    return {"logit": estimator.decision_function(encode_one_hot([query], inputs))[0]}


def compute_ease(query, entity):
    if entity not in ENTITIES[:EASE_ENTITY_COUNT]:
        return {"score": 0, "is_covered": 0}
    estimator, inputs = fit_estimator("ease", entity)
    return {"score": asinh(100 * estimator.predict(encode_one_hot([query], inputs))[0]), "is_covered": 1}


def compute_time(query, entity):
    ages = AGES[find_rows(entity)]
    start_age = min(AGES[find_rows(member)].max() for member in query)
    end_age = max(AGES[find_rows(member)].min() for member in query)
    mean_difference = fmean(AGES[find_rows(member)].mean() for member in query) - ages.mean()
    return {
        **{
            f"log_cgraph_{name}": compute_smoothed_log(compute_cgraph(query, entity, RECENCY[name])) for name in RECENCY
        },
        "start_after_query": asinh(30 * (end_age - ages.max())),
        "end_before_query": asinh(30 * (ages.min() - start_age)),
        "mean_difference": asinh(30 * mean_difference),
        "mean_distance": asinh(30 * abs(mean_difference)),
        "log_first_age": log(0.01 + ages.max()),
        "log_last_age": log(0.01 + ages.min()),
        "log_query_end_age": log(0.01 + end_age),
        "log_query_start_age": log(0.01 + start_age),
    }


def compute_popularity(query, entity):
    return {f"log_{name}": log1p(value) for name, value in compute_statistics(entity).items()}


def compute_query(query, entity):
    rows = [compute_statistics(member) for member in query]
    means = {f"mean_log_{name}": fmean(log1p(row[name]) for row in rows) for name in rows[0]}
    return means | {"log_size": log1p(len(query)), "is_singleton": float(len(query) == 1)}


def compute_two_steps(query, entity):
    weights = np.array([[sum_pair_weights(first, second) for second in ENTITIES] for first in ENTITIES])
    transitions = weights / weights.sum(1, keepdims=True)
    distribution = encode_one_hot([query], ENTITIES)[0] / len(query) @ transitions @ transitions
    return {"log_probability": compute_smoothed_log(distribution[ENTITIES.index(entity)])}


def compute_similar_links(query, entity):
    def sum_rarities(members):
        return sum(log1p(len(LINKS) / count_links(member)) for member in members)

    completed = query | {entity}
    votes = Counter()
    for row in find_rows(entity):
        link = LINKS[row]
        coverage = sum_rarities(link & query) / sum_rarities(query)
        jaccard = len(link & query) / (len(link | completed) - 1)
        votes["divided_coverage"] += coverage**2 / len(link - query)
        votes["coverage_4"] += coverage**4
        votes["jaccard_2"] += jaccard**2
        votes["jaccard_5"] += jaccard**5
        votes["recent_jaccard_3"] += jaccard**3 * RECENCY["short"][row]
        votes["hamming"] += exp(-len(link ^ completed)) if link & query else 0
    return {f"log_{name}": log(value + 1e-4) for name, value in votes.items()}


def compute_repetition(query, entity):
    return {"log_count": log(LINKS.count(query | {entity}) + 0.1)}


def compute_higher_order(query, entity):
    candidates = set(ENTITIES) - query
    counts = {other: count_links(*query, other) for other in candidates}
    divided_counts = {
        other: sum(1 / len(LINKS[row] - query) for row in find_rows(*query, other)) for other in candidates
    }
    return {
        "log_count": log(counts[entity] + 0.1),
        "log_divided_count": log(divided_counts[entity] + 0.1),
        "sqrt_fraction": sqrt(counts[entity] / (sum(counts.values()) + 1)),
        "sqrt_divided_fraction": sqrt(divided_counts[entity] / (sum(divided_counts.values()) + 1)),
    }


def compute_type(query, entity):
    def get_distribution(member):
        return (TYPES[find_rows(member), None] == list("xyz")).mean(0)

    products = get_distribution(entity) * np.mean([get_distribution(member) for member in query], 0)
    return {"dot_product": products.sum(), "bhattacharyya": np.sqrt(products).sum()}


REFERENCES = {
    "pairs": compute_pairs,
    "logistic": compute_logistic,
    "time": compute_time,
    "popularity": compute_popularity,
    "ease": compute_ease,
    "two_steps": compute_two_steps,
    "similar_links": compute_similar_links,
    "repetition": compute_repetition,
    "higher_order": compute_higher_order,
    "type": compute_type,
    "query": compute_query,
}


@pytest.mark.parametrize(
    "extractor_class",
    [cls for cls in EXTRACTOR_CLASSES if cls.group not in OTHER_FILES_GROUPS],
    ids=lambda cls: cls.group,
)
def test_extractor_matches_brute_force(extractor_class):
    group = extractor_class.group
    tolerance = 0.25 if group == "logistic" else 1e-3  # the Newton steps stop at 1% of the loss
    data = SourceData(LINK_SET, time_span=float(np.ptp(TIMES)))
    sources = lp.create("hybrid", ease_entities=EASE_ENTITY_COUNT, device="cpu").sources
    sources.fit(data)
    extractor = extractor_class()
    extractor.fit(data, sources)
    shortlist = build_shortlist(sources, sources.cgraph.encode(QUERIES))
    features = extractor(shortlist)
    assert shortlist.is_valid.sum(1).tolist() == [len(ENTITIES) - len(query) for query in QUERIES]
    for row, slot in shortlist.is_valid.nonzero().tolist():
        expected = REFERENCES[group](QUERIES[row], ENTITIES[shortlist.candidates[row, slot]])
        actual = {name.removeprefix(f"{group}."): float(values[row, slot]) for name, values in features.items()}
        assert actual == pytest.approx(expected, abs=tolerance)
