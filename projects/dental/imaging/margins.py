"""Finding a radiograph within plain margins, or on a page with text around it."""

import math

import cv2
import numpy as np

from dental.imaging.view import native

Box = tuple[int, int, int, int]

COARSE = 256  # Pixels on the longer side, where regions are told apart.
TOLERANCE = 0.012  # Of the range of grey: what JPEG does to a plain area.
PLAIN = 0.9  # The share of a side that must be of one grey.
LEAST_AREA, LEAST_FILL = 0.02, 0.5  # Of the picture, and of its own box, for a region to be the radiograph.


def _plain_level(coarse: np.ndarray, tolerance: float) -> list[float]:
    sides = coarse[0], coarse[-1], coarse[:, 0], coarse[:, -1]
    levels = ((side, float(np.median(side))) for side in sides)
    return sorted({level for side, level in levels if (np.abs(side - level) <= tolerance).mean() >= PLAIN})


def _edge(lines: np.ndarray, level: float, tolerance: float) -> int:
    """How many of these lines, from the outside in, are margin. Beside an edge, JPEG ripples more."""
    shares = (np.abs(lines.astype(np.float32) - level) > 4 * tolerance).mean(1)
    return int(np.argmax(shares >= shares.max() / 2))


def _within(pixels: np.ndarray, tolerance: float) -> Box | None:
    """The box of what lies within one margin."""
    step = math.ceil(max(pixels.shape) / COARSE)
    coarse = pixels[::step, ::step].astype(np.float32)
    if min(coarse.shape) < 16:
        return None
    for level in _plain_level(coarse, tolerance):
        unlike = (np.abs(coarse - level) > tolerance).view(np.uint8)
        solid = cv2.morphologyEx(unlike, cv2.MORPH_OPEN, np.ones((5, 5), np.uint8))  # Text and rules go.
        regions = cv2.connectedComponentsWithStats(solid, connectivity=4)[2][1:]
        regions = regions[regions[:, 4] >= regions[:, 4].max(initial=0) / 4]
        if not len(regions):
            continue
        (x0, y0), (x1, y1) = regions[:, :2].min(0), (regions[:, :2] + regions[:, 2:4]).max(0)
        area = regions[:, 4].sum()
        if area < max(LEAST_AREA * coarse.size, LEAST_FILL * (x1 - x0) * (y1 - y0)):
            continue
        x0, y0 = (max(0, int(side - 1) * step) for side in (x0, y0))
        x1, y1 = (
            min(most, int(side) * step + 1) for side, most in zip((x1, y1), pixels.shape[::-1], strict=True)
        )
        part, reach = pixels[y0:y1, x0:x1], 2 * step + 1
        left, top, right, bottom = (
            _edge(lines[:reach, ::step], level, tolerance)
            for lines in (part.T, part, part.T[::-1], part[::-1])
        )
        box = x0 + left, y0 + top, x1 - right, y1 - bottom
        if (box[2] - box[0]) * (box[3] - box[1]) < 0.99 * pixels.size:
            return box
    return None


def content_box(pixels: np.ndarray) -> Box:
    """x0, y0, x1, y1 of the radiograph. Margins may be nested, as a black frame on a white page is."""
    pixels = native(pixels)
    sample = pixels[:: max(1, len(pixels) // 64), :: max(1, pixels.shape[1] // 64)]
    tolerance = TOLERANCE * (float(sample.max()) - float(sample.min()))
    x0, y0, x1, y1 = 0, 0, pixels.shape[1], pixels.shape[0]
    for _ in range(3):
        if not (inner := _within(pixels[y0:y1, x0:x1], tolerance)):
            break
        x0, y0, x1, y1 = x0 + inner[0], y0 + inner[1], x0 + inner[2], y0 + inner[3]
    return x0, y0, x1, y1
