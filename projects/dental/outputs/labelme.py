"""A chart as a LabelMe file, to correct and then train on."""

from typing import Any

from dental.anatomy.chart import Chart
from dental.charting.layout import pose_of
from dental.imaging.polygons import polygons_of
from dental.labels.provenance import DIGEST, MARK, REVIEWED, digest
from dental.outputs.doubts import numbers_of

ORIGIN = "dental_chart"  # A key that LabelMe keeps: what `dental review --from-labelme` must know.


def chart_to_labelme(stored: Chart, image_path: str, revision: str = "") -> dict[str, Any]:
    """The shapes are for the upright picture. `revision` is the chart's, if it is a correction.

    Labels are FDI numbers, whatever the notation elsewhere. The parts of one mask share a `group_id`.
    """
    chart, shapes = pose_of(stored).upright_chart(stored), list[dict[str, Any]]()
    for group, found in enumerate(chart.findings, 1):
        polygons = polygons_of(found.mask)
        if polygons and not found.outlined:
            x0, y0, x1, y1 = map(float, found.mask.box)
            polygons = [[[x0, y0], [x1, y1]]]
        notes = [] if chart.reviewed else [f"{MARK}, score {found.score:.2f}.", *found.review]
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
            REVIEWED: chart.reviewed and not chart.out_of_scope,
        },
        "shapes": shapes,
        "imagePath": image_path,
        "imageData": None,
        "imageHeight": chart.height,
        "imageWidth": chart.width,
        DIGEST: digest(shapes),
        ORIGIN: {"turned": stored.turned, "mirrored": stored.mirrored, "revision": revision},
    }
