"""Masks kept inside their boxes, so that their cost follows the tooth's size, not the radiograph's."""

from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from pycocotools import mask as coco_mask

RLE = dict[str, Any]  # COCO's compressed form: {"size": [height, width], "counts": str}


def rle_runs(counts: str | bytes) -> np.ndarray:
    """The run lengths in COCO's compressed text: signed groups of 5 bits, as steps from two runs before."""
    codes = (
        np.frombuffer(counts.encode() if isinstance(counts, str) else counts, np.uint8).astype(np.int64) - 48
    )
    if not len(codes) or codes.min() < 0 or codes.max() > 63 or codes[-1] & 32:
        raise ValueError("an RLE mask is damaged")
    ends = np.flatnonzero(codes < 32)
    starts = np.concatenate(([0], ends[:-1] + 1))
    lengths = ends - starts + 1
    if lengths.max() > 6:
        raise ValueError("an RLE mask is damaged")
    runs = np.add.reduceat((codes & 31) << 5 * (np.arange(len(codes)) - starts.repeat(lengths)), starts)
    runs -= (codes[ends] >> 4) << 5 * lengths
    runs[1::2], runs[2::2] = runs[1::2].cumsum(), runs[2::2].cumsum()
    return runs


@dataclass
class Patch:
    """A mask whose top left corner is at (x, y) in its image: bool, or float32 coverage in training."""

    x: int
    y: int
    pixels: np.ndarray

    @property
    def box(self) -> tuple[int, int, int, int]:
        return self.x, self.y, self.x + self.pixels.shape[1], self.y + self.pixels.shape[0]

    @property
    def window(self) -> tuple[slice, slice]:
        """Indexes the part of the image that this patch covers."""
        x0, y0, x1, y1 = self.box
        return slice(y0, y1), slice(x0, x1)

    @property
    def area(self) -> int:
        return int(np.count_nonzero(self.pixels))

    @classmethod
    def tight(cls, pixels: np.ndarray, x: int = 0, y: int = 0) -> "Patch":
        """The smallest patch that holds a bool mask whose corner is at (x, y)."""
        pixels = np.ascontiguousarray(pixels, bool)
        left, top, width, height = cv2.boundingRect(pixels.view(np.uint8)) if pixels.size else (0, 0, 0, 0)
        return cls(x + left, y + top, pixels[top : top + height, left : left + width].copy())

    @classmethod
    def from_rle(cls, rle: RLE) -> "Patch":
        """Decode without drawing the whole image."""
        (height, width), runs = rle["size"], rle_runs(rle["counts"])
        if runs.sum() != width * height or runs.min() < 0:
            raise ValueError("an RLE mask's runs do not add up to its image")
        spans = runs.cumsum()[: len(runs) // 2 * 2].reshape(-1, 2)[runs[1::2] > 0] - (0, 1)
        if not len(spans):
            return cls(0, 0, np.zeros((0, 0), bool))
        column, row = np.divmod(spans, height)  # Of each run's first and last pixel.
        wraps = (column[:, 0] != column[:, 1]).any()
        x, y = int(column[0, 0]), 0 if wraps else int(row.min())
        columns, rows = int(column[-1, 1]) + 1 - x, height if wraps else int(row.max()) + 1 - y
        edges = np.concatenate(([0], ((column - x) * rows + row - y + (0, 1)).ravel(), [columns * rows]))
        flat = (np.arange(len(edges) - 1) % 2 == 1).repeat(edges[1:] - edges[:-1])
        return cls(x, y, np.ascontiguousarray(flat.reshape(columns, rows).T))

    def to_rle(self, width: int, height: int) -> RLE:
        """Encode without drawing the whole image. The patch must lie inside it."""
        columns = np.zeros((self.pixels.shape[1], self.pixels.shape[0] + 2), bool)
        columns[:, 1:-1] = self.pixels.T
        flat = columns.ravel()
        column, row = np.divmod(np.flatnonzero(flat[1:] != flat[:-1]), columns.shape[1])
        edges = (column + self.x) * height + row + self.y
        # A run that leaves the bottom of one column and enters the top of the next has no edge there.
        edges, repeats = np.unique(edges, return_counts=True)
        edges = edges[(repeats == 1) & (edges < width * height)]
        counts = np.diff(edges, prepend=0, append=width * height).tolist()
        rle = coco_mask.frPyObjects({"size": [height, width], "counts": counts}, height, width)
        return {"size": [height, width], "counts": rle["counts"].decode()}

    def outlines(self) -> list[np.ndarray]:
        """The outer contour of each part, as (n, 2) pixel positions in the image."""
        if not self.pixels.size:
            return []
        solid = (self.pixels > 0.5).view(np.uint8)
        found = cv2.findContours(solid, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE, offset=(self.x, self.y))
        return [contour[:, 0] for contour in found[0]]

    def within(self, box: tuple[int, int, int, int]) -> np.ndarray:
        """This mask as seen through another box of the image."""
        x0, y0, x1, y1 = box
        seen = np.zeros((y1 - y0, x1 - x0), self.pixels.dtype)
        left, top = max(x0, self.x), max(y0, self.y)
        right, bottom = min(x1, self.box[2]), min(y1, self.box[3])
        if left < right and top < bottom:
            shared = self.pixels[top - self.y : bottom - self.y, left - self.x : right - self.x]
            seen[top - y0 : bottom - y0, left - x0 : right - x0] = shared
        return seen

    def overlap(self, other: "Patch") -> int:
        """The number of pixels in both bool masks."""
        a, b = self.box, other.box
        if a[0] >= b[2] or b[0] >= a[2] or a[1] >= b[3] or b[1] >= a[3]:
            return 0
        return int(np.count_nonzero(self.pixels & other.within(a)))
