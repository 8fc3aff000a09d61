"""An audit as a short summary, and as one offline page with a picture of each finding."""

import base64
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import cv2
import jinja2
import numpy as np

from dental.anatomy.classes import COMMON_NAMES, class_order, is_tooth
from dental.anatomy.notation import NUMBERS
from dental.errors import DentalError
from dental.files import write_text
from dental.imaging.masks import Patch
from dental.imaging.view import to_view
from dental.labels.audit.classes import asked_for, class_counts
from dental.labels.audit.findings import Finding, by_kind, remedies
from dental.labels.audit.parallel import in_parallel
from dental.labels.audit.privacy import without_folders
from dental.labels.dataset import Annotation, Dataset, Record
from dental.labels.notations import NOTATIONS
from dental.labels.parsing import some
from dental.labels.problems import Box

WIDTH = 720
LETTER = 9, 15  # The room that one takes in a picture.
MAX_NAMED = 200  # Names in one picture that are kept apart.
MAX_PICTURED = 500  # Files for each kind of finding. The rest are listed.


@dataclass
class Card:
    """The findings of one kind in one file."""

    place: str
    records: Sequence[Record]
    messages: dict[str, None] = field(default_factory=dict)  # In order, each once.
    boxes: set[Box] = field(default_factory=set)
    pictures: list[dict[str, Any]] = field(default_factory=list)


def _cards(findings: list[Finding]) -> list[Card]:
    cards: dict[object, Card] = {}
    for finding in findings:
        card = cards.setdefault(finding.place or id(finding), Card(finding.place, finding.records))
        card.messages[finding.problem.message] = None
        card.boxes.update(finding.problem.boxes)
    return list(cards.values())


def described(dataset: Dataset) -> str:
    """Its size and notation, and what training makes of it."""
    words = [f"{len(dataset.records)} radiographs"]
    if dataset.notation and NUMBERS.intersection(dataset.classes):
        words.append(
            f"{NOTATIONS[dataset.notation]} numbers" + ", shown as FDI" * (dataset.notation != "fdi")
        )
    else:
        words.append("FDI numbers" if NUMBERS.intersection(dataset.classes) else "no tooth numbers")
    if empty := sum(record.complete and not record.annotations for record in dataset.records):
        words.append(f"{empty} without a label, taken to show nothing")
    return "; ".join(words)


def _common_names(datasets: Sequence[Dataset]) -> list[str]:
    names = {name for d in datasets for name in {*d.classes, *d.by_tooth} - asked_for(d)}
    return [f"{name} as {COMMON_NAMES[name]}" for name in sorted(names & COMMON_NAMES.keys())]


def summary(datasets: Sequence[Dataset], findings: Sequence[Finding], limit: int) -> str:
    """`limit` is the most files to name for each kind of finding."""
    lines = []
    for dataset in datasets:
        counts = class_counts(dataset)
        teeth = sum(count for name, count in counts.items() if is_tooth(name))
        others = [f"{name} {counts[name]}" for name in dataset.classes if not is_tooth(name)]
        lines.append(f"{dataset.source}: {described(dataset)}; {some([f'teeth {teeth}', *others], 12)}")
    if common := _common_names(datasets):
        lines.append(f"Training reads {', '.join(common)}.")
    for kind, found in by_kind(findings).items():
        cards = _cards(found)
        gravity = " (stops training)" if kind.stops_training else " (mend before training)" * kind.misleads
        lines.append(f"\n{kind.value}: {len(cards)}{gravity}")
        told = [": ".join(filter(None, [card.place, some([*card.messages], 3, "; ")])) for card in cards]
        lines.append("  " + some(told, limit, "\n  "))
        lines += [f"  To mend: {remedy}." for remedy in remedies(found)]
    if not findings:
        labelled = any(dataset.classes for dataset in datasets)
        lines.append("Nothing doubtful was found." if labelled else "There are no labels to check.")
    return "\n".join(lines)


