"""Sample data for the reader tests, and the ways in which programs vary a table when they save it."""

import csv
import io

import networkx as nx
import numpy as np

NAMES = ["007", "NA", "null", "1e3", "Smith, J", "Zoë Ångström", "O'Neil", 'a "b"', "whole milk", "=1+1", "<b>", "x/y"]
BASKETS = [
    ("oat", "jam", "nut"),
    ("jam", "egg"),
    ("nut", "oat"),
    ("egg", "nut", "jam"),
    ("jam", "oat"),
    ("oat", "egg"),
    ("nut", "egg", "oat"),
    ("egg", "jam"),
]
EDGES = [("al", "bea"), ("bea", "cal"), ("cal", "dot"), ("dot", "al"), ("eve", "al"), ("cal", "eve"), ("bea", "dot")]
NUMBERED_EDGES = [(11, 12), (12, 13), (13, 14), (14, 11), (15, 11), (13, 15), (12, 14)]


def format_rows(rows, delimiter=","):
    return "".join(delimiter.join(map(str, row)) + "\n" for row in rows)


def generate_links(seed):
    rng = np.random.default_rng(seed)
    return [tuple(rng.choice(NAMES, rng.integers(2, 5), False).tolist()) for _ in range(40)]


def generate_graph(seed, directed=False):
    graph = nx.gnm_random_graph(len(NAMES), 30, seed, directed)
    nx.set_edge_attributes(graph, {edge: 2.5 + index for index, edge in enumerate(graph.edges)}, "weight")
    return nx.relabel_nodes(graph, dict(enumerate(NAMES)))


def build_link_rows(layout, links):
    if layout == "lines":
        return links
    if layout == "padded":
        return [[*link, *[""] * (5 - len(link))] for link in links]
    if layout == "long":
        return [["order_id", "product"], *([row + 100, name] for row, link in enumerate(links) for name in link)]
    if layout == "list":
        return [["Title", "Authors"], *([f"On {row}", "; ".join(link)] for row, link in enumerate(links))]
    return [NAMES, *([int(name in link) for name in NAMES] for link in links)]


def get_graph_edges(graph, weighted=True):
    """The weight of each edge of a NetworkX graph."""
    key_type = tuple if graph.is_directed() else frozenset
    return {key_type(ends): weight if weighted else None for *ends, weight in graph.edges(data="weight")}


def to_sets(links):
    return list(map(set, links))


def to_pair_set(pairs):
    return {frozenset(map(str, pair)) for pair in pairs}


def vary_table(rows, has_header, rng):
    """The bytes of a table, with a random delimiter, quoting, encoding, line ending, title and padding."""
    rows = [list(map(str, row)) for row in rows]
    if has_header and rows[0] != NAMES:
        rows[0] = [rng.choice([str.upper, str.lower, str.title])(name) for name in rows[0]]
    if rng.random() < 0.3:
        rows = [[f"{cell} " for cell in row] for row in rows]
    if rng.random() < 0.4:
        rows.insert(rng.integers(2, len(rows)), [""] * rng.integers(3))
    if has_header and rng.random() < 0.4:
        rows[:0] = [["Export of 2024"], []]
    text = io.StringIO()
    quoting = [csv.QUOTE_MINIMAL, csv.QUOTE_ALL][rng.integers(2)]
    line_ending = ["\n", "\r\n", "\r"][rng.integers(3)]
    csv.writer(text, delimiter=",;\t"[rng.integers(3)], lineterminator=line_ending, quoting=quoting).writerows(rows)
    return text.getvalue().encode(["utf-8", "utf-8-sig", "utf-16", "cp1252"][rng.integers(4)])
