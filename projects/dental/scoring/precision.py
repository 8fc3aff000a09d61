"""COCO's average precision and recall, on pycocotools' matches, under any weighting of the radiographs."""

import contextlib
import io
from collections.abc import Sequence
from typing import Any

import numpy as np
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from dental.scoring.truth import Result, Truth

RECALLS = np.linspace(0, 1, 101)
MISS, HIT, IGNORED = range(3)


def _class_table(matches: list[dict[str, Any]], weights: np.ndarray) -> np.ndarray:
    """One class's (AP and AR, IoU thresholds, rows of weights), from its matches; NaN without labels."""
    labelled = weights @ [np.count_nonzero(match["gtIgnore"] == 0) for match in matches]
    order = np.argsort(-np.concatenate([match["dtScores"] for match in matches]), kind="stable")
    image = np.repeat(np.arange(len(matches)), [len(match["dtScores"]) for match in matches])[order]
    hit, ignored = (
        np.hstack([match[key] for match in matches])[:, order] > 0 for key in ("dtMatches", "dtIgnore")
    )
    table = np.zeros((2, len(hit), len(weights)))
    before = np.pad(weights.T[image], ((1, 0), (0, 0))).cumsum(0)  # The weight of all surer detections.
    for n, state in enumerate(np.where(ignored, IGNORED, hit)):
        # Precision peaks at the end of each run of hits, so runs stand in for single detections.
        edges = np.flatnonzero(np.diff(state, prepend=-1, append=-1))
        runs, kinds = np.diff(before[edges], axis=0), state[edges[:-1]]
        true = runs[kinds == HIT].cumsum(0)
        false = (runs * (kinds == MISS)[:, None]).cumsum(0)[kinds == HIT]
        envelope = np.maximum.accumulate((true / np.maximum(true + false, 1))[::-1])[::-1]
        recall = true / np.maximum(labelled, 1)
        steps = np.diff(np.searchsorted(RECALLS, recall, "right"), axis=0, prepend=0)
        table[:, n] = (steps * envelope).sum(0) / len(RECALLS), recall.max(0, initial=0)
    return np.where(labelled > 0, 100 * table, np.nan)


def _indexed(dataset: dict[str, Any], annotations: Sequence[Result]) -> COCO:
    """With copies of the annotations, as pycocotools writes into them."""
    coco = COCO()
    numbered = [{"iscrowd": 0, "area": 1} | a | {"id": n} for n, a in enumerate(annotations, 1)]
    coco.dataset = dataset | {"annotations": numbered}
    coco.createIndex()
    return coco


def _as_mask(annotation: Result) -> Result:
    """Among masks, an object that has only a box is a region to ignore."""
    if "segmentation" in annotation:
        return annotation
    x, y, width, height = annotation["bbox"]
    corners = [x, y, x + width, y, x + width, y + height, x, y + height]
    return annotation | {"segmentation": [corners], "iscrowd": 1}


def class_tables(
    truth: Truth, results: Sequence[Result], kind: str, weights: np.ndarray
) -> dict[str, np.ndarray]:
    """For each scored class, `_class_table` in per cent. `kind` is `bbox` or `segm`."""
    labels = truth.coco["annotations"]
    with contextlib.redirect_stdout(io.StringIO()):
        labelled = _indexed(truth.coco, list(map(_as_mask, labels)) if kind == "segm" else labels)
        evaluation = COCOeval(labelled, _indexed(truth.coco, results), kind)
        evaluation.params.catIds = [truth.ids[name] for name in truth.scored]
        evaluation.params.areaRng, evaluation.params.areaRngLbl = [[0, 1e10]], ["all"]
        if truth.scored:
            evaluation.evaluate()
    column = {record.id: n for n, record in enumerate(truth.records)}
    by_class: dict[str, list[dict[str, Any]]] = {name: [] for name in truth.scored}
    for match in filter(None, evaluation.evalImgs):
        by_class[truth.names[match["category_id"]]].append(match)
    return {
        name: _class_table(matches, weights[:, [column[match["image_id"]] for match in matches]])
        for name, matches in by_class.items()
    }
