"""LabelMe: a JSON file for each image."""

import base64
import math
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from dental.errors import DentalError
from dental.imaging.read import Header, read_header, read_radiograph
from dental.labels import attributes, provenance, shapes
from dental.labels.dataset import Record, size_from_image
from dental.labels.pairing import Images, check_not_stale
from dental.labels.parsing import image_size, listed, portable, reading, text

_REMEDY = f"Correct it in LabelMe, or accept it by ticking its flag (labelme --flags {provenance.REVIEWED})"
_THUMBNAIL = 128, 64


def is_labelme(content: Any) -> bool:
    return isinstance(content, dict) and ("shapes" in content or "imagePath" in content)


def _image_files(path: Path, content: Any) -> tuple[Path, Path | None]:
    """The file that `imagePath` leads to, even after a move; and any other that has the label file's name."""
    written = portable(content.get("imagePath") or path.with_suffix(".jpg").name)
    stated = path.parent / written
    named = [stated, path.with_name(written.name), path.parent / "images" / written.name]
    file = next((file for file in named if file != path and file.is_file()), None)
    suffixes = dict.fromkeys((written.suffix or ".jpg", ".png", ".jpg", ".jpeg", ".JPG", ".bmp", ".tif"))
    if file and file.stem.casefold() == path.stem.casefold():
        own = [path.with_name(file.name)]
    else:
        own = [home / (path.stem + s) for home in (path.parent, (file or stated).parent) for s in suffixes]
    other = next((near for near in own if near not in (path, file) and near.is_file()), None)
    return (file, other) if file else (other or stated, None)


def _detail(source: Path | bytes) -> np.ndarray:
    pixels = read_radiograph(source, _THUMBNAIL).pixels.astype(np.float32)
    steps = np.diff(cv2.resize(pixels, _THUMBNAIL, interpolation=cv2.INTER_AREA)).ravel()
    return steps / (np.linalg.norm(steps) or 1)


def _shows_the_same(file: Path, embedded: str, size: tuple[int, int]) -> bool:
    """Whether an image file can stand for the embedded copy, which has fewer bits and no DICOM header."""
    try:
        if read_header(file) != (*size, 1):
            return False
    except DentalError:
        return False
    pixels = base64.b64decode(embedded)
    if file.stat().st_size == len(pixels) and file.read_bytes() == pixels:
        return True
    try:
        return bool(_detail(file) @ _detail(pixels) > 0.9)
    except DentalError:
        return False


def _embedded_header(embedded: str) -> Header | None:
    """From the start of the pixels alone. None if that is not enough, or they are damaged."""
    try:
        return read_header(base64.b64decode(embedded[:65_536], validate=True))
    except (ValueError, DentalError):
        return None


def _drawn(record: Record, shape: Any) -> shapes.Drawn:
    kind = text(shape.get("shape_type") or "polygon").strip().lower()
    flat = shapes.from_pairs(listed(shape, "points"))
    part: shapes.Part = flat
    if kind == "mask":
        pixels = shapes.png_mask(base64.b64decode(shape["mask"]))
        part = shapes.placed(record, pixels, min(flat[0::2]), min(flat[1::2]))
    elif kind == "rectangle" and len(flat) == 4:
        part = shapes.rectangle(*flat)
    elif kind == "circle" and len(flat) == 4:
        radius = math.dist(flat[:2], flat[2:])
        part = shapes.ellipse(flat[0], flat[1], radius, radius)
    group = None if shape.get("group_id") in (None, "") else text(shape["group_id"])
    pairs = [
        *(shape.get("flags") or {}).items(),
        *(shape.get("attributes") or {}).items(),
        ("group_id", group),
    ]
    if len(description := str(shape.get("description"))) <= 12:
        pairs.append(("description", description))
    return shapes.Drawn(text(shape["label"]).strip(), kind, part, attributes.gather(pairs), group)


def read_labelme(path: Path, content: Any, folder: Path, _: Images) -> Record:
    with reading(path):
        (file, other), embedded = _image_files(path, content), content.get("imageData")
        if content.get("imageWidth") and content.get("imageHeight"):
            size = image_size(content["imageWidth"], content["imageHeight"])
        else:
            size = size_from_image(base64.b64decode(embedded) if embedded else file)
        name = path.relative_to(folder).with_suffix(file.suffix).as_posix()
        record = Record(0, name, file, *size, [], exif_applied=True)
        if not embedded:
            if file.is_file():
                check_not_stale(path, file, other)
        elif same := next((f for f in (other, file) if f and _shows_the_same(f, embedded, size)), None):
            record.image = same
        else:
            record.image, record.embedded, record.header = path, True, _embedded_header(embedded)
        drawn = []
        for position, shape in enumerate(listed(content, "shapes"), 1):
            with reading(f"{path}, shape {position}"):
                drawn.append(_drawn(record, shape))
        shapes.add_drawn(record, drawn)
        if provenance.is_uncorrected(content):
            declined = bool((content.get("flags") or {}).get("out_of_scope"))
            provenance.mark_model_labelled(record, declined, _REMEDY)
    return record
