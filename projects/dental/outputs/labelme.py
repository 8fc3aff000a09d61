"""A chart as a LabelMe file, to correct and then train on."""

from typing import Any

import cv2
import numpy as np

from dental.anatomy.chart import Chart
from dental.imaging.masks import Patch
from dental.labels.provenance import DIGEST, MARK, REVIEWED, digest
from dental.outputs.doubts import numbers_of


def chart_to_labelme(chart: Chart, image_path: str) -> dict[str, Any]:
    """Labels are FDI numbers, whatever the notation elsewhere. The parts of one mask share a `group_id`."""
    shapes: list[dict[str, Any]] = []
    for group, found in enumerate(chart.findings, 1):
        polygons = _polygons(found.mask)
        if polygons and not found.outlined:
            polygons = [np.reshape(found.mask.box, (2, 2)).astype(float).tolist()]
        notes = [f"{MARK}, score {found.score:.2f}.", *found.review]
        notes += [f"Or {found.alternative}."] if found.alternative else []
        notes += [doubt.text for doubt in chart.doubts if found.name in numbers_of(doubt)]
        shapes += [
            {
                "label": found.name,
                "points": points,
                "group_id": group if len(polygons) > 1 else None,
                "description": " ".join(notes),
                "shape_type": "polygon" if found.outlined else "rectangle",
                "flags": {},
            }
            for points in polygons
        ]
    return {
        "version": "5.5.0",
        "flags": {
            "needs_review": chart.needs_review,
            "out_of_scope": bool(chart.out_of_scope),
            REVIEWED: False,
        },
        "shapes": shapes,
        "imagePath": image_path,
        "imageData": None,
        "imageHeight": chart.height,
        "imageWidth": chart.width,
        DIGEST: digest(shapes),
    }


def _polygons(mask: Patch) -> list[list[list[float]]]:
    """Each part's outline along the pixels' edges, with few enough points to drag by hand."""
    if not mask.area:
        return []
    # A contour runs through pixel centres. At twice the size that is a quarter pixel inside the edge.
    doubled = Patch(0, 0, mask.pixels.repeat(2, axis=0).repeat(2, axis=1))
    polygons = []
    for outline in doubled.outlines():
        simple = cv2.approxPolyDP(outline, max(1.5, 0.002 * cv2.arcLength(outline, True)), True)[:, 0]
        points = simple if len(simple) >= 3 else outline
        polygons.append((np.ceil(points / 2) + np.array([mask.x, mask.y])).tolist())
    return polygons
