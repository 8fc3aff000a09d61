"""The words on an overlay: tags that keep clear of findings and of each other, a banner and a legend."""

import textwrap
from collections.abc import Iterable, Sequence
from functools import lru_cache

import cv2
import numpy as np

from dental.anatomy.strokes import AMBER, INK, WHITE, brackets, dashed_box, ring
from dental.anatomy.symbols import Colour, class_colour, symbol
from dental.imaging.view import Size

Box = tuple[int, int, int, int]
Point = tuple[float, float]

FONT = cv2.FONT_HERSHEY_SIMPLEX
CLEARANCE = 5  # Pixels between a tag and what it names.
LEGEND_ROW, SAMPLE_WIDTH = 30, 44


class Lettering:
    """Writes on one picture, and remembers which parts of it are `taken`."""

    def __init__(self, picture: np.ndarray) -> None:
        self.picture = picture
        self.text_height = max(9, round(max(picture.shape) / 105))
        self.taken: list[Box] = []
        self._top, self._bottom = 0, picture.shape[0]  # Between the banner and the legend.

    def banner(self, sentences: Iterable[str]) -> None:
        """Lines of text across the top."""
        width = self.picture.shape[1]
        for sentence in sentences:
            letters = len(sentence) * width // _extent(sentence, self.text_height)[0]
            for line in textwrap.wrap(sentence, max(1, letters * 9 // 10)):
                top, self._top = self._top, self._top + 2 * self.text_height
                _plate(self.picture, line, (0, top, width, self._top), self.text_height, AMBER, INK)

    def legend(self, classes: Iterable[tuple[str, bool]], doubts: bool) -> None:
        """At the bottom, a sample of each (class, whether it is outlined), and of a doubt's corners."""
        rows = _legend(tuple(classes), doubts, self.picture.shape[1], self.text_height)
        if 0 < 3 * len(rows) <= len(self.picture):
            self._bottom -= len(rows)
            self.picture[self._bottom :, : rows.shape[1]] = rows

    def beyond(self, text: str, tip: Point, outwards: Point, colour: Colour, hollow: bool = False) -> None:
        """A tag just past `tip`, or further `outwards` (along an axis) where that place is taken."""
        width, height = _extent(text, self.text_height)
        (x, y), (dx, dy) = tip, outwards
        length, breadth = (width, height) if dx else (height, width)
        centres = (
            (x + dx * far + dy * aside, y + dy * far + dx * aside)
            for step in range(7)
            for far in [CLEARANCE + (length + 2) * (1 + step) / 2]
            for aside in (0, breadth / 5, -breadth / 5)
        )
        self._tag(text, (width, height), centres, colour, hollow)

    def beside(self, text: str, box: Box, colour: Colour) -> None:
        """A tag that touches a box from outside."""
        width, height = _extent(text, self.text_height)
        x0, y0, x1, y1 = box
        xs = (x0 + x1) / 2, x1 + 2 + width / 2, x0 - 2 - width / 2
        ys = (y0 + y1) / 2, y0 - 2 - height / 2, y1 + 2 + height / 2
        self._tag(text, (width, height), [(x, y) for y in ys for x in xs][1:], colour, False)

    def _tag(self, text: str, extent: Size, centres: Iterable[Point], colour: Colour, hollow: bool) -> None:
        """At the first centre that is free, or else at the one that hides least."""
        width, height = extent
        tried: list[tuple[int, int, Box]] = []
        for across, down in centres:
            x = max(0, min(round(across - width / 2), self.picture.shape[1] - 1 - width))
            y = max(self._top, min(round(down - height / 2), self._bottom - 1 - height))
            right, bottom = x + width, y + height
            hidden = sum(
                (min(right, x1) - max(x, x0) + 1) * (min(bottom, y1) - max(y, y0) + 1)
                for x0, y0, x1, y1 in self.taken
                if x <= x1 and x0 <= right and y <= y1 and y0 <= bottom
            )
            tried.append((hidden, len(tried), (x, y, right, bottom)))
            if not hidden:
                break
        box = min(tried)[2]
        _plate(self.picture, text, box, self.text_height, *((INK, colour) if hollow else (colour, INK)))
        if hollow:
            cv2.rectangle(self.picture, box[:2], box[2:], colour)
        self.taken.append(box)


def initials(name: str) -> str:
    """What stands beside a dashed box, whose line is the same for every class."""
    return "".join(word[0] for word in name.split()).upper()


@lru_cache(maxsize=1024)
def _extent(text: str, text_height: int) -> Size:
    """The size of a tag, with its margins."""
    return cv2.getTextSize(text, FONT, text_height / 22, 1)[0][0] + 6, text_height + 7


def _plate(picture: np.ndarray, text: str, box: Box, text_height: int, ground: Colour, ink: Colour) -> None:
    x0, y0, x1, y1 = box
    cv2.rectangle(picture, (x0, y0), (x1, y1), ground, cv2.FILLED)
    origin = (x0 + x1 - _extent(text, text_height)[0]) // 2 + 4, (y0 + y1 + text_height) // 2
    cv2.putText(picture, text, origin, FONT, text_height / 22, ink, 1, cv2.LINE_AA)


@lru_cache(maxsize=64)
def _legend(classes: Sequence[tuple[str, bool]], doubts: bool, width: int, text_height: int) -> np.ndarray:
    """The entries in as many rows as they need, none wider than `width`."""

    def entry(text: str) -> np.ndarray:
        end = SAMPLE_WIDTH + _extent(text, text_height)[0]
        cell = np.full((LEGEND_ROW, end + 12, 3), INK, np.uint8)
        _plate(cell, text, (SAMPLE_WIDTH, 0, end, LEGEND_ROW), text_height, INK, WHITE)
        entries.append(cell)
        return cell

    entries: list[np.ndarray] = []
    for name, outlined in classes:
        if outlined:
            sample = np.array([(13, 11), (33, 11), (33, 18), (13, 18)])
            ring(entry(name), [sample], class_colour(name), symbol(name))
        else:
            dashed_box(entry(f"{initials(name)}: {name}"), (9, 7, 37, 23), class_colour(name))
    if doubts:
        brackets(entry("to check"), (12, 6, 36, 24))
    rows: list[np.ndarray] = []
    x, used = width, 0
    for cell in entries:
        cell = cell[:, :width]
        if x + cell.shape[1] > width:
            rows.append(np.full((LEGEND_ROW, width, 3), INK, np.uint8))
            x = 0
        rows[-1][:, x : x + cell.shape[1]] = cell
        x += cell.shape[1]
        used = max(used, x)
    return np.vstack(rows)[:, :used] if rows else np.zeros((0, 0, 3), np.uint8)
