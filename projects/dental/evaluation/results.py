"""An evaluation's files, and its lines in the log."""

import logging
import math
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from tabulate import tabulate

from dental.files import write_json
from dental.locations import shown
from dental.reporting.confusion import plot_confusion
from dental.reporting.overlays import MOST, write_overlays
from dental.scoring.charts import compare, pooled_pairs
from dental.scoring.truth import Result, Truth

FORMAT_VERSION = 2
HEADLINE = {
    "box AP": ("bbox", "AP"),
    "mask AP": ("segm", "AP"),
    "raw box AP": ("raw_bbox", "AP"),
    "raw mask AP": ("raw_segm", "AP"),
    "tooth F1": ("teeth", "tooth_f1"),
    "exact charts": ("teeth", "exact_charts"),
}
ROWS = {"box": "bbox", "mask": "segm", "raw box": "raw_bbox", "raw mask": "raw_segm"}
COLUMNS = ["AP", "AP50", "AP75", "AR", "AR50", "AR75"]
PlainFigures = dict[str, dict[str, float]]
logger = logging.getLogger(__name__)


def set_names(sources: Sequence[str]) -> list[str]:
    """A distinct folder name for each source."""
    names: list[str] = []
    for source in sources:
        name = (
            re.sub(r"[^\w-]+", "-", re.sub(r"\.(json|ya?ml)$", "", shown(source))).strip("-")[-60:] or "set"
        )
        names.append(f"{name}-{len(names) + 1}" if name.casefold() in map(str.casefold, names) else name)
    return names


def _finding_names(figures: PlainFigures) -> list[str]:
    return [key.removeprefix("F1-") for key in figures.get("findings", ()) if key.startswith("F1-")]


def summary(figures: PlainFigures) -> str:
    parts = [
        f"{name} {figures[group][key]:.1f}" for name, (group, key) in HEADLINE.items() if group in figures
    ]
    parts += [f"{name} F1 {figures['findings'][f'F1-{name}']:.0f}" for name in _finding_names(figures)]
    return "  ".join(parts) or "nothing could be scored"


def _stored(figures: PlainFigures) -> dict[str, Any]:
    return {g: {k: None if math.isnan(v) else v for k, v in part.items()} for g, part in figures.items()}


def _tables(figures: PlainFigures) -> list[str]:
    ranked = [
        [name, *(figures[group][c] for c in COLUMNS)] for name, group in ROWS.items() if group in figures
    ]
    header = ["on the chart", "precision", "recall", "F1", "labelled"]
    charted = [[n, *(figures["findings"][f"{c}-{n}"] for c in header[1:])] for n in _finding_names(figures)]
    tables = ((ranked, ["", *COLUMNS], ".1f"), (charted, header, ("", ".1f", ".1f", ".1f", ".0f")))
    return [tabulate(rows, names, floatfmt=form) for rows, names, form in tables if rows]


def write_results(
    truth: Truth,
    results: Sequence[Result],
    raw: Sequence[Result],
    figures: PlainFigures,
    classes: Sequence[str],
    folder: Path,
) -> None:
    """results.json comes last, so that it vouches for the rest."""
    charts = truth.charts(results)
    comparisons = list(map(compare, truth.records, charts))
    listed = {category["id"] for category in truth.coco["categories"]}
    for name, found in (("coco_instances_results.json", results), ("coco_raw_results.json", raw)):
        write_json(folder / name, [r for r in found if r["category_id"] in listed or r["charted"]])
    if truth.has_teeth:
        plot_confusion(pooled_pairs(truth.records, comparisons), folder / "confusion.png")
    # An even spread, from the radiograph with most errors to the one with fewest.
    order = np.argsort([2 * len(c.hits) - c.labelled - c.charted for c in comparisons], kind="stable")
    spread = order[np.linspace(0, len(order) - 1, min(MOST, len(order))).astype(int)]
    write_overlays([(truth.records[n], charts[n], comparisons[n]) for n in spread], folder / "overlays")
    not_scored = truth.left_out(classes)
    about = {
        "format_version": FORMAT_VERSION,
        "labels": shown(truth.labels.source),
        "classes": list(classes),
        "not_scored": not_scored,
    }
    write_json(folder / "results.json", about | _stored(figures), 1)
    lines = [f"On {about['labels']}:", *_tables(figures)]
    lines += [f"Not scored: {reason}." for reason in not_scored]
    lines += [f"Figures by class are in {folder / 'results.json'}, with plots and overlays/ beside it."]
    logger.info("\n".join(lines))


def write_summary(means: PlainFigures, each: dict[str, PlainFigures], folder: Path) -> None:
    sets = {name: _stored(figures) for name, figures in each.items()}
    write_json(folder / "results.json", {"format_version": FORMAT_VERSION, **_stored(means), "sets": sets}, 1)
