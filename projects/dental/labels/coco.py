"""COCO instance files, with the variations of Roboflow, CVAT and DENTEX."""

from collections.abc import Sequence
from pathlib import Path, PurePosixPath
from typing import Any

from dental.labels import attributes, provenance, shapes
from dental.labels.coco_writer import ROOT_KEY, to_coco, write_coco
from dental.labels.dataset import Annotation, Dataset, Record, size_from_image
from dental.labels.pairing import locate_images
from dental.labels.parsing import image_size, listed, portable, reading, text, whole
from dental.labels.problems import Kind, Problem
from dental.locations import follow, is_hidden

__all__ = ["is_coco", "read_coco", "to_coco", "write_coco"]


def is_coco(content: Any) -> bool:
    return isinstance(content, dict) and "images" in content and "annotations" in content


def _key(value: Any) -> int | str:
    """An id. Some tools use words, and some quote their numbers."""
    return value if isinstance(value, str) and not value.strip().lstrip("-").isdigit() else whole(value)


def _by_id(content: Any, section: str) -> dict[int | str, Any]:
    entries = {}
    for entry in listed(content, section):
        if _key(entry["id"]) in entries:
            raise ValueError(f"two {section} have the id {entry['id']}")
        entries[_key(entry["id"])] = entry
    return entries


def _numbers(keys: list[int | str]) -> list[int]:
    numbers = [key for key in keys if isinstance(key, int)]
    return numbers if len(numbers) == len(keys) else list(range(1, len(keys) + 1))


def _image_files(
    path: Path, names: list[PurePosixPath], roots: list[Any], problems: list[Problem]
) -> list[Path]:
    """`roots` holds, for each name, the folder that the file states for it, or None."""
    files: dict[int, Path] = {}
    groups: dict[Any, list[int]] = {}
    for position, root in enumerate(roots):
        groups.setdefault(root, []).append(position)
    for root, own in groups.items():
        stated = follow(text(root), path.parent) if root else None
        name = root.rpartition("@")[0] if root and is_hidden(root) else PurePosixPath(root or "").name
        lost = root and not (stated and stated.is_dir())
        found = locate_images(path, [names[n] for n in own], path.parent / name if lost else stated)
        if lost and not any(file.is_file() for file in found):
            message = (
                f"its images are in a folder `{name}`, which has moved or is on another machine. "
                f'Put that folder beside the file, or write its path after "{ROOT_KEY}" in the file'
            )
            problems.append(Problem(Kind.MISSING_IMAGE, message))
        files.update(zip(own, found, strict=True))
    return [files[position] for position in range(len(names))]


def _records(path: Path, content: Any, problems: list[Problem]) -> dict[int | str, Record]:
    with reading(f"{path}, images"):
        images = _by_id(content, "images")
        names = [portable(image["file_name"]) for image in images.values()]
        roots = [image.get(ROOT_KEY, content.get(ROOT_KEY)) for image in images.values()]
        places = [portable(image.get("dental_file", image["file_name"])) for image in images.values()]
        files = _image_files(path, places, roots, problems)
    records, taken = {}, set()
    for key, number, written, file in zip(images, _numbers(list(images)), names, files, strict=True):
        image = images[key]
        with reading(f"{path}, image {written}"):
            if image.get("width") and image.get("height"):
                size = image_size(image["width"], image["height"])
            else:
                size = size_from_image(file)
            name = text(image.get("dental_name", str(written)))
            unassessed = frozenset(map(text, image.get("unassessed", ())))
        name = f"{name} (id {number})" if name in taken else name
        taken.add(name)
        records[key] = Record(number, name, file, *size, [], exif_applied=image.get("exif_applied") is True)
        records[key].unassessed = unassessed
        if isinstance(image.get("complete"), bool):
            records[key].complete, records[key].complete_stated = image["complete"], True
    return records


def _look_up(table: dict[int | str, Any], annotation: Any, field: str) -> Any:
    if _key(annotation[field]) not in table:
        raise ValueError(f"its {field} {annotation[field]!r} is not listed in the file")
    return table[_key(annotation[field])]


def _polygons(annotation: Any) -> list[Sequence[float]]:
    if isinstance(annotation.get("segmentation"), dict) or annotation.get("segmentation") in (
        None,
        "",
        [],
        [[]],
    ):
        return []
    drawn = listed(annotation, "segmentation")
    if not all(isinstance(part, list) for part in drawn):  # One polygon, without the outer list.
        drawn = [drawn]
    return [shapes.polygon(part) for part in drawn]


def _is_its_box(polygons: list[Sequence[float]], annotation: Any) -> bool:
    if len(polygons) != 1 or not annotation.get("bbox") or annotation.get("outlined") is True:
        return False
    return (
        shapes.is_rectangle(polygons[0]) and len(set(polygons[0][0::2])) == len(set(polygons[0][1::2])) == 2
    )


