"""Node labels that overlap neither one another nor the frame."""

from collections.abc import Mapping

import numpy as np
from matplotlib.axes import Axes
from matplotlib.transforms import Bbox

from linkprob.reporting.plot_style import set_literal_style
from linkprob.reporting.terminal import sanitize_text

MAX_LABEL_LENGTH = 22
FONT_SIZE = 7
CHARACTER_WIDTH = 0.6 * FONT_SIZE  # all lengths are in points
LINE_HEIGHT = 1.2 * FONT_SIZE
NODE_MARGIN = 1
POINTS_PER_INCH = 72
BACKGROUND = {"facecolor": "white", "alpha": 0.75, "linewidth": 0, "pad": 0.3}


def format_label(value: object) -> str:
    """Return `value` as one short line of printable text."""
    text = " ".join(sanitize_text(str(value)).split())
    return text if len(text) <= MAX_LABEL_LENGTH else text[: MAX_LABEL_LENGTH - 1] + "…"


def _list_corner_boxes(text: str, anchor: np.ndarray, area: float, frame: Bbox) -> list[Bbox]:
    """Return the text's box at each corner of a marker, without those that cross the frame if any other remains."""
    width = CHARACTER_WIDTH * len(text) + 1
    margin = area**0.5 / 2 + NODE_MARGIN
    x, y = anchor
    boxes = [
        Bbox.from_bounds(left, bottom, width, LINE_HEIGHT)
        for bottom in (y + 1, y - LINE_HEIGHT - 1)
        for left in (x + margin, x - margin - width)
    ]
    return [box for box in boxes if frame.x0 < box.x0 and box.x1 < frame.x1] or boxes


def draw_labels(
    panel: Axes,
    points: np.ndarray,
    areas: np.ndarray,
    texts: Mapping[int, str],
    *,
    max_count: int | None,
    is_sparse: bool,
) -> None:
    """Write each text at a free corner of its node.

    Args:
        points: [node_count, 2], in data coordinates.
        areas: [node_count], the markers' areas.
        texts: By node index, in order of priority.
        max_count: With a number, labels without a free corner are omitted, and at most that many are drawn.
            With None, all are drawn.
        is_sparse: Whether a corner that covers another node is occupied too. If not, the text has a background.
    """
    panel.apply_aspect()
    points_per_pixel = POINTS_PER_INCH / panel.figure.dpi
    anchors = panel.transData.transform(points) * points_per_pixel
    frame = Bbox(panel.get_window_extent().get_points() * points_per_pixel)
    occupied_boxes: list[Bbox] = []

    def count_conflicts(box: Bbox) -> tuple[int, int]:
        return box.count_overlaps(occupied_boxes), box.padded(NODE_MARGIN).count_contains(anchors) if is_sparse else 0

    for node, text in texts.items():
        box = min(_list_corner_boxes(text, anchors[node], areas[node], frame), key=count_conflicts)
        if max_count is not None and any(count_conflicts(box)):
            continue
        is_right_of_node = box.x0 > anchors[node, 0]
        x_offset, y_offset = (box.x0 if is_right_of_node else box.x1, box.y0) - anchors[node]
        label = panel.annotate(
            text,
            tuple(points[node]),
            (x_offset, y_offset),
            textcoords="offset points",
            fontsize=FONT_SIZE,
            ha="left" if is_right_of_node else "right",
            va="bottom",
            bbox=None if is_sparse else BACKGROUND,
            zorder=4,
        )
        set_literal_style(label)
        occupied_boxes.append(box)
        if len(occupied_boxes) == max_count:
            break
