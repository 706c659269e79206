"""Writing a network, with any fitted latent space, as GEXF or GraphML for Gephi and Cytoscape."""

import re
from collections.abc import Collection
from pathlib import Path
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd
from matplotlib.colors import to_rgb

from linkprob.core.latent_space import LatentSpaceModel
from linkprob.data.network import Network
from linkprob.errors import LinkprobError
from linkprob.reporting.map_layout import compute_map_layout
from linkprob.reporting.plot_style import get_color
from linkprob.serialization.atomic import replace_atomically
from linkprob.validation import PathLike

WRITERS = {".gexf": nx.write_gexf, ".graphml": nx.write_graphml}
MODEL_PREFIX = "latent_"
COVARIATE_PREFIX = "covariate_"
# Attributes that the formats or Gephi interpret. A label is meant as one.
RESERVED_NODE_KEYS = ("id", "pid", "parents", "start", "end", "spells", "viz", "x", "y", "z", "r", "g", "b", "size")
RESERVED_EDGE_KEYS = ("id", "key", "type", "start", "end", "spells", "viz")
CANVAS_SCALE = 100  # Gephi's units for each latent unit
MARKER_SIZE = 10.0
_NON_XML_CHARACTER = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def _validate_text(value: object) -> str:
    text = str(value)
    if match := _NON_XML_CHARACTER.search(text):
        raise LinkprobError(f"{text!r} contains the character {match[0]!r}, which XML cannot store.")
    return text


def _normalize_attributes(attributes: dict[Any, Any], reserved_keys: Collection[str]) -> None:
    """Reduce `attributes` to the types that both formats have, and omit missing values."""
    items = list(attributes.items())
    attributes.clear()
    for key, value in items:
        value = value.item() if isinstance(value, np.generic) else value
        if pd.isna(value) is True:
            continue
        name = _validate_text(key)
        name = COVARIATE_PREFIX + name if name.lower() in reserved_keys else name
        attributes[name] = value if isinstance(value, int | float) else _validate_text(value)


def _add_latent_space(graph: nx.Graph, model: LatentSpaceModel, suffix: str) -> None:
    layout = compute_map_layout(model)
    if set(model.nodes) != set(graph):
        raise LinkprobError("network must have the nodes that the model was fitted on.")
    records = model.node_table().drop(columns="node").add_prefix(MODEL_PREFIX).to_dict("records")
    canvas_points = (CANVAS_SCALE * layout.points).tolist()
    for node, record, (x, y), group in zip(model.nodes, records, canvas_points, layout.groups, strict=True):
        color = {key: round(255 * value) for key, value in zip("rgb", to_rgb(get_color(group)), strict=True)}
        if suffix == ".gexf":
            record["viz"] = {"position": {"x": x, "y": y, "z": 0.0}, "color": color, "size": MARKER_SIZE}
        else:
            record |= {"x": x, "y": y, **color, "size": MARKER_SIZE}
        graph.nodes[node].update(record)


def write_network(network: Network, path: PathLike, model: LatentSpaceModel | None = None) -> None:
    """Write `network` with its weights, times and covariates, atomically.

    Args:
        path: A .gexf or .graphml file.
        model: An LPCM fitted on `network`. The file then has the map's positions and colors, and the columns of
            `node_table` with the prefix "latent_".
    """
    suffix = Path(path).suffix.lower()
    if suffix not in WRITERS:
        raise LinkprobError(f"path must end in .gexf or .graphml; got {str(path)!r}.")
    if not isinstance(network, Network):
        raise LinkprobError(f"network must be a Network; got {type(network).__name__}.")
    graph = network.to_networkx()
    if len(set(map(_validate_text, graph))) < len(graph):
        raise LinkprobError("Two nodes have the same text, such as 1 and '1', which the file cannot tell apart.")
    for node, attributes in graph.nodes(data=True):
        _normalize_attributes(attributes, RESERVED_NODE_KEYS)
        attributes["label"] = str(attributes.get("label", node))
    for _, _, attributes in graph.edges(data=True):
        _normalize_attributes(attributes, RESERVED_EDGE_KEYS)
    if model is not None:
        _add_latent_space(graph, model, suffix)
    with replace_atomically(path) as temporary_path:
        WRITERS[suffix](graph, temporary_path)
