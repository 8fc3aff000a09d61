"""Checked geometry. pycocotools trusts its input, so every shape passes through here first."""

import cmath
import io
import math
from array import array
from collections.abc import Iterable, Sequence
from itertools import chain, cycle
from operator import mul
from typing import Any, NamedTuple

import numpy as np
from PIL import Image
from pycocotools import mask as coco_mask

from dental.imaging.masks import RLE, Patch, rle_runs
from dental.labels.dataset import Annotation, Record, bounds
from dental.labels.parsing import image_size, whole
from dental.labels.problems import Kind

MAX_OUTLINE = 1_000_000  # Pixels. Rasterising costs memory in proportion.
FRAME_SLACK = 0.01  # Of the image's longer side: a click just past the edge is no mistake.

Part = Sequence[float] | RLE


def polygon(coordinates: Iterable[Any]) -> Sequence[float]:
    """x, y, x, y, ... in a quarter of the memory that a list takes."""
    flat = array("d", map(float, coordinates))
    if len(flat) % 2:
        raise ValueError("a polygon has an odd number of coordinates")
    if not math.isfinite(sum(flat)):
        raise ValueError("a polygon has a coordinate that is not a finite number")
    return flat


def rectangle(x0: float, y0: float, x1: float, y1: float) -> Sequence[float]:
    return polygon((x0, y0, x1, y0, x1, y1, x0, y1))


def from_shares(shares: Iterable[Any], record: Record) -> Sequence[float]:
    """Pixels, from x, y, x, y, ... as shares of the image's width and height."""
    flat = polygon(shares)
    if flat and max(flat) > 2:
        raise ValueError("its coordinates are not fractions of the image's width and height")
    return polygon(map(mul, flat, cycle((record.width, record.height))))


def are_shares(flat: Sequence[float]) -> bool:
    """Whether coordinates run from 0 to 1. No real object lies wholly in an image's first pixel."""
    return max(flat, default=2) <= 1.05 and any(c % 1 for c in flat)


def is_rectangle(flat: Sequence[float]) -> bool:
    """Whether a polygon is a box, upright or turned: four corners, whose diagonals are equal and bisect."""
    if len(flat) != 8 and (len(flat) != 10 or flat[:2] != flat[8:]):
        return False
    a, b, c, d = (complex(flat[n], flat[n + 1]) for n in range(0, 8, 2))
    return max(abs(a + c - b - d), abs(abs(a - c) - abs(b - d))) <= 0.005 * abs(a - c)


def from_pairs(points: Sequence[Any]) -> Sequence[float]:
    flat = polygon(chain.from_iterable(points))
    if len(flat) != 2 * len(points):
        raise ValueError("its points are not pairs of x and y")
    return flat


def ellipse(x: float, y: float, half_width: float, half_height: float) -> Sequence[float]:
    angles = [step * math.tau / 48 for step in range(48)]
    return polygon(c for a in angles for c in (x + half_width * math.cos(a), y + half_height * math.sin(a)))


def turned(flat: Sequence[float], degrees: float) -> Sequence[float]:
    """A box or an ellipse, turned clockwise about its middle."""
    if not degrees:
        return flat
    points = list(map(complex, flat[0::2], flat[1::2]))
    middle, turn = sum(points) / len(points), cmath.rect(1, math.radians(degrees))
    return polygon(c for p in points for q in [middle + (p - middle) * turn] for c in (q.real, q.imag))


def placed(record: Record, pixels: np.ndarray, x: float, y: float) -> RLE:
    """A bool mask whose top left corner is at (x, y), cut to the image."""
    drawn = Patch(math.floor(x), math.floor(y), pixels)
    x0, x1 = (min(max(edge, 0), record.width) for edge in drawn.box[0::2])
    y0, y1 = (min(max(edge, 0), record.height) for edge in drawn.box[1::2])
    return Patch.tight(drawn.within((x0, y0, x1, y1)), x0, y0).to_rle(record.width, record.height)


def png_mask(content: bytes) -> np.ndarray:
    """What is opaque in a PNG that is partly transparent; otherwise what is not black."""
    try:
        with Image.open(io.BytesIO(content), formats=["PNG"]) as image:
            image_size(*image.size)
            grey, alpha = np.asarray(image.convert("RGBA").convert("LA")).transpose(2, 0, 1)
    except (OSError, SyntaxError, Image.DecompressionBombError) as error:
        raise ValueError("its mask is not a whole PNG") from error
    return (grey if alpha.all() else alpha) > 0


