"""A latent space as a Matplotlib figure."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import cast

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import EllipseCollection, LineCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from linkprob.core.latent_space import LatentSpaceModel
from linkprob.data.vocabulary import Name, Vocabulary
from linkprob.errors import LinkprobError
from linkprob.prediction.base import Predictor
from linkprob.reporting.map_labels import draw_labels, format_label
from linkprob.reporting.map_layout import MapLayout, compute_map_layout
from linkprob.reporting.map_scales import (
    OTHER_COLOR,
    NodeValues,
    create_color_scale,
    create_group_scale,
    create_size_scale,
    resolve_node_values,
)
from linkprob.reporting.plot_style import SMALL_FONT_SIZE, create_figure, set_literal_style
from linkprob.serialization.atomic import replace_atomically
from linkprob.validation import Auto, PathLike, validate_choice, validate_integer

type Labels = bool | int | str | Mapping[Name, object] | pd.Series | Iterable[Name]

FILE_FORMATS = ("pdf", "svg", "png")
FILE_DPI = 300
MAX_SPARSE_NODE_COUNT = 150  # a map with more nodes has no circles by default, and fewer labels with a background
SPARSE_LABEL_COUNT = 60
DENSE_LABEL_COUNT = 20
CANDIDATES_PER_LABEL = 5
MAX_SPARSE_EDGE_COUNT = 1000  # a map with more edges draws them fainter
MAX_VECTOR_NODE_COUNT = 5000  # more markers are embedded as an image, so that a viewer can open the file


def _build_attribute_table(model: LatentSpaceModel, layout: MapLayout) -> pd.DataFrame:
    """Return everything known of each node. A covariate replaces the model's column of the same name."""
    table = model.node_table().set_index("node").assign(degree=layout.degrees)
    covariates = cast(Predictor, model).filter_attributes  # `compute_map_layout` has checked the class
    for column in covariates.columns:
        table[column] = pd.Series(covariates.get_column(column), table.index).convert_dtypes()
    return table


def _draw_edges(panel: Axes, layout: MapLayout) -> None:
    opacity = 0.4 if len(layout.segments) < MAX_SPARSE_EDGE_COUNT else 0.12
    panel.add_collection(LineCollection(list(layout.segments), colors="gray", linewidths=0.4, alpha=opacity))


def _draw_uncertainty(panel: Axes, layout: MapLayout, colors: np.ndarray) -> Line2D:
    """Draw outlines, since overlapping discs add up to an opaque area. Returns the legend entry."""
    diameters = 2 * layout.position_sds
    circles = EllipseCollection(
        diameters,
        diameters,
        angles=0,
        units="xy",
        offsets=layout.points,
        offset_transform=panel.transData,
        facecolors="none",
        edgecolors=colors,
        linewidths=0.5,
        alpha=float(np.clip(2.5 / len(diameters) ** 0.5, 0.03, 0.45)),
        rasterized=len(diameters) > MAX_VECTOR_NODE_COUNT,
    )
    panel.add_collection(circles, autolim=False)
    radii = layout.position_sds[:, None]
    panel.update_datalim(np.concatenate([layout.points - radii, layout.points + radii]))
    return Line2D(
        [], [], color=OTHER_COLOR, label="1 posterior sd", linestyle="", marker="o", markersize=10, fillstyle="none"
    )


def _draw_nodes(panel: Axes, points: np.ndarray, colors: np.ndarray, areas: np.ndarray) -> None:
    order = np.argsort(-areas, kind="stable")  # small markers stay visible
    x, y = points[order].T
    panel.scatter(
        x,
        y,
        areas[order],
        colors[order],
        edgecolors="white",
        linewidths=0.4 if len(points) <= MAX_SPARSE_NODE_COUNT else 0,
        zorder=3,
        rasterized=len(points) > MAX_VECTOR_NODE_COUNT,
    )


def _draw_legend(panel: Axes, sections: list[tuple[object, list[Line2D]]]) -> None:
    """Draw one legend beside the panel from (heading, entries). A heading may be None."""
    handles: list[Line2D] = []
    for heading, entries in sections:
        if entries and handles:
            handles.append(Line2D([], [], linestyle="", label=" "))
        if entries and heading is not None:
            handles.append(Line2D([], [], linestyle="", label=f"{format_label(heading)}:"))
        handles += entries
    placeholders = [" "] * len(handles)  # Matplotlib treats a label with a leading underscore as private
    legend = panel.legend(
        handles, placeholders, loc="upper left", bbox_to_anchor=(1, 1), fontsize=SMALL_FONT_SIZE, frameon=False
    )
    for text, handle in zip(legend.get_texts(), handles, strict=True):
        text.set_text(handle.get_label())
        set_literal_style(text)


