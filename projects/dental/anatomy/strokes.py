"""The lines of an overlay. Each symbol has its own, so that no kind is known by its colour alone."""

from collections.abc import Sequence

import cv2
import numpy as np

from dental.anatomy.symbols import Colour, Symbol

INK, WHITE, AMBER = (20, 20, 20), (255, 255, 255), (40, 180, 255)
SUBPIXEL_BITS = 3
REACH = 8  # Pixels beyond an outline that a ring may touch.
DASH = 6


def thin_line(picture: np.ndarray, parts: Sequence[np.ndarray], colour: Colour) -> None:
    cv2.polylines(picture, _fixed(parts), True, colour, 1, cv2.LINE_AA, SUBPIXEL_BITS)


def ring(picture: np.ndarray, parts: Sequence[np.ndarray], colour: Colour, symbol: Symbol) -> None:
    """A symbol's line around closed (n, 2) outlines. What they enclose stays as it is."""
    points = np.concatenate(parts)
    x0, y0 = corner = np.maximum(points.min(0).astype(int) - REACH, 0)
    x1, y1 = points.max(0).astype(int) + REACH + 1
    region = picture[y0:y1, x0:x1]
    if not region.size:
        return
    inside = np.zeros(region.shape[:2], np.uint8)
    cv2.fillPoly(inside, _fixed([part - corner for part in parts]), 1, shift=SUBPIXEL_BITS)
    before = region.copy()

    def around(distance: int) -> list[np.ndarray]:
        grown = cv2.dilate(inside, cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * distance + 1,) * 2))
        return [line[:, 0] for line in cv2.findContours(grown, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0]]

    def stroke(lines: Sequence[np.ndarray], width: int, ink: Colour = colour, closed: bool = True) -> None:
        cv2.polylines(region, lines, closed, ink, width, cv2.LINE_AA if width == 1 else cv2.LINE_8)

    lines = around(3 if symbol in ("cap", "canal", "mark") else 2)
    corners = [cv2.approxPolyDP(line, 0.8, True) for line in lines]
    if symbol == "spot":  # Solid.
        stroke(corners, 3, INK)
        stroke(corners, 2)
    elif symbol == "cap":  # Double.
        stroke(corners, 3)
        stroke(corners, 2, INK)
    elif symbol == "canal":  # Dotted.
        dots = [dot for line in lines for dot in line[::6, None].repeat(2, axis=1)]
        stroke(dots, 3, INK, closed=False)
        stroke(dots, 2, closed=False)
    elif symbol == "screw":  # Toothed, like a thread.
        stroke(corners, 2)
        for line in lines:
            along = np.roll(line, -3, axis=0)[::7] - np.roll(line, 3, axis=0)[::7]
            tips = line[::7] + np.rint(along[:, ::-1] * (-0.8, 0.8)).astype(np.int32)
            stroke(list(np.stack([line[::7], tips], axis=1)), 1, closed=False)
    elif symbol == "pontic":  # Dashed.
        stroke(corners, 3, INK)
        stroke([line[at : at + 8] for line in lines for at in range(0, len(line), 14)], 2, closed=False)
    else:  # Heavy.
        stroke(corners, 5)
    cv2.copyTo(before, inside, region)


def dashed_box(picture: np.ndarray, box: Sequence[int], colour: Colour) -> None:
    x0, y0, x1, y1 = box
    dashes = [((x, y), (min(x + DASH - 2, x1), y)) for x in range(x0, x1, 2 * DASH) for y in (y0, y1)]
    dashes += [((x, y), (x, min(y + DASH - 2, y1))) for y in range(y0, y1, 2 * DASH) for x in (x0, x1)]
    cv2.polylines(picture, list(np.array(dashes, np.int32)), False, colour, 2)


def brackets(picture: np.ndarray, box: Sequence[int]) -> None:
    """The four corners of a place to check."""
    x0, y0, x1, y1 = box
    arm = min(12, (x1 - x0) // 3, (y1 - y0) // 3)
    corners = [
        np.array([(x + across, y), (x, y), (x, y + down)], np.int32)
        for x, across in ((x0, arm), (x1, -arm))
        for y, down in ((y0, arm), (y1, -arm))
    ]
    cv2.polylines(picture, corners, False, INK, 3)
    cv2.polylines(picture, corners, False, AMBER, 2)


def _fixed(parts: Sequence[np.ndarray]) -> list[np.ndarray]:
    return [np.rint(part * 2**SUBPIXEL_BITS).astype(np.int32) for part in parts]
