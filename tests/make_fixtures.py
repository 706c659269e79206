"""Saves small models in the current format, with their answers. Existing files are released and never replaced."""

import json
from itertools import permutations
from pathlib import Path

import numpy as np
import pandas as pd
from custom_models import DegreeSum, Novelty

import linkprob as lp
from linkprob.data import simulate
from linkprob.registry import list_config_options
from linkprob.serialization.migrations import FORMAT_VERSION, STATE_VERSION

FIXTURE_DIRECTORY = Path(__file__).parent / "fixtures"
CURRENT_DIRECTORY = FIXTURE_DIRECTORY / f"format{FORMAT_VERSION}-state{STATE_VERSION}"
SMALL_SETTINGS = {
    "lpcm": {"starts": 2, "max_steps": 60},
    "lpcm_svm": {"clusters": 2},
    "stack": {"folds": 2, "min_steps": 50, "hidden_size": 16},
    "set_encoder": {"dim": 8},
    "gcn": {"dim": 8},
    "hybrid": {"queries": 100, "min_steps": 50, "hidden_size": 16},
}
MAX_PAIR_COUNT = 120


def make_directed_network():
    """Has node covariates, pair covariates and unknown pairs."""
    rng = np.random.default_rng(0)
    network = simulate.latent_clusters(20, mean_degree=4, directed=True).network
    nodes = network.nodes
    pairs = [tuple(pair) for pair in rng.permutation(list(permutations(nodes, 2))).tolist()]
    covariates = pd.DataFrame({"age": rng.uniform(20, 60, 20), "office": rng.choice(["east", "west"], 20)}, nodes)
    pair_covariates = pd.DataFrame(pairs[20:80], columns=["source", "target"]).assign(calls=rng.random(60))
    return lp.Network(
        network.edges, nodes, unknown=pairs[:20], directed=True, covariates=covariates, pair_covariates=pair_covariates
    )


def make_bipartite_network():
    """One side has integer names and the other has non-ASCII text."""
    rng = np.random.default_rng(0)
    edges = [(user, f"é{(user // 3 + offset) % 8}") for user in range(14) for offset in rng.choice(4, 2).tolist()]
    return lp.Network(edges, bipartite=True)


def make_weighted_network():
    network = simulate.latent_clusters(16, mean_degree=4).network
    weights = np.random.default_rng(0).integers(1, 6, len(network.edges))
    return lp.Network(network.edges, network.nodes, weights=weights)


def make_typed_links():
    links = simulate.teams(90, 20)
    types = np.random.default_rng(0).choice(["article", "talk", "book"], len(links))
    return lp.LinkSet(list(links), times=links.times, types=types)


def make_links_with_side_information():
    """Each link's lab is its context, and each entity's an attribute. Two entities are in no link."""
    links = simulate.teams(250, 120)
    labs = [link[0].partition("-")[0] for link in links]
    context = pd.DataFrame({"customer": labs, "topics": [f"{lab};all" for lab in labs]})
    names = [*links.entities, "lab0-new", "lab1-new"]
    attributes = pd.DataFrame({"name": [name.upper() for name in names], "lab": [name[:4] for name in names]}, names)
    return lp.LinkSet(list(links), times=links.times, context=context, attributes=attributes)


def make_network_with_side_information():
    """Has node features, weights, times and repeated contacts."""
    rng = np.random.default_rng(0)
    simulation = simulate.latent_clusters(40, mean_degree=6)
    network = simulation.network
    edges = network.edges * 2
    features = np.column_stack([simulation.positions, rng.random((40, 2))])
    weights = rng.integers(1, 4, len(edges))
    return lp.Network(edges, network.nodes, weights=weights, times=rng.random(len(edges)), features=features)


def create_small_model(name, **settings):
    return lp.create(name, device="cpu", **SMALL_SETTINGS.get(name, {}) | settings)


def iterate_cases():
    """Yields (file stem, unfitted model, training data)."""
    plain_data = {"completion": simulate.teams(60, 15), "prediction": simulate.latent_clusters(16).network}
    for name in list_config_options("model"):
        model = create_small_model(name)
        yield name, model, plain_data[model.task]
    for name in ["lpcm", "lpcm_svm", "stack", "katz"]:
        settings = {"degree_effects": True} if name.startswith("lpcm") else {}
        yield f"{name}-directed", create_small_model(name, **settings), make_directed_network()
        yield f"{name}-bipartite", create_small_model(name, **settings), make_bipartite_network()
    yield "lpcm-poisson", create_small_model("lpcm", likelihood="poisson"), make_weighted_network()
    yield "hybrid-times-types", create_small_model("hybrid"), make_typed_links()
    yield "hybrid-untrained-ranker", create_small_model("hybrid"), simulate.teams(8, 10)
    cgraph = create_small_model("cgraph", half_life=5, type_weights={"talk": 0.5})
    yield "cgraph-times-types", cgraph, make_typed_links()
    for name, settings in {"hybrid": {"queries": 400}, "history": {}}.items():
        yield f"{name}-side-information", create_small_model(name, **settings), make_links_with_side_information()
    for name in ["stack", "gcn"]:
        yield f"{name}-side-information", create_small_model(name), make_network_with_side_information()
    yield "stack-forecast", create_small_model("stack", forecast=True), make_network_with_side_information()
    reciprocal_lpcm = create_small_model("lpcm", covariates=["reciprocity", "match:office"], dim=2, clusters=2)
    yield "lpcm-reciprocity", reciprocal_lpcm, make_directed_network()
    yield "custom-degree-sum", DegreeSum(power=0.7, device="cpu"), plain_data["prediction"]
    yield "custom-novelty", Novelty(power=0.3, device="cpu"), plain_data["completion"]


def compute_answers(model):
    """The model's names, the scores of many queries and its details, through the documented interface."""
    if model.task == "prediction":
        names = model.nodes
        pairs = list(permutations(names, 2))
        scores = model.score(pairs[:: len(pairs) // MAX_PAIR_COUNT])
    else:
        names = model.entities
        queries = [names[start : start + size] for start in (0, 2, 5) for size in (1, 2, 3)]
        scores = np.concatenate([model.score([query])[0] for query in queries])
    scores = [round(score, 5) for score in scores.tolist()]
    answers = {"names": names, "scores": scores, "details": model.details()}
    if model.task == "completion" and "customer" in model.context_encoder.kinds:
        context = {"customer": "lab1", "topics": "lab1", "time": 2015}
        answers["context_scores"] = model.score([names[:1]], context=context)[0].tolist()
    if hasattr(model, "coefficient_table"):
        answers["coefficients"] = model.coefficient_table().set_index("term").estimate.to_dict()
    return answers


if __name__ == "__main__":
    for stem, model, data in iterate_cases():
        model_path = CURRENT_DIRECTORY / f"{stem}.safetensors"
        answers_path = model_path.with_suffix(".json")
        if not model_path.exists():
            model.fit(data).save(model_path)
        if not answers_path.exists():
            answers_path.write_text(json.dumps(compute_answers(lp.load(model_path, device="cpu"))) + "\n")