def run_lengths(rle: dict[str, Any], record: Record) -> RLE:
    """A compressed or listed RLE that covers the image exactly, as compressed RLE."""
    size = [record.height, record.width]
    if [whole(side) for side in rle["size"]] != size:
        raise ValueError(f"an RLE mask has size {rle['size']}, and its image's height and width are {size}")
    counts = rle["counts"]
    runs = rle_runs(counts) if isinstance(counts, str) else np.array([whole(n) for n in counts], np.int64)
    pixels = record.width * record.height
    if runs.sum() != pixels or runs.min() < 0 or runs.max() > pixels:
        raise ValueError("an RLE mask's runs do not add up to its image")
    if not runs[1:].all():  # Runs of no length can outnumber the buffers that pycocotools allots.
        edges, repeats = np.unique(runs.cumsum(), return_counts=True)
        runs = np.diff(edges[(repeats % 2 == 1) & (edges < pixels)], prepend=0, append=pixels)
    elif isinstance(counts, str):
        return {"size": size, "counts": counts}
    return record.union([coco_mask.frPyObjects({"size": size, "counts": runs.tolist()}, *size)])


def _covers_pixels(record: Record, name: str, part: Part) -> bool:
    """Whether a part can be drawn and is not empty. Notes a polygon that leaves the frame."""
    if isinstance(part, dict):
        return bool(coco_mask.area(part))
    if len(part) < 6:
        return False
    xs, ys = list(part[0::2]), list(part[1::2])
    x0, y0, x1, y1 = box = bounds(part)
    side = max(record.width, record.height)
    outside = max(-x0, -y0, x1 - record.width, y1 - record.height)
    if outside > FRAME_SLACK * side:
        record.note(Kind.OUT_OF_FRAME, f"{name} reaches {outside:.6g} px past the edge", box)
    if outside > 10 * side:
        return False
    could_be_long = len(xs) * (x1 - x0 + y1 - y0) > MAX_OUTLINE
    if could_be_long and np.hypot(np.diff(xs), np.diff(ys)).sum() > MAX_OUTLINE:
        raise ValueError(f"a polygon's outline is longer than the limit of {MAX_OUTLINE:,} px")
    area = abs(sum(map(mul, xs, ys[1:] + ys[:1])) - sum(map(mul, ys, xs[1:] + xs[:1]))) / 2
    if outside <= 0 and area > 2 * (x1 - x0 + y1 - y0):  # Plainly solid: spare the rasteriser.
        return True
    return bool(coco_mask.area(record.rle(Annotation(name, [part]))))


def add_instance(
    record: Record, name: str, parts: list[Part], ignored: bool = False, outlined: bool = True
) -> Annotation | None:
    """Add one object, made of polygons and masks. If it covers no pixel, note that instead."""
    noted = len(record.problems)
    kept = [part for part in parts if _covers_pixels(record, name, part)]
    if not kept:
        if len(record.problems) == noted:
            points = [(p[0], p[1], p[0], p[1]) for p in parts if not isinstance(p, dict) and p]
            record.note(Kind.EMPTY, f"{name} covers no pixel and is left out", *points)
        return None
    segmentation: Any = kept
    if any(isinstance(part, dict) for part in kept):
        masks = [record.rle(Annotation(name, p if isinstance(p, dict) else [p])) for p in kept]
        segmentation = masks[0] if len(masks) == 1 else record.union(masks)
    annotation = Annotation(name, segmentation, ignored, outlined)
    if not outlined:
        x0, y0, x1, y1 = annotation.box
        inside = max(x0, 0), max(y0, 0), min(x1, record.width), min(y1, record.height)
        annotation.segmentation = [rectangle(*inside)]
    record.annotations.append(annotation)
    return annotation


def add_box(record: Record, name: str, x0: float, y0: float, x1: float, y1: float) -> Annotation | None:
    """Add an object whose outline nobody drew."""
    return add_instance(record, name, [rectangle(x0, y0, x1, y1)], outlined=False)


class Drawn(NamedTuple):
    """One shape in a labelling tool."""

    name: str
    kind: str  # The tool's word for it.
    part: Part
    attributes: dict[str, str] | None = None
    group: str | None = None


BOXES = {"rectangle", "rect", "box", "rotation", "oriented_rectangle"}
OUTLINES = {"polygon", "circle", "quadrilateral", "ellipse", "mask", "bitmap"}
LINES = {"point", "points", "line", "lines", "linestrip", "polyline", "skeleton", "graph"}


def add_drawn(record: Record, shapes: Iterable[Drawn]) -> None:
    """Add the shapes that have an area, and note the others. Those of one name and group are one object."""
    objects: dict[object, list[Drawn]] = {}
    for position, shape in enumerate(shapes):
        if shape.kind in BOXES or shape.kind in OUTLINES:
            objects.setdefault((shape.name, shape.group) if shape.group else position, []).append(shape)
        elif shape.kind not in LINES:
            raise ValueError(f"{shape.name} is a {shape.kind!r}, which is not read. Draw a polygon or a box")
        else:
            where = [bounds(shape.part)] if shape.part and not isinstance(shape.part, dict) else []
            message = f"{shape.name} is a {shape.kind}, which has no area and is left out"
            record.note(Kind.NO_AREA, message, *where)
    for pieces in objects.values():
        outlined = any(piece.kind in OUTLINES for piece in pieces)
        if added := add_instance(record, pieces[0].name, [p.part for p in pieces], outlined=outlined):
            added.attributes = {k: v for p in pieces for k, v in (p.attributes or {}).items()} or None
