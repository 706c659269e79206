import networkx as nx
import pandas as pd
import pytest

import linkprob as lp
from linkprob.evaluation import tasks
from linkprob.evaluation.protocols import get_default_protocol
from linkprob.evaluation.tasks import get_data_task, get_task


@pytest.mark.parametrize(("name", "metric"), [("completion", "mrr"), ("prediction", "auc")])
def test_the_baseline_gives_the_main_metric_on_the_default_data(name, metric):
    task = get_task(name)
    data = task.load_default_data()
    assert get_data_task(data) is task
    assert lp.evaluate(lp.create(task.select_baseline(data)), lp.split(data)).main_metric == metric


@pytest.mark.parametrize("bipartite", [True, False])
def test_a_network_without_triangles_gets_a_baseline_of_degrees(bipartite):
    network = lp.Network(nx.davis_southern_women_graph().edges, bipartite=bipartite)
    assert get_data_task(network).select_baseline(network) == "preferential_attachment"


def test_a_network_with_triangles_gets_resource_allocation(network):
    assert get_data_task(network).select_baseline(network) == "resource_allocation"


@pytest.mark.parametrize(("column", "expected"), [("user_id", "history"), ("venue", "popular")])
def test_links_with_a_customer_get_that_customers_history(column, expected):
    links = lp.LinkSet([["a", "b"]], context=pd.DataFrame({column: [7]}))
    assert get_data_task(links).select_baseline(links) == expected


def test_other_data_is_refused():
    with pytest.raises(lp.LinkprobError, match="LinkSet or a Network; got a list"):
        lp.split([("a", "b")])


def test_large_networks_default_to_removed_edges(network, monkeypatch):
    assert get_default_protocol(network) == "hidden_pairs"
    monkeypatch.setattr(tasks, "MAX_PAIRS_FOR_HIDDEN_PAIRS", network.space.pair_count - 1)
    assert get_default_protocol(network) == "removed_edges"
