import networkx as nx
import numpy as np
import pandas as pd
import pytest

import linkprob as lp

NAMES = ["東京", "<a & b>", "=1+1", *(f"node {index}" for index in range(5))]
COVARIATES = pd.DataFrame(
    {"group": ["east", None] * 4, "x": np.arange(8), "age": [20.5, np.nan] * 4, "active": [True, False] * 4}, NAMES
)
READERS = {"gexf": nx.read_gexf, "graphml": nx.read_graphml}


@pytest.fixture(scope="module")
def network():
    edges = [(NAMES[index - 1], name) for index, name in enumerate(NAMES)]
    return lp.Network(edges, NAMES, directed=True, weights=range(1, 9), times=range(8), covariates=COVARIATES)


@pytest.fixture(scope="module")
def model(network):
    return lp.create("lpcm", dim=2, clusters=2, covariates=[], starts=1, max_steps=20).fit(network)


@pytest.mark.parametrize("suffix", READERS)
def test_the_file_has_positions_groups_and_covariates(network, model, suffix, tmp_path):
    lp.write_network(network, tmp_path / f"map.{suffix}", model=model)
    graph = READERS[suffix](tmp_path / f"map.{suffix}")
    table = pd.DataFrame.from_dict(dict(graph.nodes), orient="index").loc[NAMES]
    assert table["latent_group"].tolist() == model.node_table()["group"].tolist()
    assert table["label"].tolist() == NAMES
    covariates = table[["group", "covariate_x", "age", "active"]].set_axis(COVARIATES.columns, axis=1)
    pd.testing.assert_frame_equal(covariates, COVARIATES)
    points = pd.DataFrame([viz["position"] for viz in table["viz"]]) if suffix == "gexf" else table
    np.testing.assert_allclose(points[["x", "y"]], 100 * model.positions, rtol=1e-5)


@pytest.mark.parametrize("suffix", READERS)
def test_the_file_reads_back_as_the_network(network, suffix, tmp_path):
    lp.write_network(network, tmp_path / f"network.{suffix}")
    result = lp.read_network(tmp_path / f"network.{suffix}")
    assert result.directed
    assert dict(zip(result.edges, result.weights.tolist(), strict=True)) == dict(
        zip(network.edges, network.weights.tolist(), strict=True)
    )


@pytest.mark.parametrize(
    ("edges", "name", "message"),
    [([("a", "b")], "map.csv", "must end in"), ([("a", "b\x1b")], "map.gexf", "XML cannot store")],
)
def test_bad_input_writes_nothing(edges, name, message, tmp_path):
    with pytest.raises(lp.LinkprobError, match=message):
        lp.write_network(lp.Network(edges), tmp_path / name)
    assert not list(tmp_path.iterdir())


def test_a_model_of_another_network_is_refused(model, tmp_path):
    with pytest.raises(lp.LinkprobError, match="nodes that the model was fitted on"):
        lp.write_network(lp.Network([("a", "b")]), tmp_path / "map.gexf", model=model)
