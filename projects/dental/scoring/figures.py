"""All the figures of one model on one set of labels, in the groups of results.json."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from dental.anatomy.classes import is_tooth
from dental.scoring.charts import Comparison, chart_figures, compare
from dental.scoring.findings import finding_figures
from dental.scoring.precision import class_tables
from dental.scoring.truth import Result, Truth

Figures = dict[str, dict[str, np.ndarray]]  # A value for each row of weights.
THRESHOLDS = {"": slice(None), "50": slice(0, 1), "75": slice(5, 6)}  # Among COCO's ten IoU thresholds.
KINDS = {"bbox": "box_ap", "segm": "mask_ap"}


def known_mean(values: Sequence[Any]) -> np.ndarray:
    """Over the classes that have a figure under each row of weights."""
    stacked = np.array(values, float)
    counted = np.isfinite(stacked).sum(0)
    return np.nansum(stacked, 0) / np.where(counted > 0, counted, np.nan)


def _precision_figures(tables: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    groups = {"": known_mean(list(tables.values()))} | {f"-{name}": table for name, table in tables.items()}
    return {
        f"{figure}{iou}{suffix}": values[rows].mean(0)
        for suffix, table in groups.items()
        for figure, values in zip(("AP", "AR"), table, strict=True)
        for iou, rows in THRESHOLDS.items()
    }


def score(
    truth: Truth,
    results: Sequence[Result],
    weights: np.ndarray | None = None,
    comparisons: Sequence[Comparison] = (),
    raw: Sequence[Result] | None = None,
) -> Figures:
    """`results` hold the charts and their runners-up, and `raw` the network's own detections.

    A group is absent where the labels cannot judge it. Partly labelled radiographs count only for findings.
    `comparisons` spare that work if the caller has them.
    """
    weights = np.ones((1, len(truth.records))) if weights is None else weights
    complete = weights * [record.complete for record in truth.records]
    charts, figures, teeth = truth.charts(results), Figures(), {}
    drawn = truth.outlined and (not results or any(result.get("outlined", True) for result in results))
    for kind in list(KINDS)[: 1 + drawn] if truth.scored and complete.any() else ():
        tables = class_tables(truth, results, kind, complete)
        figures[kind] = _precision_figures(tables)
        if truth.has_teeth:
            teeth[KINDS[kind]] = known_mean([tables[name] for name in filter(is_tooth, tables)])[0].mean(0)
        if raw is not None:
            figures[f"raw_{kind}"] = _precision_figures(class_tables(truth, raw, kind, complete))
    if teeth:
        comparisons = comparisons or list(map(compare, truth.records, charts))
        figures["teeth"] = teeth | chart_figures(comparisons, complete)
    if findings := finding_figures(truth, charts, weights):
        figures["findings"] = findings
    return figures
