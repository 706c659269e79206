"""The Hypergraph Interchange Format (Coll et al. 2025)."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
lazy import pandas as pd

from linkprob.data.linkset import LinkSet
from linkprob.data.readers.settings import ReadSettings
from linkprob.data.readers.tables.values import InvalidValueError, parse_times
from linkprob.errors import LinkprobError


class _RecordSchema(NamedTuple):
    required_fields: tuple[str, ...]
    fields: dict[str, tuple[object, ...]]  # each field's JSON types, or its allowed values


_ID_TYPES = (str, int)
_OPTIONAL_FIELDS = {"weight": (int, float), "attrs": (dict,)}
_SECTIONS = {
    "incidences": _RecordSchema(
        ("edge", "node"), {"edge": _ID_TYPES, "node": _ID_TYPES, "direction": ("head", "tail"), **_OPTIONAL_FIELDS}
    ),
    "nodes": _RecordSchema(("node",), {"node": _ID_TYPES, **_OPTIONAL_FIELDS}),
    "edges": _RecordSchema(("edge",), {"edge": _ID_TYPES, **_OPTIONAL_FIELDS}),
}
_DOCUMENT = _RecordSchema(
    ("incidences",),
    {"network-type": ("undirected", "directed", "asc"), "metadata": (dict,), **dict.fromkeys(_SECTIONS, (list,))},
)
_TIME_KEYS = ("time", "timestamp", "date", "year")


def _validate_record(record: object, schema: _RecordSchema, location: str) -> None:
    if not isinstance(record, dict):
        raise LinkprobError(f"{location} must be an object.")
    for name in schema.required_fields:
        if name not in record:
            raise LinkprobError(f"{location} has no {name!r}.")
    for name, value in record.items():
        if name not in schema.fields:
            raise LinkprobError(f"{location} has the unknown field {name!r}.")
        if type(value) not in schema.fields[name] and value not in schema.fields[name]:
            raise LinkprobError(f"{location} has an invalid value for {name!r}: {value!r}.")


def _collect_attribute(edge_attributes: list[Mapping[str, object]], key: str) -> list[str] | None:
    """The attribute of every edge, or None if an edge lacks it."""
    values = [attributes.get(key) for attributes in edge_attributes]
    return None if None in values or not values else list(map(str, values))


def parse_hif(path: Path, document: Mapping[str, Any], settings: ReadSettings) -> LinkSet:
    """Times and types come from the edges' attributes. Directions and weights are not used."""
    _validate_record(document, _DOCUMENT, f"{path} is not HIF: the top level")
    for section, schema in _SECTIONS.items():
        for position, record in enumerate(document.get(section, []), 1):
            _validate_record(record, schema, f"{path} is not HIF: entry {position} of {section}")
    members_by_edge: dict[str | int, list[str]] = {}
    for incidence in document["incidences"]:
        members_by_edge.setdefault(incidence["edge"], []).append(str(incidence["node"]))
    attributes_by_edge = {edge["edge"]: edge.get("attrs", {}) for edge in document.get("edges", [])}
    edge_attributes = [attributes_by_edge.get(edge, {}) for edge in members_by_edge]

    times = None
    time_texts = next(filter(None, (_collect_attribute(edge_attributes, key) for key in _TIME_KEYS)), None)
    if time_texts is not None and settings.time is not False:
        try:
            times = parse_times(np.array(time_texts, dtype=object), settings.day_first)
        except InvalidValueError as error:
            raise LinkprobError(f"{path}: in edge {list(members_by_edge)[error.index]!r}, {error}") from error
    ids = pd.Index(list(map(str, members_by_edge)), name="edge")
    links = LinkSet(members_by_edge.values(), times, _collect_attribute(edge_attributes, "type"), ids=ids)
    links.notes.insert(0, "HIF")
    return links
