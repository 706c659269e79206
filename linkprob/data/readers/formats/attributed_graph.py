"""A graph whose nodes and edges have attributes, as GML, GraphML, GEXF and node-link JSON describe it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np

from linkprob.data.readers.edge_list import EdgeList
from linkprob.data.readers.names import disambiguate_labels
from linkprob.data.readers.settings import ReadSettings, format_remedy, is_column
from linkprob.data.readers.tables.values import InvalidValueError, parse_numbers
from linkprob.data.vocabulary import Vocabulary
from linkprob.errors import LinkprobError

Attributes = Mapping[str, object]

_WEIGHT_KEYS = ("weight", "value", "Weight", "Value")
# NetworkX marks the two kinds of node with "bipartite", and igraph with "type".
_PARTITION_KEYS = ("bipartite", "type")
_PARTITION_VALUES = {"0": False, "0.0": False, "false": False, "1": True, "1.0": True, "true": True}


class GraphEdge(NamedTuple):
    source: str
    target: str
    attributes: Attributes
    directed: bool | None = None  # None takes the graph's direction


@dataclass
class AttributedGraph:
    path: Path
    format_name: str
    directed: bool | None
    nodes: dict[str, Attributes] = field(default_factory=dict)  # by id
    edges: list[GraphEdge] = field(default_factory=list)

    def to_edge_list(self, settings: ReadSettings) -> EdgeList:
        """Nodes are named by their labels. An edge may refer to a node that is not declared."""
        ends = [end for edge in self.edges for end in (edge.source, edge.target)]
        ids = Vocabulary.from_names([*self.nodes, *ends])
        labels = [self._get_label(str(node_id)) for node_id in ids.names]
        edges = EdgeList(Vocabulary(list(disambiguate_labels(labels, ids.names))), ids.encode(ends).reshape(-1, 2).T)
        edges.notes.append(self.format_name)
        edges.weights = self._parse_weights(settings)
        edges.directed = self.directed
        directions = [self.directed if edge.directed is None else edge.directed for edge in self.edges]
        if directions and None not in directions:
            edges.directed = any(directions)
            edges.is_undirected = ~np.array(directions) if edges.directed else None
        if not settings.directed:
            edges.is_second_kind = self._find_partition(edges)
        return edges

    def _get_label(self, node_id: str) -> str:
        attributes = self.nodes.get(node_id, {})
        labels = (attributes.get(key) for key in ("label", "name"))
        return next((str(label) for label in labels if label not in (None, "")), node_id)

    def _parse_weights(self, settings: ReadSettings) -> np.ndarray | None:
        """An edge without the attribute has weight 1."""
        if settings.weight is False:
            return None
        edge_keys = {key for edge in self.edges for key in edge.attributes}
        candidates = [str(settings.weight)] if is_column(settings.weight) else _WEIGHT_KEYS
        key = next((key for key in candidates if key in edge_keys), None)
        if key is None:
            if is_column(settings.weight):
                listing = ", ".join(sorted(edge_keys)) or "none"
                raise LinkprobError(
                    f"{self.path}: no edge has the attribute {settings.weight!r}. Attributes: {listing}."
                )
            return None
        try:
            return parse_numbers(np.array([str(edge.attributes.get(key, 1)) for edge in self.edges], dtype=object))
        except InvalidValueError as error:
            raise LinkprobError(
                f"{self.path}: in the attribute {key!r} of edge {error.index + 1}, {error} "
                f"To take every edge as a link, add {format_remedy(weight=False)}."
            ) from error

    def _find_partition(self, edges: EdgeList) -> np.ndarray | None:
        """The declared partition, if every node has a side and every edge joins the two sides."""
        if len(self.nodes) < len(edges.vocabulary) or not self.edges:
            return None
        for key in _PARTITION_KEYS:
            sides = [_PARTITION_VALUES.get(str(attributes.get(key)).lower()) for attributes in self.nodes.values()]
            if None not in sides:
                source_sides, target_sides = np.array(sides)[edges.pairs]
                if (source_sides != target_sides).all():
                    return np.array(sides)
        return None
