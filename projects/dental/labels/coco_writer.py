"""A dataset as COCO, with what the format lacks under keys of the project's own."""

import os
from collections import Counter
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import Any

from pycocotools import mask as coco_mask

from dental.anatomy.classes import is_tooth
from dental.files import write_bytes, write_json
from dental.labels import shapes
from dental.labels.dataset import Annotation, Dataset, Record
from dental.locations import reference

ROOT_KEY = "dental_images"  # The folder that `file_name` is relative to.


def _annotation(record: Record, annotation: Annotation) -> dict[str, Any]:
    entry: dict[str, Any] = {"iscrowd": int(annotation.ignored)}
    if annotation.outlined:
        rle, drawn = record.rle(annotation), annotation.segmentation
        entry["segmentation"] = dict(rle) if isinstance(drawn, dict) else [list(part) for part in drawn]
        entry |= {"bbox": coco_mask.toBbox(rle).tolist(), "area": int(coco_mask.area(rle))}
        if not isinstance(drawn, dict) and shapes.is_rectangle(drawn[0]):
            entry["outlined"] = True
    else:
        x0, y0, x1, y1 = (round(edge, 3) for edge in annotation.box)
        width, height = round(x1 - x0, 3), round(y1 - y0, 3)
        entry |= {"bbox": [x0, y0, width, height], "area": round(width * height, 3)}
    marks = {
        "dental_ignored": annotation.ignored,
        "has": sorted(annotation.has),
        "unsure": sorted(annotation.unsure),
    }
    return entry | {key: value for key, value in marks.items() if value}


def _image(record: Record) -> dict[str, Any]:
    entry = {"id": record.id, "file_name": record.name, "width": record.width, "height": record.height}
    entry |= {"complete": record.complete, "model_labelled": record.model_labelled}
    entry |= {"unassessed": sorted(record.unassessed)} if record.unassessed else {}
    return entry | ({"out_of_scope": True} if record.declined else {})


def to_coco(dataset: Dataset) -> dict[str, Any]:
    """The dataset as pycocotools takes it, in its own image and category ids."""
    ids = dict(dataset.category_ids)
    for name in dataset.classes:
        ids.setdefault(name, max(ids.values(), default=0) + 1)
    annotations: list[dict[str, Any]] = []
    for record in dataset.records:
        for annotation in record.annotations:
            place = {"id": len(annotations) + 1, "image_id": record.id, "category_id": ids[annotation.name]}
            annotations.append(place | _annotation(record, annotation))
    return {
        "info": {"description": "Labelled dental radiographs"},
        "images": [_image(record) for record in dataset.records],
        **({"by_tooth": dataset.by_tooth} if dataset.by_tooth else {}),
        "annotations": annotations,
        "categories": [
            {"id": number, "name": name, "supercategory": "tooth" if is_tooth(name) else "other"}
            for name, number in sorted(ids.items(), key=lambda item: item[1])
        ],
    }


def _leaves_its_set(name: str) -> bool:
    return bool(PureWindowsPath(name).anchor) or ".." in PurePosixPath(name).parts


def _shared_folder(files: list[Path]) -> Path | None:
    """None if naming the files from there would show a user's name, or they lie on several drives."""
    if len({file.anchor for file in files}) != 1:
        return None
    shared = Path(os.path.commonpath([file.parent for file in files]))
    return None if shared == shared.parent or shared in Path.home().resolve().parents else shared


def _image_root(record: Record, file: Path, home: Path, shared: Path | None) -> Path:
    """The folder from which an image is named."""
    if file.is_relative_to(home) and home not in Path.home().resolve().parents:
        return home
    steps = PurePosixPath(record.name).parts
    if _leaves_its_set(record.name):
        return shared or file.parent
    return (
        file.parents[len(steps) - 1]
        if file.parent.parts[1:][::-1][: len(steps) - 1] == steps[-2::-1]
        else file.parent
    )


def write_coco(dataset: Dataset, path: Path, info: dict[str, str] | None = None) -> None:
    """Write a COCO file that points at the images where they are, and shows none of their parent folders.

    Pixels embedded in LabelMe files are written out, into a folder named like the file.
    """
    content, home, files = to_coco(dataset), path.parent.resolve(), []
    for record in dataset.records:
        file = record.image
        if record.embedded and isinstance(pixels := record.image_source(), bytes):
            suffix = ".png" if pixels.startswith(b"\x89PNG") else ".jpg"
            file = path.with_suffix("") / f"{record.id}{suffix}"
            write_bytes(file, pixels)
        files.append(file.parent.resolve() / file.name)
    placed = list(zip(dataset.records, files, strict=True))
    shared = _shared_folder([file for record, file in placed if _leaves_its_set(record.name)])
    roots = [_image_root(record, file, home, shared) for record, file in placed]
    references = {root: reference(root, home) for root, _ in Counter(roots).most_common()}
    main = next(iter(references), home)
    for (record, file), root, image in zip(placed, roots, content["images"], strict=True):
        name = image["file_name"] = file.relative_to(root).as_posix()
        image["dental_name"] = name if _leaves_its_set(record.name) else record.name
        image |= {ROOT_KEY: references[root]} if root != main else {}
        image |= {"exif_applied": True} if record.exif_applied else {}
    content |= {"info": info or content["info"], "tooth_notation": "fdi", ROOT_KEY: references.get(main, ".")}
    write_json(path, content)
