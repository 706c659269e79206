"""Sections as one self-contained HTML page."""

import base64
from collections.abc import Sequence
from importlib.resources import files

import jinja2

from linkprob.core.section import Section
from linkprob.reporting.tables import format_rows, get_numeric_column_mask
from linkprob.serialization.atomic import write_text
from linkprob.validation import PathLike


def _encode_base64(content: bytes) -> str:
    return base64.b64encode(content).decode()


def write_html(path: PathLike, title: str, sections: Sequence[Section]) -> None:
    """Write a page atomically. It embeds its pictures and scripts, and escapes all text."""
    loader = jinja2.PackageLoader("linkprob.reporting", ".")
    environment = jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True)
    environment.filters |= {"rows": format_rows, "numeric": get_numeric_column_mask, "base64": _encode_base64}
    plotly_script = ""
    if any(section.plot for section in sections):
        plotly_script = files("plotly").joinpath("package_data", "plotly.min.js").read_text("utf-8")
    page = environment.get_template("page.html").render(title=title, sections=sections, plotly=plotly_script)
    write_text(path, page)
