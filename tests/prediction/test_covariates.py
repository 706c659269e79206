import numpy as np
import pandas as pd
import pytest
import torch

import linkprob as lp
from linkprob.errors import TooLargeError
from linkprob.prediction.covariates import CovariateEncoder

NODES = pd.DataFrame({"age": [20, 30, None, 70], "team": ["x", "x", None, None]}, index=list("abcd"))
PAIRS = pd.DataFrame({"source": ["a", "b", "c"], "target": ["b", "a", "d"], "calls": [1.0, 3.0, -5.0]})


def create_network(directed=False, covariates=NODES, pair_covariates=PAIRS):
    edges = [("a", "b"), ("b", "c"), ("c", "d")]
    return lp.Network(edges, directed=directed, covariates=covariates, pair_covariates=pair_covariates)


def fit_encoder(network, terms=None):
    return CovariateEncoder().fit(network, terms, torch.device("cpu"))


def list_all_pairs(network):
    return network.space.decode(torch.arange(network.space.pair_count))


def create_office_network(directed=False, **columns):
    """Return a path over 30 nodes in three offices."""
    covariates = pd.DataFrame({"office": np.array([310, 101, 205] * 10), "age": np.linspace(20, 61, 30), **columns})
    return lp.Network([(node, node + 1) for node in range(29)], directed=directed, covariates=covariates)


def compute_raw_terms(encoder, pairs):
    return encoder(pairs).T / encoder.standardizer.inverse_std + encoder.standardizer.mean


def test_every_column_gives_a_term_by_default():
    assert fit_encoder(create_network()).terms == ["difference:age", "same:team", "calls"]


@pytest.mark.parametrize(
    ("term", "directed", "expected"),
    [
        ("age", False, [10, 30, 50]),  # a missing number is the mean, 40
        ("sum:age", False, [50, 110, 90]),
        ("source:age", True, [20, 40, 20]),
        ("target:age", True, [30, 70, 70]),
        ("team", False, [1, 0, 0]),  # two missing values do not match
        ("calls", False, [2, -5, 0]),  # the mean of both orders
        ("calls", True, [1, -5, 0]),
        ("sum:age * calls", False, [100, -550, 0]),
        ("same:team=x", False, [1, 0, 0]),
    ],
)
def test_term_values(term, directed, expected):
    encoder = fit_encoder(create_network(directed), [term])
    (values,) = encoder(torch.tensor([[0, 2, 0], [1, 3, 3]]))
    raw_values = values / encoder.standardizer.inverse_std + encoder.standardizer.mean
    np.testing.assert_allclose(raw_values, expected, atol=1e-4)


def test_terms_are_centered_on_the_links_and_have_unit_variance():
    network = create_network()
    encoder = fit_encoder(network)
    np.testing.assert_allclose(encoder(network.edge_index).mean(1), 0, atol=1e-6)
    np.testing.assert_allclose(encoder(list_all_pairs(network)).std(1, correction=0), 1, rtol=1e-5)


@pytest.mark.parametrize(
    "terms", [["age", "team", "sum:age", "calls"], ["source:age", "target:age", "calls*age*sum:age", "reciprocity"]]
)
def test_bounds_contain_every_pair(terms):
    network = create_network(directed=True)
    encoder = fit_encoder(network, terms)
    lower, upper = encoder.compute_bounds()
    values = encoder(list_all_pairs(network)).T
    assert ((lower <= values) & (values <= upper)).all()


def test_column_names_need_not_be_text():
    network = create_network(
        covariates=NODES.rename(columns={"age": 1}), pair_covariates=PAIRS.rename(columns={"calls": 2})
    )
    assert fit_encoder(network, ["1", "2"]).terms == ["difference:1", "2"]


@pytest.mark.parametrize(
    ("term", "message"),
    [
        ("agee", "Did you mean 'age'"),
        ("product:age", "must be one of difference"),
        ("source:age", "needs a directed or bipartite network"),
        ("sum:team", "holds text"),
        ("source_factor:team", "Use factor:team"),
        ("factor:team", "needs at least two levels"),
        ("same:team=y", "has no level 'y'"),
        ("reciprocity", "needs a directed network"),
        ("reciprocty", "Did you mean 'reciprocity'"),
    ],
)
def test_invalid_term_is_refused(term, message):
    with pytest.raises(lp.LinkprobError, match=message):
        fit_encoder(create_network(), [term])


