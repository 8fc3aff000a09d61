"""Bitewing-shaped crops of labelled panoramics: the back teeth of both jaws, on one side."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path, PurePosixPath

import cv2
import numpy as np
from tqdm import tqdm

from dental.anatomy.classes import class_order, is_tooth
from dental.anatomy.notation import NUMBERS, TOOTH
from dental.errors import DentalError
from dental.files import write_bytes
from dental.imaging.masks import Patch
from dental.imaging.view import Size, stretch
from dental.labels.coco import write_coco
from dental.labels.dataset import Annotation, Dataset, Record
from dental.labels.shapes import rectangle

Window = tuple[int, int, int, int]  # x0, y0, x1, y1

SOURCE_PATTERN = "(.*)__"  # For `dental split --patient-pattern`: finds the panoramic in a crop's name.
SIDES = {
    "right": ("1458", -1),
    "left": ("2367", 1),
}  # The patient's: quadrants, and direction in the picture.
FILM_ASPECT = 4 / 3
FILM_HEIGHT = 1.3  # In tooth lengths, as is the next.
BACK_TEETH = 0.9, 2.4  # From the midline to the premolars and first two molars, for teeth without numbers.
SQUEEZED_BELOW = 1.3  # No machine makes a panoramic this narrow, so it has been resized.
USUAL_ASPECT = 1.77
SLIVER = 0.3  # An object with less of its breadth in view is neither to be found nor background.


def is_squeezed(record: Record) -> bool:
    return record.width / record.height < SQUEEZED_BELOW


def pixel_width(record: Record, aspect: float | None) -> float:
    """How many times wider than high a pixel is, if the whole panoramic's true shape is `aspect`."""
    stored = record.width / record.height
    return (aspect or (USUAL_ASPECT if is_squeezed(record) else stored)) / stored


def find_window(record: Record, side: str, widening: float) -> Window | None:
    """Where a film would lie, centred on the bite. None unless both jaws have back teeth on this side."""
    teeth = [a for a in record.annotations if is_tooth(a.name) and not a.ignored]
    if not teeth:
        return None
    boxes = np.array([tooth.box for tooth in teeth])
    centres, length = (boxes[:, :2] + boxes[:, 2:]) / 2, np.median(boxes[:, 3] - boxes[:, 1])
    quadrants, direction = SIDES[side]
    outwards = (centres[:, 0] - record.width / 2) * direction * widening / length
    back = [
        tooth.name[0] in quadrants and tooth.name[1] in "4567"
        if tooth.name in NUMBERS
        else BACK_TEETH[0] < distance < BACK_TEETH[1]
        for tooth, distance in zip(teeth, outwards, strict=True)
    ]
    boxes, (xs, ys) = boxes[back], centres[back].T
    if not any(back) or np.ptp(ys) < 0.7 * length:
        return None
    upper = ys < (ys.min() + ys.max()) / 2
    bite = (np.median(boxes[upper, 3]) + np.median(boxes[~upper, 1])) / 2
    frame = np.array([record.width, record.height])
    sides = FILM_HEIGHT * length * np.array([FILM_ASPECT / widening, 1])
    sides = np.maximum(np.rint(sides * min(1, *(frame / sides))), 1)
    start = np.clip(np.rint(((xs.min() + xs.max()) / 2, bite) - sides / 2), 0, frame - sides)
    x0, y0, x1, y1 = (int(edge) for edge in (*start, *(start + sides)))
    return x0, y0, x1, y1


def cut_labels(record: Record, window: Window, size: Size, plain: bool) -> Iterator[Annotation]:
    """What a window shows of each object, once resized to `size`."""
    x0, y0, x1, y1 = window
    for annotation in record.annotations:
        left, top, right, bottom = annotation.box
        if right <= x0 or left >= x1 or bottom <= y0 or top >= y1:
            continue
        whole = Patch.from_rle(record.rle(annotation))
        seen = whole.within(window)
        mask = Patch.tight(cv2.resize(seen.astype(np.float32), size) > 0.5)
        if mask.pixels.size:
            # Every bitewing cuts off roots, so only what is lost to either side counts.
            sliver = seen.sum() < SLIVER * whole.within((whole.x, y0, whole.box[2], y1)).sum()
            # An incisor is in view too rarely to be learned or scored.
            incisor = annotation.name in NUMBERS and annotation.name[1] in "12"
            name = TOOTH if plain and is_tooth(annotation.name) else annotation.name
            drawn = mask.to_rle(*size) if annotation.outlined else [rectangle(*mask.box)]
            ignored = annotation.ignored or incisor or bool(sliver)
            yield replace(annotation, name=name, segmentation=drawn, ignored=ignored)


