"""Augmentations that move things. Masks follow the picture, and tooth numbers follow a flip."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from dental.anatomy.classes import mirror
from dental.data.sample import Sample, Shape, trimmed
from dental.imaging.masks import Patch
from dental.imaging.view import Size, dentition_window, stretch


def remapped(shapes: Sequence[Shape], x: np.ndarray, y: np.ndarray) -> list[Shape]:
    """The shapes that remain in a picture whose pixels are taken from positions (x, y)."""
    least_x, most_x, least_y, most_y = x.min(0), x.max(0), y.min(1), y.max(1)
    kept = []
    for shape in shapes:
        x0, y0, x1, y1 = shape.mask.box
        columns = np.flatnonzero((most_x > x0 - 1) & (least_x < x1))
        rows = np.flatnonzero((most_y > y0 - 1) & (least_y < y1))
        if columns.size and rows.size:
            part = np.s_[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]
            coverage = cv2.remap(shape.mask.pixels, x[part] - x0, y[part] - y0, cv2.INTER_LINEAR)
            mask = trimmed(coverage, int(columns[0]), int(rows[0]))
            if mask.pixels.size:
                kept.append(replace(shape, mask=mask))
    return kept


@dataclass
class Mirror:
    """Flip left and right, so that 16 becomes 26."""

    probability: float = 0.5

    def __call__(self, sample: Sample, rng: np.random.Generator) -> Sample:
        if rng.random() >= self.probability:
            return sample
        width = sample.size[0]
        shapes = [
            replace(
                shape,
                name=mirror(shape.name),
                mask=Patch(width - shape.mask.box[2], shape.mask.y, cv2.flip(shape.mask.pixels, 1)),
            )
            for shape in sample.shapes
        ]
        return Sample(cv2.flip(sample.image, 1), shapes)


@dataclass
class Reframe:
    """Resample to the network's size, as another machine or head position would have framed the jaw.

    With the defaults it only resizes.

    Args:
        close_up: how often to start from the window on the teeth that a second look uses.
        zoom: range of magnification of the whole frame. Below 1 shows more than the radiograph holds.
        jitter: largest change of each side's scale, as a logarithm.
        shift: largest move, as a fraction of the frame.
        rotation: largest tilt, in degrees.
        bend: largest change in the curve of the bite, as a fraction of the height.
        front: largest change in the width of the front teeth against the back teeth.
    """

    size: Size
    close_up: float = 0.0
    zoom: tuple[float, float] = (1.0, 1.0)
    jitter: float = 0.0
    shift: float = 0.0
    rotation: float = 0.0
    bend: float = 0.0
    front: float = 0.0

    def __post_init__(self) -> None:
        self.size = self.size[0], self.size[1]

    def window(self, sample: Sample, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """The centre and sides of what the result shows, in the sample's pixels."""
        teeth = sample.teeth
        if teeth and rng.random() < self.close_up:
            box = dentition_window(np.array([tooth.mask.box for tooth in teeth]), sample.size)
            centre, side = (box[:2] + box[2:]) / 2, box[2:] - box[:2]
        else:
            frame = np.array(sample.size, float)
            # Panoramic machines differ more in how wide they scan than in how high.
            centre, side = frame / 2, frame / rng.uniform(*self.zoom) ** np.array([1, rng.uniform(0.3, 1)])
        side = side * np.exp(rng.uniform(-self.jitter, self.jitter, 2))
        return centre + side * rng.uniform(-self.shift, self.shift, 2), side

    def source_positions(self, sample: Sample, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """For each pixel of the result, its x and its y in the sample."""
        centre, side = self.window(sample, rng)
        width, height = self.size
        u, v = (((np.arange(n) + 0.5) / n - 0.5).astype(np.float32) for n in self.size)
        angle, bend, front = (rng.uniform(-1, 1) * most for most in (self.rotation, self.bend, self.front))
        tilt = float(np.tan(np.radians(angle)))
        x = u + front * np.sin(2 * np.pi * u) / (2 * np.pi) - tilt * height / width * v[:, None]
        y = v[:, None] + tilt * width / height * u + bend * (4 * u**2 - 1 / 3)
        (left, top), (across, down) = (centre - 0.5).tolist(), side.tolist()
        return x * across + left, y * down + top

    def __call__(self, sample: Sample, rng: np.random.Generator) -> Sample:
        x, y = self.source_positions(sample, rng)
        blank_outside = self.zoom[0] < 1 and rng.random() < 0.5
        border = cv2.BORDER_CONSTANT if blank_outside else cv2.BORDER_REPLICATE
        image = cv2.remap(
            sample.image, x, y, cv2.INTER_LINEAR, borderMode=border, borderValue=rng.random() ** 3
        )
        return Sample(stretch(image), remapped(sample.shapes, x, y))