def _outlines(annotation: Annotation, marked: bool) -> list[np.ndarray]:
    if not isinstance(annotation.segmentation, dict):
        return [np.reshape(part, (-1, 2)) for part in annotation.segmentation]
    return Patch.from_rle(annotation.segmentation).outlines() if marked else []  # Decoding a mask is slow.


def _place_names(shapes: list[dict[str, Any]], size: tuple[int, int]) -> None:
    """Give each shape the `centre` of its name: at its own, or the nearest free place above or below."""
    taken: list[tuple[float, float, float]] = []
    for shape in shapes:
        (x0, y0, x1, y1), half = shape["box"], LETTER[0] * len(shape["name"]) / 2
        x, y = min(max((x0 + x1) / 2, half), size[0] - half), (y0 + y1) / 2
        if shape["name"] and len(taken) < MAX_NAMED:
            near = [there for at, there, other in taken if abs(at - x) < half + other]
            rows = (y + LETTER[1] * step * side for step in range(12) for side in (1, -1))
            inside = (row for row in rows if LETTER[1] / 2 <= row <= size[1] - LETTER[1] / 2)
            y = next(
                (row for row in inside if all(abs(row - there) >= LETTER[1] - 0.01 for there in near)), y
            )
            taken.append((x, y, half))
        shape["centre"] = round(x, 1), round(y, 1)


def _picture(record: Record, boxes: set[Box]) -> dict[str, Any]:
    """What the template draws, in its own pixels: the image if there is one, with the labels on it."""
    scale = WIDTH / max(record.width, record.height)
    size = max(1, round(record.width * scale)), max(1, round(record.height * scale))
    try:
        grey = (to_view(record.read(size).pixels, size) * 255).astype(np.uint8)
        jpeg = base64.b64encode(
            cv2.imencode(".jpg", grey, (cv2.IMWRITE_JPEG_QUALITY, 60))[1].tobytes()
        ).decode()
    except DentalError:
        jpeg = None
    shapes = []
    for annotation in record.annotations:
        box = annotation.box
        outlines = [(o * scale).round().astype(int).ravel() for o in _outlines(annotation, box in boxes)]
        shapes.append(
            {
                "name": annotation.name if is_tooth(annotation.name) or box in boxes else "",
                "marked": box in boxes,
                "box": np.multiply(box, scale),
                "path": "".join(f"M{' '.join(map(str, outline.tolist()))}Z" for outline in outlines),
            }
        )
    frames = []
    for box in boxes - {annotation.box for annotation in record.annotations}:  # Shapes that were left out.
        x0, y0, x1, y1 = np.clip(np.multiply(box, scale), 0, size * 2).round().tolist()
        frames.append((x0 - 6, y0 - 6, x1 - x0 + 12, y1 - y0 + 12))
    shapes.sort(key=lambda shape: bool(shape["marked"]))
    _place_names(shapes[::-1], size)
    return {"title": record.title, "size": size, "jpeg": jpeg, "shapes": shapes, "frames": frames}


def write_page(datasets: Sequence[Dataset], findings: Sequence[Finding], path: Path) -> None:
    sections = {kind: _cards(found) for kind, found in by_kind(findings).items()}
    pictured = [card for cards in sections.values() for card in cards[:MAX_PICTURED]]

    def draw(card: Card) -> None:
        card.pictures = [_picture(record, card.boxes) for record in card.records]

    in_parallel(draw, pictured, "Drawing")
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("dental.labels.audit"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters["public"] = without_folders(datasets)
    page = templates.get_template("check.html").render(
        datasets=datasets,
        described=described,
        sections=sections,
        remedies={kind: remedies(found) for kind, found in by_kind(findings).items()},
        classes=class_order(name for dataset in datasets for name in dataset.classes),
        counts=[class_counts(dataset) for dataset in datasets],
        max_pictured=MAX_PICTURED,
    )
    write_text(path, page)
