"""GraphML and GEXF, in any version and namespace. NetworkX rejects mixed directions and most GEXF namespaces."""

import io
from collections.abc import Callable
from functools import partial
from typing import NamedTuple
from xml.etree.ElementTree import Element, ParseError, iterparse

from linkprob.data.readers.edge_list import EdgeList
from linkprob.data.readers.formats.attributed_graph import AttributedGraph, GraphEdge
from linkprob.data.readers.limits import check_nesting_depth
from linkprob.data.readers.settings import ReadSettings
from linkprob.data.readers.source import Source
from linkprob.errors import LinkprobError

_Collector = Callable[[Element], dict[str, str]]

# The values of an edge's "directed" in GraphML, and of its "type" in GEXF.
_DIRECTIONS = {
    "true": True,
    "1": True,
    "directed": True,
    "false": False,
    "0": False,
    "undirected": False,
    "mutual": False,
}


class _Declarations(NamedTuple):
    """The attributes that a file declares for its nodes or for its edges."""

    names: dict[str, str]  # by id
    defaults: dict[str, str]  # by name


def _parse_xml(source: Source, format_name: str) -> tuple[Element, Element]:
    """The root element and its only graph, with the namespaces removed from every tag."""
    depth = 0
    try:
        for event, element in iterparse(io.BytesIO(source.content.lstrip()), ("start", "end")):
            if event == "start":
                element.tag = element.tag.rpartition("}")[2]
                depth += 1
                check_nesting_depth(source.path, depth)
            else:
                depth -= 1
    except LinkprobError:
        raise
    except (ParseError, LookupError, ValueError) as error:
        raise LinkprobError(f"Cannot read {source.path} as {format_name}: {error}") from error
    graphs = element.findall("graph")
    if len(graphs) != 1:
        raise LinkprobError(f"Cannot read {source.path} as {format_name}: expected one <graph>, found {len(graphs)}.")
    return element, graphs[0]


def _require_attribute(source: Source, element: Element, name: str) -> str:
    if name not in element.attrib:
        raise LinkprobError(f"{source.path}: a <{element.tag}> element has no {name!r} attribute.")
    return element.attrib[name]


def _add_elements(
    source: Source, graph: AttributedGraph, graph_element: Element, collect_node: _Collector, collect_edge: _Collector
) -> None:
    """Add the nodes and edges at any depth, with the attributes that the collectors find."""
    for node in graph_element.iter("node"):
        graph.nodes[_require_attribute(source, node, "id")] = collect_node(node)
    for edge in graph_element.iter("edge"):
        source_id = _require_attribute(source, edge, "source")
        target_id = _require_attribute(source, edge, "target")
        directed = _DIRECTIONS.get(edge.get("directed", edge.get("type", "")))
        graph.edges.append(GraphEdge(source_id, target_id, collect_edge(edge), directed))


def _collect_declarations(elements: list[Element], name_attribute: str) -> _Declarations:
    declarations = _Declarations({}, {})
    for element in elements:
        key = element.get("id", "")
        declarations.names[key] = element.get(name_attribute, key)
        if default := element.findtext("default", "").strip():
            declarations.defaults[declarations.names[key]] = default
    return declarations


def _collect_graphml_data(element: Element, declarations: _Declarations) -> dict[str, str]:
    attributes = dict(declarations.defaults)
    for data in element.findall("data"):
        key = data.get("key", "")
        if len(data):  # yEd nests the label in its graphics
            attributes.setdefault("label", data.findtext(".//NodeLabel", "").strip())
        elif data.text:
            attributes[declarations.names.get(key, key)] = data.text
    return attributes


def read_graphml(source: Source, settings: ReadSettings) -> EdgeList:
    root, graph_element = _parse_xml(source, "GraphML")
    if graph_element.find(".//hyperedge") is not None:
        raise LinkprobError(f"{source.path} has GraphML hyperedges, which are not supported. Save one set a line.")
    keys = root.findall("key")
    node_keys = _collect_declarations([key for key in keys if key.get("for", "all") in ("node", "all")], "attr.name")
    edge_keys = _collect_declarations([key for key in keys if key.get("for", "all") in ("edge", "all")], "attr.name")
    graph = AttributedGraph(source.path, "GraphML", graph_element.get("edgedefault") == "directed")
    _add_elements(
        source,
        graph,
        graph_element,
        partial(_collect_graphml_data, declarations=node_keys),
        partial(_collect_graphml_data, declarations=edge_keys),
    )
    return graph.to_edge_list(settings)


def _collect_gexf_values(element: Element, declarations: _Declarations) -> dict[str, str]:
    attributes = dict(declarations.defaults)
    for values in element.findall("attvalues"):
        for value in values:
            key = value.get("for", value.get("id", ""))
            attributes[declarations.names.get(key, key)] = value.get("value", "")
    return attributes | {name: element.attrib[name] for name in ("label", "weight") if name in element.attrib}


def read_gexf(source: Source, settings: ReadSettings) -> EdgeList:
    _, graph_element = _parse_xml(source, "GEXF")
    node_keys = _collect_declarations(graph_element.findall("attributes[@class='node']/attribute"), "title")
    edge_keys = _collect_declarations(graph_element.findall("attributes[@class='edge']/attribute"), "title")
    graph = AttributedGraph(source.path, "GEXF", graph_element.get("defaultedgetype") == "directed")
    _add_elements(
        source,
        graph,
        graph_element,
        partial(_collect_gexf_values, declarations=node_keys),
        partial(_collect_gexf_values, declarations=edge_keys),
    )
    return graph.to_edge_list(settings)
