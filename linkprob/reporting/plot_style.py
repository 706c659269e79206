"""The style that all plots share."""

import io
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.text import Text

COLORS = (
    *("#1f77b4", "#ff7f0e", "#2ca02c", "#d62728", "#9467bd", "#8c564b"),
    *("#e377c2", "#17becf", "#bcbd22", "#393b79", "#7f7f7f", "#e7ba52"),
)
DPI = 110
SMALL_FONT_SIZE = 8
# Matplotlib draws a missing glyph from its Last Resort font, and warns unless that font is requested by name.
NAME_FONT_FAMILIES = ["sans-serif", "Last Resort High-Efficiency"]


def get_color(index: int) -> str:
    return COLORS[index % len(COLORS)]


def create_figure(panel_count: int = 1, panel_width: float = 4.0, height: float = 3.4) -> tuple[Figure, list[Axes]]:
    """Return a figure and its row of panels. Sizes are in inches."""
    width = panel_count * panel_width
    figure = Figure((width, height), DPI)
    # The margins are fixed, since a layout engine would draw everything twice.
    figure.subplots_adjust(
        left=0.7 / width, right=1 - 0.15 / width, bottom=0.55 / height, top=1 - 0.35 / height, wspace=0.27
    )
    panels = list(figure.subplots(1, panel_count, squeeze=False)[0])
    for panel in panels:
        panel.spines[["top", "right"]].set_visible(False)
        panel.tick_params(labelsize=SMALL_FONT_SIZE)
    return figure, panels


def set_literal_style(text: Text) -> None:
    """Draw a user's `text` as it is written: in any script, and never as a formula."""
    text.set_parse_math(False)
    text.set_fontfamily(NAME_FONT_FAMILIES)


def add_legend(panel: Axes, **options: Any) -> None:
    """Add a legend if anything in `panel` has a label. `options` are those of `Axes.legend`."""
    handles, labels = panel.get_legend_handles_labels()
    if handles:
        for text in panel.legend(handles, labels, fontsize=SMALL_FONT_SIZE, frameon=False, **options).get_texts():
            set_literal_style(text)


def render_png(figure: Figure) -> bytes:
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png")
    return buffer.getvalue()