def _add(record: Record, name: str, annotation: Any, scaled: set[str]) -> Annotation | None:
    """A record whose coordinates ran from 0 to 1 joins `scaled`."""
    if (rle := annotation.get("segmentation")) and isinstance(rle, dict):
        outlined = annotation.get("outlined") is not False  # A prediction's mask may only mark its place.
        return shapes.add_instance(record, name, [shapes.run_lengths(rle, record)], outlined=outlined)
    polygons = _polygons(annotation)
    outlined = bool(polygons) and not _is_its_box(polygons, annotation)
    if not polygons and (annotation.get("bbox") or "segmentation" not in annotation):
        x, y, width, height = box = shapes.polygon(listed(annotation, "bbox"))
        if shapes.are_shares(box) and max(x + width, y + height) > 1.05:
            raise ValueError("its bbox runs from 0 to 1, but is not x, y, width, height. Export it in pixels")
        degrees = float(_attributes(annotation).get("rotation") or 0)
        polygons = [shapes.turned(shapes.rectangle(x, y, x + width, y + height), degrees)]
    if all(map(shapes.are_shares, polygons)) and polygons:
        polygons = [shapes.from_shares(polygon, record) for polygon in polygons]
        scaled.add(record.name)
    return shapes.add_instance(record, name, [*polygons], outlined=outlined)


def _add_prediction(added: Annotation, annotation: Any) -> None:
    added.score = float(annotation["score"])
    if "dental_teeth" in annotation:
        added.predicted_on = list(map(text, listed(annotation, "dental_teeth")))
    if added.outlined and annotation.get("bbox") and not shapes.are_shares(annotation["bbox"]):
        x, y, width, height = shapes.polygon(listed(annotation, "bbox"))
        added.predicted_box = x, y, x + width, y + height


def _attributes(annotation: Any) -> dict[str, Any]:
    """CVAT's `attributes`, COCO Annotator's `metadata`, or a field of its own such as `tooth_number`."""
    found = {key: value for key, value in annotation.items() if attributes.is_number_key(key)}
    for key in ("metadata", "attributes"):
        given = annotation.get(key)
        if isinstance(given, list):
            given = {a.get("name"): a.get("value") for a in given if isinstance(a, dict)}
        found |= given if isinstance(given, dict) else {}
    return found


def _crowds_are_ignored(content: Any) -> bool:
    """Whether `iscrowd` is the project's own mark, as in 0.1.0's files. To CVAT it only means a mask."""
    annotations = content["annotations"]
    if "tooth_notation" not in content or ROOT_KEY in content or any("attributes" in a for a in annotations):
        return False
    return len(annotations) == 1 or not all(annotation.get("iscrowd") for annotation in annotations)


def _mark_predictions(content: Any, records: dict[int | str, Record]) -> None:
    info = content.get("info")
    whole_file = isinstance(info, dict) and str(info.get("description")).startswith(f"{provenance.MARK} by")
    scored = {_key(a["image_id"]) for a in content["annotations"] if 0 < float(a.get("score") or 0) < 1}
    for key, image in _by_id(content, "images").items():
        if image.get("model_labelled", whole_file or key in scored):
            remedy = "Go over it with `dental review`, and use that folder"
            provenance.mark_model_labelled(records[key], bool(image.get("out_of_scope")), remedy)


def read_coco(path: Path, content: Any) -> Dataset:
    """The file's records, with class names as it writes them."""
    dataset = Dataset(str(path), [], [], files=[path])
    records = _records(path, content, dataset.problems)
    dentex = "categories_1" in content and "categories_2" in content  # A quadrant, then a tooth in it.
    suffixes = ("_1", "_2") if dentex else ("",)
    with reading(f"{path}, categories"):
        tables = [
            {k: text(c["name"]) for k, c in _by_id(content, f"categories{s}").items()} for s in suffixes
        ]
    with reading(path):
        annotations = listed(content, "annotations")
        by_tooth, crowds_ignored = set(map(text, content.get("by_tooth", []))), _crowds_are_ignored(content)
    scaled: set[str] = set()
    for position, annotation in enumerate(annotations, 1):
        with reading(f"{path}, annotation {position}"):
            record = _look_up(records, annotation, "image_id")
            parts = [
                _look_up(t, annotation, f"category_id{s}") for t, s in zip(tables, suffixes, strict=True)
            ]
        with reading(f"{path}, annotation {position} (on {record.name})"):
            if added := _add(record, "".join(parts), annotation, scaled):
                added.attributes = attributes.gather(_attributes(annotation).items())
                added.ignored = bool(
                    whole(annotation.get("iscrowd" if crowds_ignored else "dental_ignored") or 0)
                )
                if annotation.get("score") is not None:
                    _add_prediction(added, annotation)
                if by_tooth:
                    added.has = frozenset(by_tooth.intersection(annotation.get("has", [])))
                    added.unsure = frozenset(by_tooth.intersection(annotation.get("unsure", [])))
    with reading(path):
        _mark_predictions(content, records)
    if scaled:
        message = (
            f"the coordinates on {len(scaled)} images run from 0 to 1, and were read as shares of "
            "the width and height, each bbox from its top left corner. Look at a few"
        )
        dataset.problems.append(Problem(Kind.SHARES, message))
    dataset.records, dataset.by_tooth = list(records.values()), sorted(by_tooth)
    dataset.notation = "fdi" if dentex or content.get("tooth_notation") == "fdi" else None
    if not dentex:
        dataset.category_ids = dict(zip(tables[0].values(), _numbers(list(tables[0])), strict=True))
    return dataset
