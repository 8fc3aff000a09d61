"""What the page is sent of one case. The picture and all positions are upright."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from dental.anatomy.chart import Chart, Doubt
from dental.anatomy.classes import COMMON_NAMES, fills_a_gap, is_tooth
from dental.anatomy.draw import apex, to_bytes
from dental.anatomy.notation import LOWER, LOWER_PRIMARY, NUMBERS, Notation, written
from dental.anatomy.symbols import symbol
from dental.charting.layout import pose_of
from dental.errors import DentalError
from dental.imaging.polygons import polygons_of
from dental.imaging.read import read_radiograph
from dental.labels.chart_folder import radiograph_of
from dental.outputs.case import BADGES, case_context, checks_of, colour_of, key_of, svg_path, templates, title
from dental.outputs.listing import group_of
from dental.outputs.overlay import window_of
from dental.review.cases import Case
from dental.review.edits import gap_boxes, kinds_of, upper_teeth
from dental.review.numbering import findings_on, number_of


def _box(sides: Sequence[float] | np.ndarray) -> list[float]:
    return [round(float(side), 1) for side in sides]


def pose_name(chart: Chart) -> str:
    """It changes when the picture must be loaded again."""
    return f"{chart.turned}{'m' * chart.mirrored}"


def _objects(chart: Chart, notation: Notation) -> list[dict[str, Any]]:
    keys = {id(found): key_of(index, found) for index, found in enumerate(chart.findings)}
    upper = dict(zip(map(id, chart.teeth), upper_teeth(chart), strict=True))
    carrier = {id(found): tooth for tooth in chart.teeth for found in findings_on(chart, tooth)}
    objects = []
    for found in chart.findings:
        number, tooth = number_of(found), carrier.get(id(found), found)
        high = upper.get(id(tooth), found.box[1] + found.box[3] < chart.height)
        high = number not in LOWER + LOWER_PRIMARY if number else high
        points = np.concatenate(found.mask.outlines() or [np.reshape(found.box, (2, 2))])
        objects.append(
            {
                "key": keys[id(found)],
                "name": found.name,
                "title": title(found, notation),
                "number": number,
                "label": written(number, notation) if number else "",
                "role": "tooth"
                if is_tooth(found.name)
                else "replacement"
                if fills_a_gap(found.name)
                else "finding",
                "on": keys[id(tooth)] if tooth is not found else None,
                "teeth": found.teeth,
                "upper": high,
                "apex": apex(points, (0, -1 if high else 1))[0],
                "flagged": bool(found.review),
                "outlined": found.outlined,
                "colour": colour_of(found.name),
                "symbol": symbol(found.name),
                "box": _box(found.box),
                "path": svg_path(found),
            }
        )
    return objects


def _checks(chart: Chart, notation: Notation) -> list[dict[str, Any]]:
    checks = []
    for check in checks_of(chart, notation):
        subject, left_out = check.subject, None
        if isinstance(subject, Doubt):
            left_out = subject.left_out
            offer = (
                f"Add {'tooth ' * (left_out.name in NUMBERS)}{title(left_out, notation)}" if left_out else ""
            )
        else:
            offer = f"Make it {written(subject.alternative, notation)}" if subject.alternative else ""
        checks.append(
            {
                "key": check.key,
                "keys": check.keys.split(),
                "tag": check.tag,
                "title": " ".join(filter(None, [check.tag, check.heading])),
                "text": check.text,
                "offer": offer,
                "general": isinstance(subject, Doubt) and subject.general,
                "box": _box(subject.box),
                "path": svg_path(left_out) if left_out else "",
            }
        )
    return checks


def _around_jaws(chart: Chart, gaps: Iterable[np.ndarray], window: Sequence[float]) -> np.ndarray:
    """What a panoramic opens on: every tooth, gap and doubt, with room for a tooth that was missed."""
    if chart.modality != "panoramic":
        return np.array(window)
    local = (doubt.box for doubt in chart.doubts if not doubt.general)
    boxes = np.array([*(found.box for found in chart.findings), *gaps, *local] or [window])
    low, high = boxes[:, :2].min(0), boxes[:, 2:].max(0)
    margin = (high - low) * (0.1, 0.2)
    return np.concatenate([np.maximum(low - margin, window[:2]), np.minimum(high + margin, window[2:])])


def describe_case(case: Case) -> dict[str, Any]:
    stored, notation = case.chart, case.listing.notation
    pose = pose_of(stored)
    chart = pose.upright_chart(stored)
    context = case_context(stored, notation, True) | {"enlarged": False}
    parts = () if chart.out_of_scope else ("odontogram", "checks", "summary")
    gaps = {} if chart.out_of_scope else gap_boxes(chart)
    window = pose.upright_box(window_of(case.model))
    return {
        "name": case.entry.name,
        "revision": case.revision,
        "group": group_of(chart),
        "badge": "Corrected, not yet reviewed"
        if chart.corrected and not chart.reviewed
        else BADGES[group_of(chart)],
        "hasCorrection": bool(case.correction),
        "outOfScope": chart.out_of_scope,
        "pose": pose_name(stored),
        "negative": stored.negative,
        "size": [chart.width, chart.height],
        "window": _box(window),
        "jaws": _box(_around_jaws(chart, gaps.values(), window)),
        "objects": [] if chart.out_of_scope else _objects(chart, notation),
        "checks": _checks(chart, notation),
        "gaps": {
            n: {"box": _box(box), "upper": n not in LOWER}
            for n, box in gaps.items()
            if chart.modality != "bitewing" or n in chart.not_found
        },
        "labels": {number: written(number, notation) for number in NUMBERS},
        "notFound": chart.not_found,
        "kinds": [
            {
                "name": kind,
                "usual": COMMON_NAMES.get(kind, kind),
                "assessed": kind in chart.restorations_assessed,
            }
            for kind in kinds_of(chart, case.listing.classes)
        ],
        "html": {part: templates(notation).get_template(f"{part}.html").render(context) for part in parts},
        "notation": templates(notation).globals["notation"],
    }


def outline_points(case: Case, key: str) -> list[Any]:
    chart = pose_of(case.chart).upright_chart(case.chart)
    found = next((f for index, f in enumerate(chart.findings) if key_of(index, f) == key), None)
    if not found:
        raise DentalError("Select a tooth or a finding first.")
    return polygons_of(found.mask)


def picture_of(case: Case, out: Path, images: Path | None) -> tuple[bytes, bool]:
    """A BMP, which is lossless and quick, and whether it is the original. Else it shows only the window."""
    source = radiograph_of(case.content, out, images)
    preview = out / case.entry.file("preview")
    if not (source or (preview.is_file() and preview.resolve().is_relative_to(out.resolve()))):
        raise DentalError("Its radiograph was not found. Name their folder with `dental review --images`.")
    pixels = pose_of(case.chart).upright_pixels(to_bytes(read_radiograph(source or preview).pixels))
    return cv2.imencode(".bmp", np.ascontiguousarray(pixels))[1].tobytes(), bool(source)
