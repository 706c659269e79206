"""The Graph Modelling Language."""

import re

lazy import networkx as nx

from linkprob.data.readers.edge_list import EdgeList
from linkprob.data.readers.formats.attributed_graph import AttributedGraph, GraphEdge
from linkprob.data.readers.limits import check_nesting_depth, compute_bracket_depth
from linkprob.data.readers.settings import ReadSettings
from linkprob.data.readers.source import Source
from linkprob.errors import LinkprobError


def read_gml(source: Source, settings: ReadSettings) -> EdgeList:
    text = re.sub(r"(?m)^[ \t]*#.*", "", source.text)
    check_nesting_depth(source.path, compute_bracket_depth(text, b"[", b"]", b'"'))
    # Published files repeat edges, which NetworkX accepts only in a multigraph.
    text = re.sub(r"(?m)(?:^|(?<=\[))[ \t]*multigraph\s+\d", "", text)
    text = re.sub(r"(?m)^[ \t]*graph\s*\[", "graph [ multigraph 1 ", text, count=1)
    try:
        parsed = nx.parse_gml(text, label=None)
    except (nx.NetworkXError, ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise LinkprobError(f"Cannot read {source.path} as GML: {error}") from error
    graph = AttributedGraph(source.path, "GML", parsed.is_directed())
    graph.nodes = {str(node): attributes for node, attributes in parsed.nodes(data=True)}
    graph.edges = [GraphEdge(str(start), str(end), attributes) for start, end, attributes in parsed.edges(data=True)]
    return graph.to_edge_list(settings)
