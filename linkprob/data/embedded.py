"""Data sets that need no download. Each function has the name of its config in conf/data."""

lazy import networkx as nx

from linkprob.data import simulate
from linkprob.data.linkset import LinkSet
from linkprob.data.network import Network


def lesmis() -> Network:
    network = Network.from_networkx(nx.les_miserables_graph())
    network.notes.append("characters of Les Misérables, from Knuth (1993), The Stanford GraphBase")
    return network


def karate() -> Network:
    network = Network.from_networkx(nx.relabel_nodes(nx.karate_club_graph(), str))
    network.notes.append("the karate club of Zachary (1977)")
    return network


def simulation(nodes: int = 60, mean_degree: float | None = None, directed: bool = False, seed: int = 0) -> Network:
    return simulate.latent_clusters(nodes, mean_degree, directed, seed).network


def simlink(links: int = 3450, seed: int = 0) -> LinkSet:
    return simulate.simlink(links, seed).links
