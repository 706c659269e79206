"""Reading partial links to complete, in any layout that `read_links` reads."""

import codecs
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
lazy import pandas as pd

from linkprob.data.linkset import LinkSet
from linkprob.data.readers.blocks import BLOCK_LENGTH, Block, ParquetBlocks, TextBlocks, open_blocks
from linkprob.data.readers.detection import DELIMITED_TEXT, detect_format, read_source
from linkprob.data.readers.formats.bibliography import BIBLIOGRAPHY_SETTINGS
from linkprob.data.readers.formats.delimited import DELIMITERS, split_delimited
from linkprob.data.readers.limits import translate_memory_error
from linkprob.data.readers.names import KnownNames
from linkprob.data.readers.settings import ReadSettings
from linkprob.data.readers.source import Source, open_source, open_stream
from linkprob.data.readers.tables.grid import EmptyTableError, Grid
from linkprob.data.readers.tables.link_inference import build_network_error
from linkprob.data.readers.tables.link_parsing import parse_queries
from linkprob.data.readers.tables.query_inference import (
    compute_known_fraction,
    infer_query_schema,
    match_context_columns,
)
from linkprob.data.readers.tables.schema import TableSchema
from linkprob.data.readers.tables.table import Table
from linkprob.data.readers.tables.values import infer_day_first
from linkprob.errors import LinkprobError
from linkprob.validation import PathLike, call_with_settings, validate_integer

_TIME = "time"


class QueryChunk(NamedTuple):
    """Consecutive queries, and the fraction of the file that has been read after them."""

    links: LinkSet
    fraction: float


class _Head(NamedTuple):
    """The first block of a table, or all of it, and how it holds queries."""

    grid: Grid
    schema: TableSchema


def _split_text(source: Source, settings: ReadSettings, defaults: Mapping[str, Any], known: KnownNames) -> _Head:
    """Split at the delimiter that gives the most known names, since a name may contain a delimiter."""

    def split_at(delimiter: str | None) -> tuple[float, _Head]:
        grid = split_delimited(source, source.text, delimiter)
        schema = infer_query_schema(grid, settings, defaults, known)
        return compute_known_fraction(Table(grid, schema.header), schema, known), _Head(grid, schema)

    results = []
    first_error = None
    try:
        results.append(split_at(settings.delimiter))
    except LinkprobError as error:
        first_error = error
    has_columns = any(len(head.schema.header.names) > 1 for _, head in results)
    if settings.delimiter is None and not has_columns and not any(fraction > 0.99 for fraction, _ in results):
        for delimiter in filter(None, [defaults.get("delimiter"), *DELIMITERS]):
            with suppress(LinkprobError):  # the quoting is valid only with the right delimiter
                results.append(split_at(delimiter))
    if first_error is not None:
        # Another delimiter must not turn an ambiguous table into one column of lists.
        results = [(fraction, head) for fraction, head in results if fraction > 0.5 and head.grid.sizes.max() > 1]
        if not results:
            raise first_error
    return max(results, key=lambda result: result[0])[1]


def _read_records(source: Source, settings: ReadSettings, defaults: Mapping[str, Any], context: list[str]) -> LinkSet:
    """Read a bibliography with the training run's members, and with those of its id and context fields that exist."""
    keys = [key for key in ("members", "separator") if key in defaults and getattr(settings, key) is None]
    settings = replace(settings, **{key: defaults[key] for key in keys})
    links = read_source(source, settings)
    if defaults.get("id") is not None and settings.id is None:
        with suppress(LinkprobError):
            links = read_source(source, replace(settings, id=defaults["id"]))
            settings = replace(settings, id=defaults["id"])
    for name in context:
        with suppress(LinkprobError):
            links = read_source(source, replace(settings, context=[*settings.context_columns, name]))
            settings = replace(settings, context=[*settings.context_columns, name])
    assert isinstance(links, LinkSet)
    return links


