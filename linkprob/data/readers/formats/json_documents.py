"""JSON and JSON Lines: HIF, node-link graphs, and arrays of sets or records."""

import json
import re
from dataclasses import replace
from typing import Any

from linkprob.data.linkset import LinkSet
from linkprob.data.readers.edge_list import EdgeList
from linkprob.data.readers.formats.attributed_graph import AttributedGraph, GraphEdge
from linkprob.data.readers.formats.hif import parse_hif
from linkprob.data.readers.limits import check_nesting_depth, compute_bracket_depth
from linkprob.data.readers.settings import GRAPH_SETTINGS, ReadSettings
from linkprob.data.readers.source import Source
from linkprob.data.readers.tables.grid import Grid, format_cell
from linkprob.data.readers.tables.roles import is_known_name
from linkprob.errors import LinkprobError

JsonObject = dict[str, Any]

_ESCAPE_SEQUENCE = re.compile(r"\\.")
_WHITESPACE = re.compile(r"\s*")
_END_KEYS = (("source", "target"), ("from", "to"))


def _decode_documents(source: Source) -> list[object]:
    """Every top-level value: one for JSON, and one for each line of JSON Lines."""
    text = source.text.rstrip()
    check_nesting_depth(source.path, compute_bracket_depth(_ESCAPE_SEQUENCE.sub("", text), b"[{", b"]}", b'"'))
    decoder = json.JSONDecoder()
    documents = []
    position = 0
    try:
        while position < len(text):
            whitespace = _WHITESPACE.match(text, position)
            document, position = decoder.raw_decode(text, whitespace.end() if whitespace else position)
            documents.append(document)
    except json.JSONDecodeError as error:
        raise LinkprobError(f"{source.path}, line {error.lineno}: this is not JSON ({error.msg}).") from error
    except ValueError as error:
        raise LinkprobError(f"Cannot read {source.path} as JSON: {error}") from error
    return documents


def _is_array_of(value: object, item_type: type) -> bool:
    return isinstance(value, list) and len(value) > 0 and all(isinstance(item, item_type) for item in value)


def _is_flat_array(value: object) -> bool:
    return isinstance(value, list) and not any(isinstance(item, list | dict) for item in value)


def _unwrap_element(element: JsonObject) -> JsonObject:
    """Cytoscape keeps an element's fields under "data", and Graphology keeps some under "attributes"."""
    nested_fields = element.get("data", element.get("attributes"))
    return element | nested_fields if isinstance(nested_fields, dict) else element


def _format_id(value: object) -> str:
    return format_cell(value).strip()


def _parse_node_link(source: Source, document: JsonObject, settings: ReadSettings) -> EdgeList:
    """An edge's ends are node ids. Where nodes have no id, as in D3's examples, they are positions or names."""
    settings.reject_inapplicable(("encoding", *GRAPH_SETTINGS), f"{source.path}, which is node-link JSON")
    nodes = [_unwrap_element(node) if isinstance(node, dict) else {"id": node} for node in document["nodes"]]
    edges = list(map(_unwrap_element, document.get("links") or document["edges"]))
    end_keys = next((keys for keys in _END_KEYS if all(edge.keys() >= set(keys) for edge in edges)), None)
    if end_keys is None:
        raise LinkprobError(f"Cannot read {source.path} as node-link JSON: every edge needs 'source' and 'target'.")
    ends = [[edge[key] for key in end_keys] for edge in edges]
    ends = [[end.get("id", end.get("name")) if isinstance(end, dict) else end for end in pair] for pair in ends]
    ids = [node.get("id", node.get("key", node.get("name", position))) for position, node in enumerate(nodes)]
    has_integer_ends = all(type(end) is int and 0 <= end < len(nodes) for pair in ends for end in pair)
    has_matching_ids = {_format_id(end) for pair in ends for end in pair} <= set(map(_format_id, ids))
    if has_integer_ends and not (has_matching_ids and all("id" in node or "key" in node for node in nodes)):
        nodes = [{"name": node_id} | node for node_id, node in zip(ids, nodes, strict=True)]
        ids = list(range(len(nodes)))

    declared = document.get("directed")
    graph = AttributedGraph(source.path, "node-link JSON", declared if isinstance(declared, bool) else None)
    graph.nodes = dict(zip(map(_format_id, ids), nodes, strict=True))
    graph.edges = [
        GraphEdge(_format_id(pair[0]), _format_id(pair[1]), edge) for pair, edge in zip(ends, edges, strict=True)
    ]
    return graph.to_edge_list(settings)


def _parse_array(source: Source, items: list[Any]) -> Grid | None:
    if _is_array_of(items, dict):
        return Grid.from_records(source.path, items, "JSON records")
    if _is_array_of(items, list) and all(map(_is_flat_array, items)):
        return Grid.from_rows(source.path, [list(map(format_cell, item)) for item in items], "JSON arrays")
    return None


def _parse_object(source: Source, document: JsonObject, settings: ReadSettings) -> Grid | LinkSet | EdgeList | None:
    if "incidences" in document or source.suffix == ".hif":
        settings.reject_inapplicable(("encoding", "day_first"), f"{source.path}, which is HIF")
        return parse_hif(source.path, document, settings)
    for key in ("elements", "graph"):  # Cytoscape and the JSON Graph Format wrap the graph
        if isinstance(document.get(key), dict) and "nodes" in document[key] and "nodes" not in document:
            document = document[key]
    if isinstance(document.get("nodes"), list) and _is_array_of(document.get("links") or document.get("edges"), dict):
        return _parse_node_link(source, document, settings)
    if "nodes" in document:
        return None

    values = list(document.values())
    if values and all(map(_is_flat_array, values)):
        is_columnar = len(set(map(len, values))) == 1 and all(map(is_known_name, document))
        if is_columnar:
            records = [dict(zip(document, row, strict=True)) for row in zip(*values, strict=True)]
            return Grid.from_records(source.path, records, "JSON columns")
        rows = [[key, *map(format_cell, items)] for key, items in document.items()]
        return replace(Grid.from_rows(source.path, rows, "JSON arrays by key"), has_header=False, has_row_keys=True)
    arrays = [value for value in values if _is_array_of(value, dict) or _is_array_of(value, list)]
    return _parse_array(source, arrays[0]) if len(arrays) == 1 else None


def read_json(source: Source, settings: ReadSettings) -> Grid | LinkSet | EdgeList:
    documents = _decode_documents(source)
    document = documents[0] if len(documents) == 1 else documents
    content: Grid | LinkSet | EdgeList | None = None
    try:
        if isinstance(document, list):
            content = _parse_array(source, document)
        elif isinstance(document, dict):
            content = _parse_object(source, document, settings)
    except UnicodeError as error:  # an escaped surrogate without its pair
        raise LinkprobError(f"Cannot read {source.path} as JSON: {error}") from error
    if content is None:
        raise LinkprobError(
            f"{source.path} is not HIF, a node-link graph or an array of sets or records. "
            'Save sets as [["a", "b"], ...] and edges as [{"source": "a", "target": "b"}, ...].'
        )
    return content
