"""Pictures for people: a radiograph with its findings outlined and named."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import cv2
import numpy as np

from dental.anatomy.classes import is_tooth
from dental.anatomy.lettering import Box, Lettering, Point, initials
from dental.anatomy.notation import LOWER, LOWER_PRIMARY, NUMBERS, Notation, written
from dental.anatomy.strokes import AMBER, brackets, dashed_box, ring, thin_line
from dental.anatomy.symbols import class_colour, symbol
from dental.imaging.masks import Patch
from dental.imaging.view import Size, native

LONGEST_SIDE, SHORTEST_LONG_SIDE = 1400, 1000  # Small pictures are enlarged, to leave room for numbers.
MARGIN = 4  # Pixels from a finding to the corners around it, and to any tag.
DOWN = {0: (0, 1), 90: (1, 0), 180: (0, -1), 270: (-1, 0)}  # Where the chin is, by `Chart.turned`.


class Mark(NamedTuple):
    """One object to draw."""

    name: str
    mask: Patch
    box: Sequence[float] | None = None  # Drawn dashed instead of the mask, which is then no outline.
    flagged: bool = False
    gaps: Sequence[str] = ()  # For an implant or a pontic: the numbers that it stands in for.


def to_bytes(pixels: np.ndarray) -> np.ndarray:
    """Grey levels for a screen: 8-bit pixels as they are, and deeper ones stretched to 0..255."""
    if pixels.dtype == np.uint8:
        return pixels
    pixels = native(pixels)
    low, high = (float(level) for level in np.percentile(pixels[::4, ::4], (0.1, 99.9)))
    gain = 255 / (high - low) if high > low else 0.0
    return cv2.addWeighted(pixels, gain, pixels, 0, -low * gain, dtype=cv2.CV_8U)


def backdrop(pixels: np.ndarray, size: Size, longest: int = LONGEST_SIDE) -> np.ndarray:
    """A grey uint8 picture with the proportions of `size`, and no side over `longest`."""
    scale = min(max(*size, SHORTEST_LONG_SIDE), longest) / max(size)
    width, height = (max(1, round(side * scale)) for side in size)
    pixels = native(pixels)
    while pixels.shape[1] >= 2 * width and pixels.shape[0] >= 2 * height:  # Fast, and free of aliasing.
        pixels = cv2.resize(pixels, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    return to_bytes(cv2.resize(pixels, (width, height)))


def overlay(
    pixels: np.ndarray,
    marks: Iterable[Mark | tuple[str, Patch]],
    size: Size,
    *,
    origin: tuple[int, int] = (0, 0),
    notation: Notation = "fdi",
    turned: int = 0,
    doubts: Sequence[tuple[str, Sequence[float]]] = (),
    banner: Iterable[str] = (),
    longest: int = LONGEST_SIDE,
) -> np.ndarray:
    """A BGR picture of marks on a radiograph, with a legend.

    `pixels` may be reduced. They show the part of the radiograph that starts at `origin` and has this `size`.
    `doubts` are the tag and the box of each place to check, and `banner` the sentences for the top.
    """
    picture = cv2.cvtColor(backdrop(pixels, size, longest), cv2.COLOR_GRAY2BGR)
    scale = np.divide(picture.shape[1::-1], size)
    lettering = Lettering(picture)

    def placed(box: Sequence[float], margin: int = 0) -> Box:
        x0, y0, x1, y1 = np.rint((np.reshape(box, (2, 2)) - origin) * scale).astype(int).ravel().tolist()
        return x0 - margin, y0 - margin, x1 + margin, y1 + margin

    shapes = []
    for mark in sorted((Mark(*mark) for mark in marks), key=lambda mark: not is_tooth(mark.name)):
        if mark.box is not None:
            box = x0, y0, x1, y1 = placed(mark.box)
            parts = [np.array([(x0, y0), (x1, y0), (x1, y1), (x0, y1)])]
            dashed_box(picture, box, class_colour(mark.name))
        elif parts := [(part - origin + 0.5) * scale - 0.5 for part in mark.mask.outlines()]:
            box = placed(mark.mask.box, MARGIN)
            if is_tooth(mark.name):
                thin_line(picture, parts, class_colour(mark.name))
            else:
                ring(picture, parts, class_colour(mark.name), symbol(mark.name))
        else:
            continue
        shapes.append((mark, np.concatenate(parts), box))
    findings = [(mark, box) for mark, _, box in shapes if not is_tooth(mark.name)]
    places = [(tag, placed(place, MARGIN)) for tag, place in doubts]
    to_check = [box for _, box in places] + [box for mark, box in findings if mark.flagged]
    for box in to_check:
        brackets(picture, box)

    lettering.taken += [box for _, box in findings]
    lettering.banner(banner)
    lettering.legend(sorted({(mark.name, mark.box is None) for mark, _ in findings}), bool(to_check))
    for mark, points, box in shapes:
        colour, query = AMBER if mark.flagged else class_colour(mark.name), "?" * mark.flagged
        if numbers := [mark.name] if mark.name in NUMBERS else mark.gaps:
            side = 1 if numbers[0] in LOWER + LOWER_PRIMARY else -1
            outwards = side * DOWN[turned][0], side * DOWN[turned][1]
            text = "+".join(written(number, notation) for number in numbers) + query
            lettering.beyond(text, apex(points, outwards), outwards, colour, hollow=bool(mark.gaps))
        elif text := initials(mark.name) * (mark.box is not None and not is_tooth(mark.name)) + query:
            lettering.beside(text, box, colour)
    for tag, box in places:
        lettering.beside(tag, box, AMBER)
    return picture


def encode_jpeg(picture: np.ndarray, quality: int = 88) -> bytes:
    return cv2.imencode(".jpg", picture, (cv2.IMWRITE_JPEG_QUALITY, quality))[1].tobytes()


def apex(points: np.ndarray, outwards: Point) -> Point:
    """Level with the outline's end in that direction, and midway between the roots that reach near it."""
    axis = 0 if outwards[0] else 1
    depth = points[:, axis] * outwards[axis]
    deepest = depth.max()
    across = points[depth >= 0.85 * deepest + 0.15 * depth.min(), 1 - axis]
    end, middle = float(deepest * outwards[axis]), float(across.min() + across.max()) / 2
    return (middle, end) if axis else (end, middle)