def _draw_color_bar(panel: Axes, color_bar: ScalarMappable, name: object) -> None:
    bar_panel = panel.inset_axes((1.03, 0.0, 0.025, 0.4))
    panel.figure.colorbar(color_bar, cax=bar_panel)
    bar_panel.tick_params(labelsize=SMALL_FONT_SIZE)
    if name is not None:
        set_literal_style(bar_panel.set_ylabel(format_label(name), fontsize=SMALL_FONT_SIZE))


def _select_labels(labels: Labels, layout: MapLayout, attributes: pd.DataFrame) -> tuple[dict[int, str], int | None]:
    """Return the texts by node index in order of priority, and the `max_count` of `draw_labels`."""
    texts = attributes.index.to_series()
    max_count = SPARSE_LABEL_COUNT if len(texts) <= MAX_SPARSE_NODE_COUNT else DENSE_LABEL_COUNT
    if isinstance(labels, str | Mapping | pd.Series):
        texts = resolve_node_values("labels", labels, attributes)
    elif isinstance(labels, Iterable):
        nodes = Vocabulary(attributes.index.tolist()).encode(list(labels)).tolist()
        return {node: format_label(texts.iloc[node]) for node in nodes}, None
    elif labels is not True:
        max_count = validate_integer("labels", labels or 0, minimum=0)
    ranks_in_group = pd.Series(layout.degrees).groupby(layout.groups).rank(method="first", ascending=False)
    nodes = ranks_in_group[texts.notna().to_numpy()].nsmallest(CANDIDATES_PER_LABEL * max_count).index
    return {node: format_label(texts.iloc[node]) for node in nodes}, max_count


def _validate_file_format(path: PathLike) -> str:
    file_format = Path(path).suffix.lower().removeprefix(".")
    if file_format not in FILE_FORMATS:
        raise LinkprobError(f"path must end in .pdf, .svg or .png; got {str(path)!r}.")
    return file_format


def latent_map(
    model: LatentSpaceModel,
    *,
    color: NodeValues | None = None,
    size: NodeValues | None = "degree",
    labels: Labels = True,
    uncertainty: bool | Auto = "auto",
    ax: Axes | None = None,
    path: PathLike | None = None,
) -> Figure:
    """Plot the nodes and edges of a fitted LPCM. More than two dimensions are projected, and the title says so.

    An attribute is the name of a covariate or of a column of `node_table`, "degree", a Series or dict by node, or an
    array in the order of the nodes.

    Args:
        color: An attribute. By default, the model's groups.
        size: A numeric attribute, or None for equal markers.
        labels: True labels the best-connected nodes of each group where there is room, and a number limits their count.
            A list of nodes labels exactly those. An attribute's name, a Series or a dict gives other texts.
        uncertainty: Whether each node has a circle of one posterior standard deviation; "auto" on small networks.
        ax: The axes to draw in. By default, those of a new figure.
        path: A .pdf, .svg or .png file to save the figure in.

    Returns:
        The figure.
    """
    file_format = None if path is None else _validate_file_format(path)
    layout = compute_map_layout(model)
    attributes = _build_attribute_table(model, layout)
    is_sparse = len(attributes) <= MAX_SPARSE_NODE_COUNT
    if validate_choice("uncertainty", uncertainty, ["auto", True, False]) == "auto":
        uncertainty = is_sparse
    color_values = None if color is None else resolve_node_values("color", color, attributes)
    color_name = None if color_values is None else color_values.name
    color_scale = create_group_scale(layout.groups) if color_values is None else create_color_scale(color_values)
    size_values = resolve_node_values("size", np.ones(len(attributes)) if size is None else size, attributes)
    size_scale = create_size_scale(size_values, typical_area=float(np.clip(350 / len(attributes) ** 0.55, 1, 45)))
    label_texts, max_label_count = _select_labels(labels, layout, attributes)

    if ax is None:
        figure, (ax,) = create_figure(panel_width=9, height=6.5)
        figure.subplots_adjust(right=0.8)
    _draw_edges(ax, layout)
    legend_sections = [(color_name, color_scale.legend_entries), (size_values.name, size_scale.legend_entries)]
    if uncertainty:
        legend_sections.append((None, [_draw_uncertainty(ax, layout, color_scale.colors)]))
    _draw_nodes(ax, layout.points, color_scale.colors, size_scale.areas)
    _draw_legend(ax, legend_sections)
    if color_scale.color_bar is not None:
        _draw_color_bar(ax, color_scale.color_bar, color_name)
    ax.set_title(", ".join(filter(None, ["Latent map", layout.projection_note])), fontsize=10)
    ax.set(aspect="equal", adjustable="datalim")
    ax.autoscale_view()
    draw_labels(ax, layout.points, size_scale.areas, label_texts, max_count=max_label_count, is_sparse=is_sparse)

    figure = cast(Figure, ax.get_figure(root=True))
    if path is not None:
        with replace_atomically(path) as temporary_path:
            figure.savefig(temporary_path, format=file_format, dpi=FILE_DPI, bbox_inches="tight")
    return figure
