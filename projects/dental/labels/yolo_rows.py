"""The rows of a YOLO label file: boxes, turned boxes or polygons, each with or without a confidence."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

from dental.labels import provenance, shapes
from dental.labels.dataset import Record
from dental.labels.parsing import read_head, read_text, reading, whole

UNNAMED = "class "  # Then its number, where nothing lists the names.


def has_rows(path: Path) -> bool:
    return bool(re.match(r"\s*\d+(\.0*)?([ \t]+-?[\d.]+(e-?\d+)?){4,}[ \t]*(\r|\n|$)", read_head(path)))


def _is_pose(values: Sequence[float]) -> bool:
    """A box, then points. Read as a polygon, the box's size would be a corner far from all the others."""
    x, y, width, height, *rest = values
    if len(rest) % 3 == 0 and set(rest[2::3]) <= {0, 1, 2} and 2 in rest[2::3]:
        return True

    def is_near(px: float, py: float) -> bool:
        return abs(px - x) <= 0.6 * width and abs(py - y) <= 0.6 * height

    step = 3 if (len(rest) % 3 == 0 and not is_near(*rest[-2:])) or len(rest) % 2 else 2
    points = [point for point in zip(rest[0::step], rest[1::step], strict=False) if any(point)]
    return bool(points) and all(is_near(*point) for point in points) and not is_near(width, height)


def add_rows(record: Record, path: Path, names: Mapping[int, str] | None, votes: Counter[bool]) -> None:
    """`votes` counts the rows that could be polygons, by whether they look like pose labels."""
    confidences: list[float | None] = []
    for number, line in enumerate(read_text(path).splitlines(), 1):
        if not (fields := line.split()):
            continue
        with reading(f"{path}, line {number}"):
            index, values = whole(fields[0]), list(map(float, fields[1:]))
            if names is not None and not names.get(index):
                raise ValueError(f"class {fields[0]} is not among the dataset's names")
            if len(values) > 5:
                votes[_is_pose(values)] += 1
            confidence = values.pop() if len(values) % 2 else None
            confidences.append(confidence)
            if (
                len(values) < 4
                or (confidence is None) != (confidences[0] is None)
                or not 0 <= (confidence or 0) <= 1
            ):
                raise ValueError(
                    "is not a class and pairs of coordinates, with a confidence in every row or in none"
                )
            name, points = names[index] if names else f"{UNNAMED}{index}", shapes.from_shares(values, record)
            if len(points) == 4:
                x, y, width, height = points
                added = shapes.add_box(
                    record, name, x - width / 2, y - height / 2, x + width / 2, y + height / 2
                )
            else:
                added = shapes.add_instance(record, name, [points], outlined=not shapes.is_rectangle(points))
            if added and confidence is not None:
                added.score = confidence
    if any(confidence and confidence < 1 for confidence in confidences):
        provenance.mark_model_labelled(record, False, "Once it is corrected, remove the confidence column")
