"""Reading a link set from any supported file."""

import os
from collections.abc import Sequence

import numpy as np
lazy import pandas as pd

from linkprob.data.linkset import LinkSet
from linkprob.data.readers.detection import Content, read_content
from linkprob.data.readers.edge_list import EdgeList
from linkprob.data.readers.limits import translate_memory_error
from linkprob.data.readers.names import merge_names
from linkprob.data.readers.settings import Column, OptionalColumn, ReadSettings, format_remedy
from linkprob.data.readers.side_tables import read_keyed_table
from linkprob.data.readers.source import open_source
from linkprob.data.readers.tables.grid import Grid
from linkprob.data.readers.tables.inference import infer_schema
from linkprob.data.readers.tables.link_inference import build_network_error, format_layout_remedies
from linkprob.data.readers.tables.link_parsing import parse_links
from linkprob.data.readers.tables.table import Table
from linkprob.errors import LinkprobError
from linkprob.validation import PathLike, validate_boolean, validate_integer


def _parse_table(grid: Grid, settings: ReadSettings) -> LinkSet:
    schema = infer_schema(grid, "completion", settings)
    links = parse_links(grid, schema)
    if settings.layout is None and links.sizes.max() < 2:
        remedy = format_layout_remedies()
        if grid.delimiter:
            remedy += f" If the cells were not split, add {format_remedy(delimiter='NAME')}."
        raise Table(grid, schema.header).build_error(f"no link has two members ({'; '.join(links.notes)}).", remedy)
    return links


def build_links(
    path: PathLike, content: Content, settings: ReadSettings, max_size: int | None, ignore_case: bool | None
) -> LinkSet:
    """Turn a file's content into a link set, and apply the settings that hold for every format."""
    if isinstance(content, EdgeList):
        raise build_network_error(path)
    links = _parse_table(content, settings) if isinstance(content, Grid) else content
    merged = merge_names(
        links.vocabulary, None if ignore_case is None else validate_boolean("ignore_case", ignore_case)
    )
    links.notes += merged.notes
    if merged.vocabulary is not links.vocabulary:
        links = links.rename_entities(merged.vocabulary, merged.new_indices)
    notes = links.notes
    if settings.time is False:
        links.times = None
    if settings.type is False:
        links.types = None
    if max_size is not None:
        is_oversized = links.sizes > validate_integer("max_size", max_size)
        if is_oversized.any():
            notes.append(f"left out {is_oversized.sum():,} links of over {max_size:,} members")
            links = links.select(np.flatnonzero(~is_oversized)).sort_by_frequency()
    links.notes = notes
    return links


def _add_attributes(links: LinkSet, attributes: PathLike | pd.DataFrame, ignore_case: bool) -> None:
    if not isinstance(attributes, str | os.PathLike):
        links.set_attributes(attributes, ignore_case)
        return
    with translate_memory_error(attributes):
        table, notes = read_keyed_table(open_source(attributes), links.vocabulary, ignore_case)
    links.notes += [f"attributes: {note}" for note in notes]
    try:
        links.set_attributes(table, ignore_case)
    except LinkprobError as error:
        raise LinkprobError(f"{attributes}, with ids from the column {table.index.name!r}: {error}") from error


def read_links(
    path: PathLike,
    *,
    layout: str | None = None,
    link: Column | Sequence[Column] | None = None,
    entity: Column | None = None,
    members: Column | None = None,
    separator: str | None = None,
    time: OptionalColumn = None,
    type: OptionalColumn = None,
    quantity: OptionalColumn = None,
    id: OptionalColumn = None,
    context: Column | Sequence[Column] | bool | None = None,
    attributes: PathLike | pd.DataFrame | None = None,
    day_first: bool | None = None,
    header: bool | None = None,
    delimiter: str | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
    max_size: int | None = None,
    ignore_case: bool | None = None,
) -> LinkSet:
    """Read a link set. A column is a name or a number from 1, and a setting left as None is inferred.

    Args:
        path: A file in any format of docs/data.md, optionally compressed.
        layout: "lines", "long", "list" or "onehot".
        link: The column or columns that identify a link.
        entity: The column of members in a long table.
        members: The column of lists, or the field of a bibliography.
        separator: The text between the names of a list.
        time: The column of times, or False.
        type: The column of link types, or False.
        quantity: The column of quantities, or False. Rows with 0 or less are left out.
        id: The column or field of record ids, or False for line numbers.
        context: The column or columns that describe each link, or False. By default, any customer column.
        attributes: A table with a column of entity ids, as a file or a DataFrame.
        day_first: Whether 01/02/2024 is in February.
        header: Whether the table has a row of column names.
        delimiter: The text between cells, or "tab", "semicolon", "comma", "bar" or "space".
        encoding: The name of the text encoding.
        sheet: The sheet of a workbook.
        max_size: Links with more members are left out.
        ignore_case: Whether to merge names that differ only in letter case.

    Returns:
        The links, with names as text. Their `notes` say how the file was read.

    Raises:
        LinkprobError: The file is invalid or ambiguous, or a setting does not apply to it.
    """
    settings = ReadSettings.from_arguments(locals())
    with translate_memory_error(path):
        links = build_links(path, read_content(path, settings), settings, max_size, ignore_case)
    if attributes is not None:
        _add_attributes(links, attributes, bool(ignore_case))
    return links
