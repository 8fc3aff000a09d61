"""Between masks and outlines with few enough points to drag by hand. Points lie on the pixels' edges."""

import math
from collections.abc import Sequence

import cv2
import numpy as np
from pycocotools import mask as coco_mask

from dental.imaging.masks import Patch
from dental.imaging.view import Size

Polygon = list[list[float]]
MOST_POINTS = 16


def polygons_of(mask: Patch) -> list[Polygon]:
    """An outline for each part. Holes are filled."""
    if not mask.area:
        return []
    # A contour runs through pixel centres. At twice the size that is a quarter pixel inside the edge.
    doubled = Patch(0, 0, mask.pixels.repeat(2, axis=0).repeat(2, axis=1))
    return [
        (np.ceil(_simplified(part) / 2) + np.array([mask.x, mask.y])).tolist() for part in doubled.outlines()
    ]


def _simplified(outline: np.ndarray) -> np.ndarray:
    tolerance = max(2.0, 0.003 * cv2.arcLength(outline, True))
    while len(points := cv2.approxPolyDP(outline, tolerance, True)[:, 0]) > MOST_POINTS:
        tolerance *= 1.12
    if len(points) < 3 or not (area := cv2.contourArea(points)):
        x0, y0, x1, y1 = *outline.min(0), *outline.max(0)
        return np.array([(x0, y0), (x1, y0), (x1, y1), (x0, y1)])
    # Chords cut a curved outline short, so the corners move out by what they lost.
    along = np.roll(points, -1, 0) - np.roll(points, 1, 0)
    outwards = along[:, ::-1] * (1, -1) / np.hypot(*along.T).clip(1)[:, None]
    outwards *= math.copysign(1, cv2.contourArea(points, oriented=True))
    lost = (cv2.contourArea(outline) - area) / cv2.arcLength(points, True)
    return np.rint(points + outwards * lost).clip(outline.min(0), outline.max(0))


def mask_of(polygons: Sequence[Polygon], size: Size) -> Patch:
    """Whatever of them lies in a picture of this size."""
    parts = [np.clip(polygon, 0, size).ravel().tolist() for polygon in polygons]
    return Patch.from_rle(coco_mask.merge(coco_mask.frPyObjects(parts, size[1], size[0])))
