"""A latent space as a Plotly figure, which can be zoomed and shows each node's name on hover."""

import html

import numpy as np

from linkprob.core.latent_space import LatentSpaceModel
from linkprob.data.vocabulary import Name
from linkprob.reporting.map_layout import MapLayout, compute_map_layout
from linkprob.reporting.plot_style import get_color

MIN_WEBGL_NODE_COUNT = 2000
MIN_SMALL_MARKER_NODE_COUNT = 300
DECIMAL_COUNT = 3


def _build_edge_trace(layout: MapLayout) -> dict[str, object]:
    x: list[float | None] = []
    y: list[float | None] = []
    for source, target in layout.segments.round(DECIMAL_COUNT).tolist():
        x += [source[0], target[0], None]  # None breaks the line
        y += [source[1], target[1], None]
    line = {"width": 0.5, "color": "rgba(120,120,120,0.3)"}
    return {"x": x, "y": y, "mode": "lines", "line": line, "hoverinfo": "skip", "name": "edges"}


def _build_group_trace(layout: MapLayout, names: list[Name], group: int) -> dict[str, object]:
    members = np.flatnonzero(layout.groups == group)
    x, y = layout.points[members].T.round(DECIMAL_COUNT).tolist()
    # Plotly interprets tags in its text.
    hover_texts = [
        f"{html.escape(str(names[node]), quote=False)}<br>"
        f"{layout.degrees[node]} edges, sd {layout.position_sds[node]:.2f}"
        for node in members
    ]
    return {
        "x": x,
        "y": y,
        "mode": "markers",
        "marker": {"color": get_color(group), "size": 9 if len(names) < MIN_SMALL_MARKER_NODE_COUNT else 4},
        "text": hover_texts,
        "hoverinfo": "text+name",
        "name": f"group {group + 1}",
    }


def build_interactive_map(model: LatentSpaceModel) -> dict[str, object]:
    """Return the JSON data of a Plotly figure of the fitted `model`."""
    layout = compute_map_layout(model)
    names = model.nodes
    traces = [_build_edge_trace(layout)]
    traces += [_build_group_trace(layout, names, group) for group in np.unique(layout.groups).tolist()]
    trace_type = "scattergl" if len(names) >= MIN_WEBGL_NODE_COUNT else "scatter"
    return {
        "data": [{"type": trace_type, **trace} for trace in traces],
        "layout": {
            "xaxis": {"zeroline": False},
            "yaxis": {"zeroline": False, "scaleanchor": "x"},
            "title": {"text": layout.projection_note.capitalize(), "font": {"size": 13}},
            "height": 640,
            "margin": {"t": 30, "l": 40, "b": 30},
            "hovermode": "closest",
        },
    }
