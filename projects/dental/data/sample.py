"""One training picture with its objects, before and after augmentation."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace

import cv2
import numpy as np

from dental.anatomy.classes import is_tooth
from dental.charting.layout import Layout, find_layout, read_finely
from dental.charting.spec import Spec
from dental.imaging.masks import Patch
from dental.imaging.read import Radiograph
from dental.imaging.view import Size, to_view, working_size
from dental.labels.dataset import Record


@dataclass(frozen=True)
class Shape:
    name: str
    mask: Patch  # Coverage in 0..1.
    ignored: bool = False  # Neither an object to find nor background.
    outlined: bool = True  # False where only a box was labelled, so that the mask only fills it.
    carries: bool = False  # A tooth that is labelled as having, or perhaps having, some finding.


@dataclass(frozen=True)
class Sample:
    image: np.ndarray  # float32 in 0..1. Cached, so augmentations never write to it.
    shapes: Sequence[Shape] = field(default_factory=list)

    @property
    def size(self) -> Size:
        return self.image.shape[1], self.image.shape[0]

    @property
    def nbytes(self) -> int:
        return self.image.nbytes + sum(shape.mask.pixels.nbytes for shape in self.shapes)

    @property
    def teeth(self) -> list[Shape]:
        return [shape for shape in self.shapes if is_tooth(shape.name)]


Augmentation = Callable[[Sample, np.random.Generator], Sample]


def trimmed(coverage: np.ndarray, x: int, y: int) -> Patch:
    """Cut coverage down to the box of its solid part; empty if nothing is left of it."""
    solid = Patch.tight(coverage > max(0.1, coverage.max(initial=0) / 2))
    return Patch(x + solid.x, y + solid.y, coverage[solid.window].copy())


def scaled(mask: Patch, across: float, down: float) -> Patch:
    """A mask as coverage in its image resized by these factors."""
    pixels = cv2.blur(np.pad(mask.pixels, 2).astype(np.float32), (int(1 / across) | 1, int(1 / down) | 1))
    left, top = (mask.x - 2) * across, (mask.y - 2) * down
    x, y = max(0, int(left)), max(0, int(top))
    matrix = np.array([[across, 0, left - x + (across - 1) / 2], [0, down, top - y + (down - 1) / 2]])
    size = int(pixels.shape[1] * across) + 2, int(pixels.shape[0] * down) + 2
    return trimmed(cv2.warpAffine(pixels, matrix, size), x, y)


def inscribed(box: Patch) -> Patch:
    """The ellipse within a box. Tilted, its bounds follow the object's; a rectangle's would only grow."""
    y, x = (np.abs(np.arange(side) + 0.5 - side / 2) / (side / 2 + 0.5) for side in box.pixels.shape)
    return replace(box, pixels=np.hypot(x, y[:, None]) <= 1)


def resized_sample(pixels: np.ndarray, shapes: Iterable[Shape], frame: Size, size: Size) -> Sample:
    """A picture, and shapes with bool masks in a frame of that size, both brought to `size`."""
    kept = []
    for shape in shapes:
        mask = shape.mask if shape.outlined else inscribed(shape.mask)
        mask = scaled(mask, size[0] / frame[0], size[1] / frame[1])
        mask = replace(mask, pixels=mask.pixels[: max(0, size[1] - mask.y), : max(0, size[0] - mask.x)])
        if mask.pixels.size:
            kept.append(replace(shape, mask=mask))
    return Sample(to_view(pixels, size), kept)


def load_upright(record: Record, at_least: Size, spec: Spec | None) -> tuple[Radiograph, Layout]:
    """A record's picture as this model would see it. Without one, as its file says."""
    picture = read_finely(record.read, at_least)
    layout = find_layout(picture, spec) if spec else Layout.stated(picture)
    return layout.upright(picture), layout


def in_frame(mask: Patch, picture: Radiograph, layout: Layout) -> Patch:
    """A mask of the file, measured from the corner of the upright picture's frame."""
    mask = layout.upright_mask(mask)
    return replace(mask, x=round(mask.x - picture.frame[0]), y=round(mask.y - picture.frame[1]))


def load_sample(record: Record, size: Size, spec: Spec | None = None) -> Sample:
    """Read a record at the resolution that a network of this input size can use."""
    limit = working_size(size)
    picture, layout = load_upright(record, limit, spec)
    shapes = (
        Shape(a.name, in_frame(mask, picture, layout), a.ignored, a.outlined, bool(a.has or a.unsure))
        for a in record.annotations
        for mask in [Patch.from_rle(record.rle(a))]
    )
    width, height = np.rint(picture.frame[2:] - picture.frame[:2]).astype(int).tolist()
    reduced = min(limit[0], width), min(limit[1], height)
    pixels = picture.view(picture.frame, reduced)[0] if picture.whole else picture.pixels
    return resized_sample(pixels, shapes, (width, height), reduced)
