"""Link sets from bibliographic records, whatever their file format."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

lazy import pandas as pd

from linkprob.data.column_kinds import LIST_SEPARATOR
from linkprob.data.linkset import LinkSet
from linkprob.data.readers.names import is_author_placeholder
from linkprob.data.readers.settings import OptionalColumn, ReadSettings, format_remedy, is_column
from linkprob.errors import LinkprobError, format_suggestions

BIBLIOGRAPHY_SETTINGS = ("encoding", "members", "separator", "time", "type", "id", "context")

Record = Mapping[str, list[str]]  # the values of each field

_YEAR = re.compile(r"\d{4}")


@dataclass(frozen=True)
class Dialect:
    """A bibliographic format.

    Attributes:
        name: The format's name in messages.
        aliases: For "authors", "keywords", "year", "type" and "id", the fields that may hold them, by preference.
        split_values: Turns a field's name and values into member names.
    """

    name: str
    aliases: Mapping[str, tuple[str, ...]]
    split_values: Callable[[str, list[str], str | None], list[str]]


def split_at(values: list[str], separator: str) -> list[str]:
    """Split each value at `separator`, and drop the empty parts."""
    separator = " " if separator == "space" else separator
    return [part.strip() for value in values for part in value.split(separator) if part.strip()]


def _resolve_fields(path: Path, records: Sequence[Record], dialect: Dialect, name: str) -> tuple[str, ...]:
    """The fields that a setting's value `name` refers to."""
    fields = {field.lower(): field for record in records for field in record}
    if name.lower() in dialect.aliases:
        return dialect.aliases[name.lower()]
    if name.lower() in fields:
        return (fields[name.lower()],)
    choices = [*dialect.aliases, *sorted(fields.values())]
    raise LinkprobError(
        f"{path} has no field {name!r}.{format_suggestions(name, choices)} Fields: {', '.join(dict.fromkeys(choices))}."
    )


def _find_field(record: Record, fields: tuple[str, ...]) -> str | None:
    return next((field for field in fields if record.get(field)), None)


def _collect_first_values(
    path: Path, records: Sequence[Record], dialect: Dialect, setting: OptionalColumn, default: str
) -> list[str]:
    """Each record's first value of the field that `setting` names, or an empty string."""
    fields = _resolve_fields(path, records, dialect, str(setting) if is_column(setting) else default)
    return [record[field][0] if (field := _find_field(record, fields)) else "" for record in records]


def _collect_ids(path: Path, records: Sequence[Record], dialect: Dialect, setting: OptionalColumn) -> pd.Index:
    """Each record's id, with "record 7" for a missing one. Without any id, the numbers of the records."""
    texts = [] if setting is False else _collect_first_values(path, records, dialect, setting, "id")
    if not any(texts):
        return pd.RangeIndex(1, len(records) + 1, name="record")
    ids = [text or f"record {number}" for number, text in enumerate(texts, 1)]
    return pd.Index(ids, name=str(setting) if is_column(setting) else "id")


def _collect_context(path: Path, records: Sequence[Record], dialect: Dialect, name: str) -> list[str | None]:
    fields = _resolve_fields(path, records, dialect, name)
    is_list = name.lower() in ("authors", "keywords")
    cells = []
    for record in records:
        field = _find_field(record, fields)
        values = (
            [] if field is None else dialect.split_values(field, record[field], None if is_list else LIST_SEPARATOR)
        )
        cells.append(LIST_SEPARATOR.join(values) or None)
    return cells


def build_links(path: Path, records: Sequence[Record], dialect: Dialect, settings: ReadSettings) -> LinkSet:
    """One link for each record. The members are its authors unless `settings` names a field."""
    members_name = "authors" if settings.members is None else str(settings.members)
    fields = _resolve_fields(path, records, dialect, members_name)
    member_lists = []
    linked_rows = []
    for row, record in enumerate(records):
        field = _find_field(record, fields)
        names = dialect.split_values(field, record[field], settings.separator) if field else []
        if members := [name for name in names if name and not is_author_placeholder(name)]:
            member_lists.append(members)
            linked_rows.append(row)
    if not member_lists:
        raise LinkprobError(
            f"{path} has no {dialect.name} entry with {members_name}. "
            f"To use another field, add {format_remedy(members='FIELD')}."
        )

    linked_records = [records[row] for row in linked_rows]
    dates = _collect_first_values(path, linked_records, dialect, settings.time, "year")
    years = [int(match[0]) for date in dates if (match := _YEAR.search(date))]
    types = _collect_first_values(path, linked_records, dialect, settings.type, "type")
    undated_count = len(linked_records) - len(years)
    if undated_count and settings.time not in (None, False):
        raise LinkprobError(f"{path}: {undated_count:,} entries have no year. Add {format_remedy(time=False)}.")
    context_names = list(map(str, settings.context_columns))
    context = {name: _collect_context(path, linked_records, dialect, name) for name in context_names}
    links = LinkSet(
        member_lists,
        None if undated_count else years,
        types if any(types) else None,
        ids=_collect_ids(path, records, dialect, settings.id)[linked_rows],
        context=pd.DataFrame(context) if context else None,
    )
    links.notes.insert(0, f"{dialect.name} {members_name}")
    if context:
        links.notes.append(f"context from {', '.join(context)}")
    if skipped_count := len(records) - len(linked_records):
        links.notes.append(f"skipped {skipped_count:,} entries with no {members_name}")
    if undated_count and settings.time is None:
        links.notes.append(f"left out the years, as {undated_count:,} entries have none")
    return links
