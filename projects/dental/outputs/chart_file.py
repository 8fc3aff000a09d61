"""The JSON form of a chart."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from dental.anatomy.chart import Chart, Doubt, Finding
from dental.anatomy.classes import describe
from dental.anatomy.notation import Notation, written
from dental.imaging.masks import Patch
from dental.imaging.view import PixelSpacing
from dental.labels.chart_folder import FORMAT_VERSION, reading_chart


def chart_to_dict(chart: Chart, notation: Notation = "fdi") -> dict[str, Any]:
    """The chart as JSON values. Numbers are FDI; only the `label` fields follow `notation`."""

    def box(sides: Sequence[float]) -> list[float]:
        return [round(float(side), 2) for side in sides]

    def finding(found: Finding) -> dict[str, Any]:
        return {
            "name": found.name,
            "label": written(found.name, notation),
            "kind": describe(found.name).kind.value,
            "score": round(float(found.score), 4),
            "box": box(found.box),
            "review": list(found.review),
            "alternative": found.alternative,
            "teeth": list(found.teeth),
            "outlined": found.outlined,
            **({"ticked": True} if found.ticked else {}),
            "mask": found.mask.to_rle(chart.width, chart.height),
        }

    return {
        "format_version": FORMAT_VERSION,
        "modality": chart.modality,
        "model": chart.model,
        "needs_review": chart.needs_review,
        "reviewed": chart.reviewed,
        "corrected": chart.corrected,
        "out_of_scope": chart.out_of_scope,
        "review": list(chart.review),
        "doubts": [
            {
                "text": doubt.text,
                "box": box(doubt.box),
                "left_out": doubt.left_out and finding(doubt.left_out),
                "general": doubt.general,
            }
            for doubt in chart.doubts
        ],
        "turned": chart.turned,
        "mirrored": chart.mirrored,
        "negative": chart.negative,
        "width": chart.width,
        "height": chart.height,
        "pixel_spacing": chart.pixel_spacing and chart.pixel_spacing._asdict(),
        "notation": notation,
        "not_found": list(chart.not_found),
        "not_found_labels": [written(number, notation) for number in chart.not_found],
        "not_assessed": list(chart.not_assessed),
        "not_assessed_labels": [written(number, notation) for number in chart.not_assessed],
        "restorations_assessed": list(chart.restorations_assessed),
        "teeth": [finding(found) for found in chart.teeth],
        "restorations": [finding(found) for found in chart.restorations],
    }


def chart_from_dict(content: Mapping[str, Any], path: str | Path) -> Chart:

    def finding(stored: dict[str, Any]) -> Finding:
        if stored["mask"]["size"] != [content["height"], content["width"]]:
            raise ValueError("a mask has another size than the radiograph")
        x0, y0, x1, y1 = stored["box"]
        return Finding(
            stored["name"],
            stored["score"],
            (x0, y0, x1, y1),
            Patch.from_rle(stored["mask"]),
            review=stored["review"],
            alternative=stored["alternative"],
            teeth=stored["teeth"],
            outlined=stored.get("outlined", True),
            ticked=stored.get("ticked", False),
        )

    def doubt(stored: dict[str, Any]) -> Doubt:
        x0, y0, x1, y1 = stored["box"]
        return Doubt(
            stored["text"],
            (x0, y0, x1, y1),
            stored["left_out"] and finding(stored["left_out"]),
            stored["general"],
        )

    with reading_chart(path):
        everywhere = 0, 0, content["width"], content["height"]  # Release 0.1.0 gave a doubt no place.
        doubts = [Doubt(text, everywhere, general=True) for text in content["review"]]
        return Chart(
            content["width"],
            content["height"],
            teeth=[finding(stored) for stored in content["teeth"]],
            restorations=[finding(stored) for stored in content["restorations"]],
            not_found=content["not_found"],
            not_assessed=content["not_assessed"],
            restorations_assessed=content["restorations_assessed"],
            out_of_scope=content["out_of_scope"],
            doubts=list(map(doubt, content["doubts"])) if "doubts" in content else doubts,
            turned=content.get("turned", 0),
            mirrored=content.get("mirrored", False),
            negative=content.get("negative", False),
            modality=content.get("modality"),
            model=content.get("model"),
            corrected=content.get("corrected", False),
            reviewed=content.get("reviewed", False),
            pixel_spacing=PixelSpacing(**spacing) if (spacing := content.get("pixel_spacing")) else None,
        )
