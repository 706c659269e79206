"""The mapping of node attributes to colors and marker areas, with the legend entries that explain it."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize, to_rgba_array
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator
from torch import Tensor

from linkprob.data.network import convert_to_array
from linkprob.data.vocabulary import Name
from linkprob.errors import LinkprobError
from linkprob.reporting.map_labels import format_label
from linkprob.reporting.plot_style import COLORS, get_color

type NodeValues = str | Mapping[Name, object] | pd.Series | Sequence[object] | np.ndarray | Tensor

MISSING_COLOR = "#d0d0d0"
OTHER_COLOR = "#909090"
MAX_INTEGER_CATEGORY_COUNT = 8  # integers with more distinct values are a quantity
LEGEND_MARKER_AREA = 30
AREA_RANGE = (0.4, 4.0)  # of the lowest and the highest value, relative to the typical area


class ColorScale(NamedTuple):
    colors: np.ndarray  # [node_count, 4]
    legend_entries: list[Line2D]
    color_bar: ScalarMappable | None = None


class SizeScale(NamedTuple):
    areas: np.ndarray  # [node_count], in square points
    legend_entries: list[Line2D]


def resolve_node_values(parameter: str, values: NodeValues, attributes: pd.DataFrame) -> pd.Series:
    """Return a value for each row of `attributes`, named for the legend.

    Args:
        parameter: The argument's name, for messages.
        values: A column of `attributes`, values by node name, or values in the order of the nodes.
        attributes: Indexed by node name.
    """
    if isinstance(values, str):
        if values not in attributes:
            columns = ", ".join(map(str, attributes.columns))
            raise LinkprobError(f"{parameter}={values!r} is not a node attribute. Attributes: {columns}.")
        return attributes[values]
    if isinstance(values, Mapping | pd.Series):
        series = pd.Series(values)
        if series.index.has_duplicates or not series.index.isin(attributes.index).any():
            raise LinkprobError(f"{parameter} must be indexed by distinct node names, such as {attributes.index[0]!r}.")
        return series.convert_dtypes().reindex(attributes.index)
    array = convert_to_array(values)
    if array.shape != (len(attributes),):
        raise LinkprobError(f"{parameter} must have the shape [{len(attributes)}]; got {list(array.shape)}.")
    return pd.Series(array, attributes.index)


def _create_legend_entry(label: str, color: str, area: float = LEGEND_MARKER_AREA) -> Line2D:
    return Line2D([], [], linestyle="", marker="o", markersize=area**0.5, markeredgewidth=0, color=color, label=label)


def _convert_to_floats(values: pd.Series) -> np.ndarray:
    floats = values.to_numpy(dtype=float, na_value=np.nan)
    return np.where(np.isfinite(floats), floats, np.nan)


def _is_quantity(values: pd.Series) -> bool:
    if values.dtype.kind not in "iuf":
        return False
    return values.nunique() > MAX_INTEGER_CATEGORY_COUNT or bool((values.dropna() % 1).any())


def create_group_scale(groups: np.ndarray) -> ColorScale:
    """Color by the model's 0-based groups, as every other picture of a run does."""
    member_counts = np.bincount(groups)
    entries = [
        _create_legend_entry(f"group {group + 1} ({member_counts[group]:,})", get_color(group))
        for group in np.flatnonzero(member_counts).tolist()
    ]
    return ColorScale(to_rgba_array(COLORS)[groups % len(COLORS)], entries)


def _create_category_scale(values: pd.Series) -> ColorScale:
    """The most frequent categories have a color each, and the others share one."""
    counts = values.value_counts().loc[lambda counts: counts > 0]
    categories = sorted(counts.index[: len(COLORS)], key=None if values.dtype.kind in "iuf" else str)
    colors = np.where(values.isna(), MISSING_COLOR, OTHER_COLOR)
    entries = []
    for category, color in zip(categories, COLORS, strict=False):
        colors[values.isin([category])] = color
        entries.append(_create_legend_entry(f"{format_label(category)} ({counts[category]:,})", color))
    if other_count := counts.iloc[len(COLORS) :].sum():
        entries.append(_create_legend_entry(f"other ({other_count:,})", OTHER_COLOR))
    return ColorScale(to_rgba_array(colors.tolist()), entries)


def create_color_scale(values: pd.Series) -> ColorScale:
    """Give quantities a color bar, and categories a legend. Missing values are light gray."""
    if _is_quantity(values):
        floats = _convert_to_floats(values)
        color_map = colormaps["viridis"].with_extremes(bad=MISSING_COLOR)
        color_bar = ScalarMappable(Normalize(np.nanmin(floats), np.nanmax(floats)), color_map)
        scale = ColorScale(color_bar.to_rgba(floats), [], color_bar)
    else:
        scale = _create_category_scale(values.convert_dtypes())
    if missing_count := values.isna().sum():
        scale.legend_entries.append(_create_legend_entry(f"missing ({missing_count:,})", MISSING_COLOR))
    return scale


def create_size_scale(values: pd.Series, typical_area: float) -> SizeScale:
    """Make the area linear in the value. A missing value gets the smallest."""
    if values.dtype.kind not in "biuf" or values.isna().all():
        raise LinkprobError(f"size must be numeric; got values such as {values.iloc[0]!r}.")
    floats = _convert_to_floats(values)
    value_range = (np.nanmin(floats), np.nanmax(floats))
    if value_range[0] == value_range[1]:
        return SizeScale(np.full(len(floats), typical_area), [])
    area_range = typical_area * np.array(AREA_RANGE)
    ticks = MaxNLocator(4, steps=[1, 2, 5], integer=not np.nansum(floats % 1)).tick_values(*value_range)
    entries = [
        _create_legend_entry(f"{tick:,g}", OTHER_COLOR, float(np.interp(tick, value_range, area_range)))
        for tick in ticks
        if value_range[0] <= tick <= value_range[1]
    ]
    return SizeScale(np.interp(np.nan_to_num(floats, nan=value_range[0]), value_range, area_range), entries)
