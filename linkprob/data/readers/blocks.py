"""Reading a large table in blocks of rows, in bounded memory."""

import codecs
import io
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice, pairwise
from pathlib import Path
from typing import NamedTuple

lazy import pyarrow as pa

from linkprob.data.readers.formats import parquet
from linkprob.data.readers.formats.delimited import create_csv_reader, split_delimited
from linkprob.data.readers.source import COMPRESSION_SUFFIX, ZIP_SIGNATURE, Source, open_stream
from linkprob.data.readers.tables.grid import EmptyTableError, Grid

BLOCK_LENGTH = 1 << 22  # in characters
BLOCK_CELL_COUNT = 1 << 19


class Block(NamedTuple):
    grid: Grid  # with the file's header, and the file's line numbers
    fraction: float  # of the file that has been read


def _complete_last_row(lines: list[str], stream: Iterator[str], delimiter: str) -> None:
    """Append lines from `stream` until no quoted cell is open."""
    line_count = len(lines)

    def iterate_lines() -> Iterator[str]:
        yield from lines[:line_count]
        for line in stream:
            lines.append(line)
            yield line

    reader = create_csv_reader(iterate_lines(), delimiter)
    for _ in reader:
        if reader.line_num >= line_count:
            break


@dataclass(frozen=True)
class TextBlocks:
    """Delimited text, optionally compressed.

    Attributes:
        encoding: The user's setting.
        codec: Only splits the bytes into lines. Each block is encoded again, and then decoded like any file.
    """

    path: Path
    encoding: str | None
    codec: str

    def _build_source(self, lines: list[str]) -> Source:
        content = "".join(lines).encode(self.codec)
        return Source(self.path, COMPRESSION_SUFFIX.sub("", self.path.name), content, self.encoding)

    def read_head(self) -> Source:
        with open_stream(self.path) as (_, stream), io.TextIOWrapper(stream, self.codec) as text:
            lines = text.readlines(BLOCK_LENGTH)
        # Without the delimiter, only the parity of the quotation marks shows that the last cell is open.
        quote_counts = [line.count('"') for line in lines]
        if sum(quote_counts) % 2:
            last_odd_index = max(index for index, count in enumerate(quote_counts) if count % 2)
            lines = lines[:last_odd_index] if last_odd_index > len(lines) // 2 else lines
        return self._build_source(lines)

    def iterate(self, head: Grid, first_data_row: int, start_lines: Sequence[int] | None = None) -> Iterator[Block]:
        """Yield blocks that start at `start_lines`, or else blocks of about `BLOCK_LENGTH`."""
        file_size = self.path.stat().st_size
        line_counts = (stop - start for start, stop in pairwise(start_lines or ()))
        with open_stream(self.path) as (file, stream), io.TextIOWrapper(stream, self.codec) as text:
            header_lines = list(islice(text, int(head.lines[first_data_row]) - 1))
            line_offset = 0
            while lines := list(islice(text, next(line_counts, None))) if start_lines else text.readlines(BLOCK_LENGTH):
                if not start_lines and len(head.delimiter) == 1 and '"' in "".join(lines):
                    _complete_last_row(lines, text, head.delimiter)
                source = self._build_source(header_lines + lines)
                try:
                    grid = split_delimited(source, source.text, head.delimiter, line_offset)
                except EmptyTableError:
                    continue
                finally:
                    line_offset += len(lines)
                yield Block(grid, file.tell() / file_size)


@dataclass(frozen=True)
class ParquetBlocks:
    path: Path

    def _iterate_tables(self) -> Iterator[tuple[pa.Table, int]]:
        with parquet.translate_errors(self.path), pa.OSFile(str(self.path)) as file:
            parquet_file = parquet.open_file(self.path, file)
            batch_size = max(BLOCK_CELL_COUNT // len(parquet_file.schema_arrow), 1)
            for batch in parquet_file.iter_batches(batch_size):
                table = pa.table(batch).replace_schema_metadata(parquet_file.schema_arrow.metadata)
                parquet.check_decoded_size(self.path, table, file.size())
                yield table, parquet_file.metadata.num_rows

    def read_head(self) -> Grid:
        for table, _ in self._iterate_tables():
            return parquet.convert_to_grid(self.path, table)
        raise EmptyTableError(f"{self.path} has a header and no data.")

    def iterate(self, head: Grid, first_data_row: int, start_lines: Sequence[int] | None = None) -> Iterator[Block]:
        """Yield blocks that start at the row numbers `start_lines`, or else blocks of about `BLOCK_CELL_COUNT`."""
        pending = None
        first_row = 1
        for table, row_count in self._iterate_tables():
            pending = table if pending is None else pa.concat_tables([pending, table])
            stop_row = first_row + len(pending)
            if start_lines and stop_row <= row_count:
                stop_row = max((line for line in start_lines if line <= stop_row), default=first_row)
            if stop_row > first_row:
                grid = parquet.convert_to_grid(self.path, pending[: stop_row - first_row], first_row)
                yield Block(replace(grid, list_columns=head.list_columns), (stop_row - 1) / row_count)
                pending = pending[stop_row - first_row :]
                first_row = stop_row


def open_blocks(path: Path, encoding: str | None) -> TextBlocks | ParquetBlocks | None:
    """Return a reader of blocks, or None if the file must be read whole or is no larger than one block of text."""
    if not path.is_file():  # a pipe can be read only once
        return None
    with open_stream(path, check_size=True) as (file, stream):
        start = stream.read(BLOCK_LENGTH + 1)
        if start.startswith(parquet.SIGNATURE):
            return ParquetBlocks(path) if stream is file else None
    if len(start) <= BLOCK_LENGTH or start.startswith(ZIP_SIGNATURE):
        return None
    if start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return TextBlocks(path, encoding, "utf-16") if encoding is None else None
    return None if b"\0" in start else TextBlocks(path, encoding, "latin-1")
