import networkx as nx
import numpy as np
import pytest
import torch

import linkprob as lp
from linkprob.prediction.stack.graph import Graph
from linkprob.prediction.stack.sampling import NonLinkSampler

NETWORKS = {
    "undirected": lp.Network.from_networkx(nx.gnp_random_graph(12, 0.25, seed=0)),
    "directed": lp.Network.from_networkx(nx.gnp_random_graph(10, 0.2, seed=0, directed=True)),
    "bipartite": lp.Network([(node, 10 + node * step % 5) for node in range(7) for step in (1, 2)], bipartite=True),
    "no_edges": lp.Network([], nodes=range(6)),
}


@pytest.mark.parametrize("network", NETWORKS.values(), ids=NETWORKS)
def test_expected_counts_match_the_draws(network):
    space = network.space
    sampler = NonLinkSampler(Graph.from_network(network, torch.device("cpu")), space, round_count=60_000)
    pairs = sampler.sample_pairs(network.edge_ids, torch.Generator().manual_seed(0))
    expected_counts = sampler.compute_expected_counts(space.decode(torch.arange(space.pair_count)))
    expected_counts[network.edge_ids] = 0
    np.testing.assert_allclose(space.encode(pairs).bincount(minlength=space.pair_count), expected_counts, rtol=0.08)