def _hash_keys(table: Table, columns: Sequence[int]) -> np.ndarray:
    hashes = np.zeros(len(table.body), np.uint64)
    for column in columns:
        indices, codes = pd.factorize(table.body.get_column(column))
        texts = np.array(table.pool.get_texts(codes), dtype=object)
        hashes = hashes * np.uint64(1_000_003) + pd.util.hash_array(texts, categorize=False)[indices]
    return hashes


def _find_start_lines(blocks: Iterable[Block], schema: TableSchema) -> list[int]:
    """For each block, the first line from its start on that no query's rows span. It takes 16 bytes a run of rows."""
    hash_parts = []
    line_parts = []
    for block in blocks:
        with suppress(EmptyTableError):
            table = Table(block.grid, schema.header)
            hashes = _hash_keys(table, schema.link_columns)
            is_run_start = np.append(True, hashes[1:] != hashes[:-1])
            hash_parts.append(hashes[is_run_start])
            line_parts.append(table.body.lines[is_run_start])
    query_indices, _ = pd.factorize(np.concatenate(hash_parts))
    # Queries are numbered by first occurrence, so a line is a boundary if all later queries exceed all earlier ones.
    min_later = np.minimum.accumulate(query_indices[::-1])[::-1]
    is_boundary = np.append(True, min_later[1:] > np.maximum.accumulate(query_indices)[:-1])
    boundaries = np.concatenate(line_parts)[is_boundary]
    indices = np.unique(np.searchsorted(boundaries, [lines[0] for lines in line_parts]))
    return boundaries[indices[indices < len(boundaries)]].tolist()


def _iterate_blocks(blocks: TextBlocks | ParquetBlocks, head: _Head) -> Iterator[Block]:
    """Yield blocks of whole queries. A long table whose rows are not grouped by query is one block."""
    first_data_row = head.schema.header.first_data_row
    start_lines = None
    if head.schema.link_columns:
        start_lines = _find_start_lines(blocks.iterate(head.grid, first_data_row), head.schema)
        start_lines[0] = int(head.grid.lines[first_data_row])
    return blocks.iterate(head.grid, first_data_row, start_lines)


def _parse_blocks(blocks: Iterable[Block], head: _Head, context: list[str]) -> Iterator[QueryChunk]:
    table = Table(head.grid, head.schema.header)
    context_columns = match_context_columns(table, head.schema, context)
    schema = replace(head.schema, context_columns=tuple(context_columns.values()))
    if schema.time_column is not None and schema.day_first is None:  # a later block may have no day above 12
        schema = replace(schema, day_first=infer_day_first(table.body.get_texts(schema.time_column)))
    is_open_ended = schema.layout == "lines" and schema.member_columns[-1] == table.width - 1
    for grid, fraction in blocks:
        extra_columns = range(table.width, int(grid.sizes.max())) if is_open_ended else ()
        try:
            links = parse_queries(grid, replace(schema, member_columns=(*schema.member_columns, *extra_columns)))
        except EmptyTableError:
            continue
        if links.context is not None:
            links.context.columns = list(context_columns)
            links.notes.append(f"context from {', '.join(map(schema.get_name, schema.context_columns))}")
        yield QueryChunk(links, fraction)


def _apply_file_defaults(path: Path, settings: ReadSettings, defaults: Mapping[str, Any]) -> ReadSettings:
    """The training file's encoding applies to a file of the same type that is not valid UTF-8."""
    has_same_type = path.suffix.lower() == Path(defaults.get("path") or path).suffix.lower()
    if settings.encoding is not None or not defaults.get("encoding") or not has_same_type or not path.is_file():
        return settings
    with open_stream(path) as (_, stream):
        start = stream.read(BLOCK_LENGTH)
    try:
        codecs.getincrementaldecoder("utf-8")().decode(start)
    except UnicodeError:
        return replace(settings, encoding=defaults["encoding"])
    return settings


