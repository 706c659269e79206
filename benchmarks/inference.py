"""The coverage of the LPCM's coefficient intervals under its defaults, and the convergence of its sampler."""

from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

import linkprob as lp
from benchmarks import inputs
from benchmarks.harness import Row, measure_time

NODE_COUNT = 60
GROUP_COUNT = 3
GROUP_RADIUS = 2.0  # of the circle on which the centers lie
GROUP_STD = 0.7
OFFICE_GROUP_PROBABILITY = 0.8  # that a node's office is set to its group's, rather than drawn uniformly
DRAW_COUNT = 200
FIRST_SEED = 10_000


class Scenario(NamedTuple):
    intercept: float
    coefficients: dict[str, float]  # by term
    effect_std: float = 0.0
    directed: bool = False


SCENARIOS = {
    "plain terms": Scenario(0.5, {"difference:age": -0.04, "same:team": 0.8}),
    "a null term that follows the groups": Scenario(0.5, {"same:office": 0.0}),
    "a node term beside degree effects": Scenario(-2.1, {"sum:age": 0.03}, effect_std=0.7),
    "a directed network": Scenario(-1.3, {"source:age": 0.03, "same:team": 0.8}, effect_std=0.5, directed=True),
    "reciprocity": Scenario(-1.5, {"source:age": 0.03, "reciprocity": 1.0}, effect_std=0.5, directed=True),
}


def simulate_network(scenario, seed, node_count=NODE_COUNT):
    """Draw new positions, covariates, degree effects and links, without any of linkprob's own likelihood code."""
    rng = np.random.default_rng(seed)
    groups = rng.integers(GROUP_COUNT, size=node_count)
    angles = 2 * np.pi * groups / GROUP_COUNT
    positions = rng.normal(GROUP_RADIUS * np.column_stack([np.cos(angles), np.sin(angles)]), GROUP_STD)
    ages = rng.uniform(20, 60, node_count)
    teams = rng.integers(3, size=node_count)
    follows_group = rng.random(node_count) < OFFICE_GROUP_PROBABILITY
    offices = np.where(follows_group, groups, rng.integers(GROUP_COUNT, size=node_count))
    terms = {
        "difference:age": abs(ages[:, None] - ages),
        "sum:age": ages[:, None] + ages,
        "source:age": ages[:, None],
        "same:team": teams[:, None] == teams,
        "same:office": offices[:, None] == offices,
        "reciprocity": 0,
    }
    sender_effects, receiver_effects = rng.normal(0, scenario.effect_std, (2, node_count))
    eta = scenario.intercept - np.linalg.norm(positions[:, None] - positions, axis=2)
    eta += sender_effects[:, None] + (receiver_effects if scenario.directed else sender_effects)
    eta += sum(coefficient * terms[term] for term, coefficient in scenario.coefficients.items())
    if scenario.directed:  # each dyad has no link, a → b, b → a, or both
        logits = np.stack([np.zeros_like(eta), eta, eta.T, eta + eta.T + scenario.coefficients.get("reciprocity", 0)])
        states = (logits + rng.gumbel(size=logits.shape)).argmax(0)
        adjacency = np.triu(states % 2, 1) + np.triu(states // 2, 1).T
    else:
        adjacency = np.triu(rng.logistic(size=eta.shape) < eta, 1)
    covariates = pd.DataFrame({"age": ages, "team": teams, "office": offices})
    return lp.Network(np.argwhere(adjacency), range(node_count), directed=scenario.directed, covariates=covariates)


def _measure_coverage(benchmark, name):
    scenario = SCENARIOS[name]
    settings = benchmark.select_size({}, {"dim": 2, "degree_effects": False})
    model = benchmark.create_model("lpcm", covariates=list(scenario.coefficients), **settings)
    seeds = range(FIRST_SEED, FIRST_SEED + benchmark.select_size(DRAW_COUNT, 1))
    tables = []
    dims = []
    for seed in seeds:
        tables.append(model.fit(simulate_network(scenario, seed)).coefficient_table())
        dims.append(model.details()["dim"])
    table = pd.concat(tables)
    yield Row(name, "fraction of draws with 2 dimensions", np.mean(np.equal(dims, 2)))
    if "same:office" not in scenario.coefficients:  # the other covariates are independent of the groups
        rows = table[table.term.str.match(r"group \d+: (?!intercept)")]
        if len(rows):
            yield Row(name, "coverage of the membership prior's zeros", ((rows.low <= 0) & (rows.high >= 0)).mean())
    for term, truth in scenario.coefficients.items():
        rows = table[table.term == term]
        yield Row(name, f"coverage of {term}", ((rows.low <= truth) & (truth <= rows.high)).mean(), 0.9, 0.98)
        yield Row(name, f"bias of {term}, in sd", (rows.estimate.mean() - truth) / rows.sd.mean())


def _measure_sampler(benchmark, name):
    for directory in sorted(benchmark.data_directory.glob(f"lpcm-cases/{name}_s*")):
        split, _, _ = inputs.load_lpcm_case(directory)
        model = benchmark.create_model("lpcm").fit(split.train)
        options = benchmark.select_size({}, {"draw_count": 16, "warmup_count": 10})
        sample, seconds = measure_time(partial(model.sample_posterior, **options))
        yield Row(directory.name, "dimension", model.details()["dim"])
        yield Row(directory.name, "highest R-hat", sample.max_r_hat, maximum=1.05)
        yield Row(directory.name, "lowest effective sample size", sample.min_effective_sample_size)
        yield Row(directory.name, "seconds", seconds, maximum=20)


def run_suite(benchmark):
    for name in benchmark.select_cases(SCENARIOS):
        yield from _measure_coverage(benchmark, name)
    for name in benchmark.select_cases(public=["sim60"]):
        yield from _measure_sampler(benchmark, name)