def _pixels(record: Record) -> np.ndarray:
    """The whole radiograph, at a depth that PNG can hold."""
    radiograph = record.read()
    if (radiograph.width, radiograph.height) != (record.width, record.height):
        raise DentalError(
            f"{record.title}: is labelled as {record.width}×{record.height}, "
            f"but its image is {radiograph.width}×{radiograph.height}."
        )
    pixels = radiograph.pixels
    return pixels if pixels.dtype.kind == "u" else (stretch(pixels) * 65535).astype(np.uint16)


def _stems(dataset: Dataset) -> Iterator[str]:
    """Each record's name without its suffix: distinct, and never leading out of a folder."""
    taken: set[str] = set()
    for record in dataset.records:
        name = PurePosixPath(record.name)
        stem = "/".join([*(part for part in name.parts[:-1] if part.strip("./")), name.stem])
        while stem.casefold() in taken:
            stem += f"-{record.id}"
        taken.add(stem.casefold())
        yield stem


def write_crops(dataset: Dataset, out: Path, *, plain: bool = False, aspect: float | None = None) -> Dataset:
    """Write up to two crops of each panoramic into a folder named like `out`, then `out`, their COCO file.

    `plain` labels every tooth `tooth`. `aspect` is the true width over height of resized panoramics.
    """
    folder = out.with_suffix("")
    if out.suffix != ".json":
        raise DentalError(f"{out}: the name of the COCO file must end in .json.")
    if out.exists():
        raise DentalError(f"{out}: already exists, and is kept. Remove it, or name another file.")
    if any(folder.resolve() in record.image.resolve().parents for record in dataset.records):
        raise DentalError(f"{out}: its crops would go to {folder}, among the panoramics. Name another file.")
    if aspect is not None and not 1 <= aspect <= 4:
        raise DentalError(f"the aspect is {aspect}; a panoramic's width over its height is from 1 to 4.")
    crops: list[Record] = []
    records = tqdm(dataset.records, unit="radiograph", disable=None)
    for record, stem in zip(records, _stems(dataset), strict=True):
        widening = pixel_width(record, aspect)
        windows = {side: window for side in SIDES if (window := find_window(record, side, widening))}
        if not windows:
            continue
        pixels = _pixels(record)
        for side, (x0, y0, x1, y1) in windows.items():
            # Only ever enlarge, so that no detail is lost.
            size = round((x1 - x0) * max(widening, 1)), round((y1 - y0) / min(widening, 1))
            picture = cv2.resize(pixels[y0:y1, x0:x1], size, interpolation=cv2.INTER_CUBIC)
            name = f"{stem}__{side}.png"
            write_bytes(folder / name, cv2.imencode(".png", picture)[1].tobytes())
            labels = list(cut_labels(record, (x0, y0, x1, y1), size, plain))
            crop = Record(len(crops) + 1, name, folder / name, *size, labels, complete=record.complete)
            crop.model_labelled, crop.declined = record.model_labelled, record.declined
            crop.unassessed = record.unassessed
            crops.append(crop)
    if not crops:
        raise DentalError(
            f"{dataset.source}: no radiograph has labelled back teeth in both jaws on one side."
        )
    result = Dataset(str(out), crops, class_order(a.name for crop in crops for a in crop.annotations))
    result.by_tooth = dataset.by_tooth
    description = (
        f"Bitewing-shaped crops of panoramics from {Path(dataset.source).name}, "
        "whose pictures and labels keep their own credit and licence."
    )
    write_coco(result, out, {"description": description})
    return result