def _read_file(
    path: Path, settings: ReadSettings, defaults: Mapping[str, Any], known: KnownNames, context: list[str], whole: bool
) -> Iterator[QueryChunk]:
    blocks = None if whole else open_blocks(path, settings.encoding)
    if isinstance(blocks, ParquetBlocks):
        grid = blocks.read_head()
        head = _Head(grid, infer_query_schema(grid, settings, defaults, known))
        return _parse_blocks(_iterate_blocks(blocks, head), head, context)
    source = open_source(path, settings.encoding) if blocks is None else blocks.read_head()
    file_format = detect_format(source, has_layout=settings.layout is not None)
    if file_format is DELIMITED_TEXT:
        settings.reject_inapplicable(file_format.settings, f"{path}, which is {file_format.name}")
        head = _split_text(source, settings, defaults, known)
        return _parse_blocks(
            [Block(head.grid, 1.0)] if blocks is None else _iterate_blocks(blocks, head), head, context
        )

    source = source if blocks is None else open_source(path, settings.encoding)
    if file_format.settings is BIBLIOGRAPHY_SETTINGS:
        return iter([QueryChunk(_read_records(source, settings, defaults, context), 1.0)])
    content = read_source(source, settings)
    if isinstance(content, LinkSet):
        return iter([QueryChunk(content, 1.0)])
    if not isinstance(content, Grid):
        raise build_network_error(path)
    head = _Head(content, infer_query_schema(content, settings, defaults, known))
    return _parse_blocks([Block(content, 1.0)], head, context)


def _describe_absent_context(links: LinkSet, context: Sequence[str]) -> list[str]:
    present_names = [*([] if links.context is None else links.context), *([] if links.times is None else [_TIME])]
    absent_names = [name for name in context if name not in present_names]
    return [f"the file has no {' or '.join(absent_names)}, which the model could use"] if absent_names else []


def iterate_queries(
    path: PathLike,
    known: Collection[str],
    *,
    context: Sequence[str] = (),
    defaults: Mapping[str, Any] | None = None,
    chunk_size: int | None = 10_000,
    ignore_case: bool | None = None,
    **options: Any,
) -> Iterator[QueryChunk]:
    """Read queries in chunks. Delimited text and Parquet take bounded memory if each query's rows are together.

    Args:
        path: A file in any layout of `read_links`, or a partial link a line.
        known: The model's entities as text, which identify the delimiter, the header and the column of members.
        context: The model's context columns, with "time" if it has times. Those that the file lacks are left out.
        defaults: The keywords of `read_links` for the training data. Those that fit this file are applied.
        chunk_size: The maximum number of queries in a chunk, or None for one chunk.
        ignore_case: Whether a name matches a known one in any letter case.
        **options: Keywords of `read_links` that must apply to this file.

    Yields:
        The queries in the file's order, with ids, and with names as text. Unknown names and queries without a member
        are kept, and a missing time is NaN. The first chunk's notes say how the file was read.
    """
    if chunk_size is not None:
        validate_integer("chunk_size", chunk_size)
    defaults = defaults or {}
    settings = call_with_settings(ReadSettings, {**options, "context": False}, "A file of queries", group="data")
    if _TIME not in context and settings.time is None:
        settings = replace(settings, time=False)
    names = KnownNames(known, bool(defaults.get("ignore_case") if ignore_case is None else ignore_case))
    context_names = [name for name in context if name != _TIME]
    path = Path(path).expanduser()
    settings = _apply_file_defaults(path, settings, defaults)
    read_fraction = 0.0
    with translate_memory_error(path):
        for links, fraction in _read_file(path, settings, defaults, names, context_names, whole=chunk_size is None):
            links = links.rename_entities(*names.respell(links.vocabulary))
            links.notes += _describe_absent_context(links, context)
            step = chunk_size or max(len(links), 1)
            for start in range(0, len(links), step):
                chunk = links[start : start + step].sort_by_frequency()
                chunk.notes = links.notes if start == 0 else []
                progress = (start + len(chunk)) / len(links)
                yield QueryChunk(chunk, read_fraction + (fraction - read_fraction) * progress)
            read_fraction = fraction