@pytest.mark.parametrize(
    ("tables", "message"),
    [
        ({"covariates": NODES.assign(age=np.inf)}, "'age' holds an infinite value"),
        ({"pair_covariates": PAIRS.assign(calls=np.inf)}, "'calls' must hold a number"),
        ({"pair_covariates": PAIRS.assign(calls=np.nan)}, "'calls' must hold a number"),
    ],
)
def test_non_finite_values_are_refused(tables, message):
    with pytest.raises(lp.LinkprobError, match=message):
        fit_encoder(create_network(**tables))


def test_level_terms_and_interactions_equal_their_definitions():
    network = create_office_network(directed=True)
    encoder = fit_encoder(network, ["match:office", "source_factor:office", "factor:office*age"])
    pairs = list_all_pairs(network)
    source, target = (network.covariates.iloc[nodes].reset_index() for nodes in pairs.numpy())
    expected = {f"same:office={code}": (source.office == code) & (target.office == code) for code in (101, 205, 310)}
    expected |= {f"source:office={code}": source.office == code for code in (205, 310)}
    for code in (205, 310):
        end_counts = (source.office == code).astype(int) + (target.office == code)
        expected[f"sum:office={code}*difference:age"] = end_counts * (source.age - target.age).abs()
    assert encoder.terms == list(expected)
    np.testing.assert_allclose(compute_raw_terms(encoder, pairs), pd.DataFrame(expected).astype(float), atol=1e-4)
    assert "factor:office compares each level with office=101." in encoder.notes
    assert encoder.node_columns == {"office": True, "age": False}
    assert torch.equal(fit_encoder(network, encoder.terms)(pairs), encoder(pairs))


def test_reciprocity_is_the_outcome_of_the_reverse_pair():
    edges = [("a", "b"), ("b", "a"), ("b", "c"), ("c", "d")]
    network = lp.Network(edges, unknown=[("d", "a")], directed=True, pair_covariates=PAIRS)
    encoder = fit_encoder(network, ["reciprocity", "calls"])
    assert encoder.terms == ["calls", "reciprocity"]
    pairs = list_all_pairs(network)
    assert encoder(pairs)[1].tolist() == [(target, source) in edges for source, target in network.decode_pairs(pairs)]
    assert torch.equal(encoder(pairs)[0], fit_encoder(network, ["calls"])(pairs)[0])
    with pytest.raises(lp.LinkprobError, match="cannot be part of an interaction"):
        fit_encoder(network, ["calls*reciprocity"])


def test_repeated_integers_are_not_silently_a_quantity():
    encoder = fit_encoder(create_office_network(tenure=np.arange(30) // 2))
    assert encoder.terms == ["same:office", "difference:age", "difference:tenure"]
    assert encoder.notes == [
        "office holds 3 distinct integers, taken as categories. For a quantity, use difference:office.",
        "tenure holds 15 distinct integers, taken as a quantity. For categories, use same:tenure.",
    ]
    assert fit_encoder(create_office_network(), ["difference:office"]).notes == []


def test_redundant_automatic_terms_are_dropped_and_named():
    names = [f"person {index}" for index in range(30)]
    encoder = fit_encoder(create_office_network(name=names, rate=0.1, months=np.linspace(20, 61, 30) * 12))
    assert encoder.terms == ["same:office", "difference:age"]
    assert list(encoder.node_columns) == ["office", "age"]
    assert encoder.notes[1:] == [
        "Dropped same:name, which is constant.",
        "Dropped difference:rate, which is constant.",
        "Dropped difference:months, which is collinear with difference:age.",
    ]


def test_every_term_may_be_dropped():
    encoder = fit_encoder(create_network(covariates=NODES[[]].assign(city="Oslo"), pair_covariates=None))
    assert encoder.terms == []
    assert encoder.compute_bounds().shape == (2, 0)


@pytest.mark.parametrize(
    ("terms", "message"),
    [
        (["source:age", "office", "target:age", "sum:age"], "sum:age is collinear with source:age, target:age,"),
        (["sum:rate"], "sum:rate is constant"),
    ],
)
def test_redundant_listed_term_is_refused(terms, message):
    with pytest.raises(lp.LinkprobError, match=message):
        fit_encoder(create_office_network(directed=True, rate=0.1), terms)


@pytest.mark.parametrize("terms", [None, ["match:age*match:age"]])
def test_too_many_terms_are_refused(terms):
    network = create_office_network(**{f"word{index}": np.arange(30) % 2 for index in range(150)})
    network.set_covariates(pair_covariates=pd.DataFrame({"source": [0], "target": [1]} | dict.fromkeys(range(60), 1)))
    with pytest.raises(TooLargeError, match="features"):
        fit_encoder(network, terms)
