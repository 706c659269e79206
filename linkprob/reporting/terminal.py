"""Sections and progress on the terminal."""

import os
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from rich import box
from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeRemainingColumn
from rich.table import Table
from rich.text import Text
lazy import pandas as pd

from linkprob.core.section import Section
lazy from linkprob.reporting.tables import format_cell, format_rows, get_numeric_column_mask
lazy from linkprob.training.progress import ProgressCallback, ProgressEvent

PIPED_WIDTH = 200
BAR_WIDTH = 16
DISPLAYED_METRIC_COUNT = 2
# C0 and C1 controls, bidirectional controls, line and paragraph separators, and surrogates, which cannot be encoded.
_UNSAFE_CHARACTER = re.compile(r"[\x00-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def sanitize_text(text: str) -> str:
    """Return `text` with a space in place of each character that could control a terminal or reorder its line.

    Tabs and line breaks are among those, so sanitize text of several lines one line at a time.
    """
    return _UNSAFE_CHARACTER.sub(" ", text)


class _Console(Console):
    def on_broken_pipe(self) -> None:
        """Discard further output: a reader such as `head` has exited, but the run still has files to write."""
        os.dup2(os.open(os.devnull, os.O_WRONLY), self.file.fileno())


def _build_text(text: str, style: str = "") -> Text:
    return Text(sanitize_text(text), style)


def _build_table(table: pd.DataFrame, max_row_count: int) -> Table:
    rich_table = Table(box=box.SIMPLE_HEAD, show_edge=False)
    for name, is_numeric in zip(table.columns, get_numeric_column_mask(table), strict=True):
        rich_table.add_column(_build_text(str(name)), justify="right" if is_numeric else "left", overflow="fold")
    for row in format_rows(table, max_row_count):
        rich_table.add_row(*map(_build_text, row))
    return rich_table


def print_sections(sections: Iterable[Section]) -> None:
    """Print to standard output the sections whose `terminal_row_count` is not 0."""
    console = _Console(width=None if sys.stdout.isatty() else PIPED_WIDTH, highlight=False)
    for section in sections:
        if not section.terminal_row_count:
            continue
        console.print(_build_text(section.title, "bold"))
        for line in section.lines:
            console.print(_build_text(line), soft_wrap=True)
        if section.table is not None:
            console.print(_build_table(section.table, section.terminal_row_count))
        console.print()


def _format_counters(event: ProgressEvent) -> str:
    parts = []
    if event.step_count:
        parts.append(f"{event.step:,}/{event.step_count:,}")
    elif event.step:
        parts.append(f"{event.step:,}")
    for name, value in list(event.metrics.items())[:DISPLAYED_METRIC_COUNT]:
        parts.append(f"{name} {format_cell(float(value))}")
    return "  ".join(parts)


@contextmanager
def display_progress(phase: str) -> Iterator[ProgressCallback]:
    """Yield a callback that writes to standard error: a progress bar on a terminal, and a line per stage in a log."""
    console = _Console(stderr=True, highlight=False)
    columns = [
        TextColumn("{task.description}", markup=False),
        BarColumn(BAR_WIDTH),
        TextColumn("{task.fields[counters]}", markup=False),
        TimeRemainingColumn(),
    ]
    bar = Progress(
        *columns,
        console=console,
        transient=True,
        refresh_per_second=4,
        redirect_stdout=sys.stdout.isatty(),  # an answer that is piped must not go to the bar's terminal
        disable=not console.is_terminal,
    )
    task_id = bar.add_task(sanitize_text(phase), total=None, counters="")
    logged_stages: set[str] = set()
    current_stage = None

    def display_event(event: ProgressEvent) -> None:
        nonlocal task_id, current_stage
        description = sanitize_text(f"{phase}: {event.stage}")
        if event.stage != current_stage:  # a stage has its own length and speed
            bar.remove_task(task_id)
            task_id = bar.add_task(description, total=event.step_count, counters="")
            current_stage = event.stage
        bar.update(task_id, completed=event.step, counters=sanitize_text(_format_counters(event)))
        if not console.is_terminal and event.stage not in logged_stages:
            logged_stages.add(event.stage)
            console.print(Text(description))

    with bar:
        yield display_event
