"""A chart's pictures: which part of the file they show, and what is drawn on it."""

import numpy as np

from dental.anatomy.chart import Chart
from dental.anatomy.classes import fills_a_gap
from dental.anatomy.draw import Mark, backdrop, overlay
from dental.anatomy.notation import Notation
from dental.outputs.doubts import sort_doubts
from dental.outputs.status import FLAGGED, places_of, status_of

OUT_OF_SCOPE = "Outside this model's scope: do not rely on this picture"
PANORAMIC = 10, 5  # Its usual width and height, in lengths of the longest tooth.
SMALL = 0.45  # A radiograph with less than this share of the file's area is shown enlarged.
FEWEST_TEETH = 4  # To judge its size by.
Window = tuple[int, int, int, int]


def window_of(chart: Chart) -> Window:
    """The part of the file to show: all of it, unless the radiograph is a small part of a page."""
    size, whole = np.array([chart.width, chart.height]), (0, 0, chart.width, chart.height)
    if chart.out_of_scope or len(chart.teeth) < FEWEST_TEETH:
        return whole
    length = max(max(x1 - x0, y1 - y0) for x0, y0, x1, y1 in (tooth.box for tooth in chart.teeth))
    places = [doubt.box for doubt in sort_doubts(chart).local.values()]
    boxes = np.array([found.box for found in chart.findings] + places)
    low, high = boxes[:, :2].min(0), boxes[:, 2:].max(0)
    usual = np.multiply(PANORAMIC[::-1] if chart.turned % 180 else PANORAMIC, length)
    extent = np.ceil(np.maximum(usual, high - low + 2 * length).clip(1, size))
    if extent.prod() >= SMALL * size.prod():
        return whole
    start = np.rint((low + high - extent) / 2).clip(0, size - extent)
    x0, y0, x1, y1 = np.concatenate([start, start + extent]).astype(int).tolist()
    return x0, y0, x1, y1


def preview_of(pixels: np.ndarray, chart: Chart) -> np.ndarray:
    """The grey picture of a chart's window, from the whole file's pixels at any reduction."""
    x0, y0, x1, y1 = window = window_of(chart)
    reduction = np.tile(np.divide(pixels.shape[::-1], (chart.width, chart.height)), 2)
    left, top, right, bottom = np.rint(window * reduction).astype(int)
    return backdrop(pixels[top:bottom, left:right], (x1 - x0, y1 - y0))


def draw_chart(preview: np.ndarray, window: Window, chart: Chart, notation: Notation) -> np.ndarray:
    """The BGR overlay."""
    (x0, y0, x1, y1), doubts = window, sort_doubts(chart)
    marks = [
        Mark(
            found.name,
            found.mask,
            box=None if found.outlined else found.box,
            flagged=status_of(found, chart) == FLAGGED,
            gaps=places_of(found, chart) if fills_a_gap(found.name) else (),
        )
        for found in chart.findings
    ]
    return overlay(
        preview,
        marks,
        (x1 - x0, y1 - y0),
        origin=(x0, y0),
        notation=notation,
        turned=chart.turned,
        doubts=[(tag, doubt.box) for tag, doubt in doubts.local.items()],
        banner=[OUT_OF_SCOPE] if chart.out_of_scope else [doubt.text for doubt in doubts.general],
    )
