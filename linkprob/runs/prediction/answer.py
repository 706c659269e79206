"""The answer to a query, and its form on the terminal."""

import sys
from collections.abc import Iterable, Sequence
from typing import NamedTuple

lazy import pandas as pd

from linkprob.core.section import Section
from linkprob.reporting.tables import format_cell, to_csv
from linkprob.reporting.terminal import print_sections, sanitize_text
from linkprob.training.progress import ProgressEvent


class Answer(NamedTuple):
    """A table in one or more chunks, which may be computed as they are read.

    Attributes:
        title: Its title on the terminal. An answer without one is printed as CSV.
        notes: Sections to print after it.
    """

    tables: Iterable[pd.DataFrame]
    title: str | None = None
    notes: Sequence[Section] = ()


def print_note(text: str) -> None:
    """Print to standard error, so that an answer on standard output stays valid CSV."""
    print(sanitize_text(text), file=sys.stderr)


def build_reading_event(fraction: float, **counts: int) -> ProgressEvent:
    """Return the progress through a file, of which `fraction` has been answered."""
    return ProgressEvent("answering", int(100 * fraction), 100, counts)


def _sanitize_cell(value: object) -> object:
    return sanitize_text(format_cell(value)) if isinstance(value, str | tuple) else value


def _sanitize_table(table: pd.DataFrame) -> pd.DataFrame:
    sanitized_table = table.rename(columns=_sanitize_cell)
    for index, (_, column) in enumerate(table.items()):
        if column.dtype.kind == "O":
            sanitized_table.isetitem(index, pd.Series(map(_sanitize_cell, column.tolist()), table.index, object))
    return sanitized_table


def print_answer(answer: Answer) -> None:
    for index, table in enumerate(answer.tables):
        if answer.title is None:
            sys.stdout.write(to_csv(_sanitize_table(table), header=not index))
        else:
            print_sections([Section(answer.title, table=table, terminal_row_count=len(table) + 1)])
