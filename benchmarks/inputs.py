"""The public data sets with their fixed splits, the named data sets, and simulated inputs."""

import json
from typing import NamedTuple

import networkx as nx
import numpy as np
import pandas as pd
import torch
import yaml

import linkprob as lp
from linkprob.data import simulate
from linkprob.data.splits import LinkSplit, PairSplit
from linkprob.data.vocabulary import Vocabulary
from linkprob.experiments.link_completion import simlink_split
from linkprob.registry import CONFIG_DIRECTORY, list_config_options
from linkprob.runs.inputs import import_function

SEED = 2027  # no default was chosen on it
NAMED_SETS = [name for name in list_config_options("data") if name != "auto"]
NAMED_PREFIX = "named:"  # the reference figures of a public set with the same name hold only for its fixed split
LINK_SETS = [
    "auton-lab-small",
    "auton-lab",
    "cocktails",
    "groceries",
    "email-enron",
    "ndc-classes",
    "vis-coauthors",
    "films-1900-1960",
    "recipes",
    "mag10-coauthors",
    "tags-ask-ubuntu",
    "threads-ask-ubuntu",
    "belgian-retail",
]
PAPER_SIZES = {
    "Citeseer's size": {"links": 180_395, "entities": 104_801, "mean_size": 3.0},
    "IMDB's size": {"links": 49_298, "entities": 100_717, "mean_size": 15.0},
}


class LPCMCase(NamedTuple):
    split: PairSplit
    groups: pd.Series
    group_count: int


def _read_rows(path):
    return [line.split("\t") for line in path.read_text("utf-8").splitlines()]


def load_named_set(name):
    """Return what `linkprob train data=NAME` reads. `name` starts with NAMED_PREFIX."""
    settings = yaml.safe_load((CONFIG_DIRECTORY / f"data/{name.removeprefix(NAMED_PREFIX)}.yaml").read_bytes())
    return import_function(settings.pop("_target_"))(**settings)


def load_link_split(benchmark, name):
    if name.startswith(NAMED_PREFIX):
        (split,) = lp.split(load_named_set(name), "random", SEED)
        # As in a fixed split, `train` has neither the test links' new entities nor side information, which peers lack.
        return LinkSplit(lp.LinkSet(split.train), split.given, split.hidden)
    if name == "SimLink":
        return simlink_split(SEED)
    if name in PAPER_SIZES:
        return lp.split(simulate.teams(**PAPER_SIZES[name], seed=SEED), max_queries=1000)[0]
    links = _read_rows(benchmark.data_directory / f"links/{name}.txt")
    hidden = {int(row): member for row, member in _read_rows(benchmark.data_directory / f"links/{name}.test.tsv")}
    given = [tuple(member for member in links[row] if member != hidden[row]) for row in hidden]
    train = lp.LinkSet(link for row, link in enumerate(links) if row not in hidden)
    return LinkSplit(train, given, list(hidden.values()))


def load_lpcm_case(directory):
    metadata = json.loads((directory / "meta.json").read_text())
    edges = np.loadtxt(directory / "train.tsv", dtype=int).T
    hidden = np.loadtxt(directory / "hidden.tsv", dtype=int).T
    network = lp.Network.from_indices(Vocabulary(list(range(metadata["n"]))), edges, hidden[:2])
    split = PairSplit(network, torch.tensor(hidden[:2]), torch.tensor(hidden[2] == 1), True)
    groups = pd.read_csv(directory / "nodes.tsv", sep="\t", header=None)[2].fillna(0)
    return LPCMCase(split, groups, metadata["G"])


def load_seal_split(benchmark, name, split_number):
    arrays = np.load(benchmark.data_directory / f"network-splits/{name}_{split_number}.npz")
    node_count = max(int(arrays[key].max()) for key in arrays) + 1
    network = lp.Network.from_indices(Vocabulary(list(range(node_count))), arrays["train_pos"].T)
    pairs = torch.tensor(np.concatenate([arrays["test_pos"], arrays["test_neg"]]).T).long()
    return PairSplit(network, pairs, torch.arange(pairs.shape[1]) < len(arrays["test_pos"]), False)


def load_network(benchmark, name):
    if name.startswith(NAMED_PREFIX):
        return load_named_set(name)
    if name in SHAPES["prediction"]:
        return SHAPES["prediction"][name]()
    return lp.read_network(benchmark.data_directory / f"networks/{name}.tsv")


def load_links(benchmark, name):
    if name in SHAPES["completion"]:
        return SHAPES["completion"][name]()
    return load_link_split(benchmark, name).train


def sample_partial_links(links, count):
    """Return training links, each without one member."""
    rows = np.random.default_rng(SEED).choice(np.flatnonzero(links.sizes > 1), count)
    return [link[1:] for link in links.select(rows)]


def sample_pairs(network, count):
    pair_ids = np.random.default_rng(SEED).integers(network.space.pair_count, size=count)
    return network.decode_pairs(network.space.decode(torch.tensor(pair_ids)))


def simulate_baskets(link_count, entity_count, mean_size):
    """The items' frequencies follow Zipf's law."""
    rng = np.random.default_rng(SEED)
    weights = 1 / np.arange(1, entity_count + 1)
    sizes = 2 + rng.poisson(mean_size - 2, link_count)
    members = rng.choice(entity_count, sizes.sum(), p=weights / weights.sum())
    return lp.LinkSet.from_indices(Vocabulary([f"e{index}" for index in range(entity_count)]), members, sizes)


SHAPES = {
    "completion": {
        "small": lambda: simulate.teams(500, 200, seed=SEED),
        "medium": lambda: simulate.teams(10_000, 4000, seed=SEED),
        "large": lambda: simulate.teams(100_000, 40_000, seed=SEED),
        "heavy hubs": lambda: simulate_baskets(20_000, 5000, 5),
        "long links": lambda: simulate.teams(300, 4000, 100, seed=SEED),
        "dense": lambda: simulate_baskets(20_000, 40, 10),
    },
    "prediction": {
        "small": lambda: simulate.latent_clusters(60, seed=SEED).network,
        "medium": lambda: simulate.latent_clusters(2000, 10, seed=SEED).network,
        "large": lambda: simulate.latent_clusters(20_000, 10, seed=SEED).network,
        "heavy hubs": lambda: lp.Network.from_networkx(nx.barabasi_albert_graph(5000, 4, SEED)),
        "dense": lambda: lp.Network.from_networkx(nx.gnp_random_graph(300, 0.5, SEED)),
    },
}
