"""Writing the Hypergraph Interchange Format (Coll et al. 2025)."""

import json

from linkprob.data.linkset import LinkSet
from linkprob.serialization.atomic import write_text
from linkprob.validation import PathLike


def _convert_id(value: object) -> int | str:
    return value if isinstance(value, int) else str(value)


def write_hif(links: LinkSet, path: PathLike) -> None:
    """Write `links` to `path`, with distinct record ids as the edges' ids, and times and types as their attributes."""
    attributes = {"time": links.times, "type": links.types}
    columns = {key: values.tolist() for key, values in attributes.items() if values is not None}
    edge_ids = [_convert_id(record_id) for record_id in links.get_ids().tolist()]
    if len(set(edge_ids)) < len(edge_ids):  # a reader would merge the links of one id
        edge_ids = list(range(len(links)))
    edges = [
        {"edge": edge_id, "attrs": {key: column[row] for key, column in columns.items()}}
        for row, edge_id in enumerate(edge_ids)
    ]
    incidences = [
        {"edge": edge_id, "node": _convert_id(name)}
        for edge_id, link in zip(edge_ids, links, strict=True)
        for name in link
    ]
    write_text(path, json.dumps({"network-type": "undirected", "edges": edges, "incidences": incidences}))
