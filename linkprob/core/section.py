"""The unit of a report, which the terminal, the HTML page and TensorBoard each render in their own way."""

from dataclasses import dataclass, field
from typing import Any

lazy import pandas as pd


@dataclass
class Section:
    title: str
    lines: list[str] = field(default_factory=list)
    table: pd.DataFrame | None = None
    pictures: dict[str, bytes] = field(default_factory=dict)  # PNG files by name
    plot: dict[str, Any] | None = None  # a Plotly figure
    terminal_row_count: int = 0  # the table's rows to print; with 0, the terminal skips the section
