"""How right a chart's teeth are."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from pycocotools import mask as coco_mask

from dental.anatomy.classes import fits, is_tooth
from dental.imaging.boxes import box_iou
from dental.labels.dataset import Annotation, Record
from dental.scoring.bootstrap import percentage
from dental.scoring.truth import Result


@dataclass
class Comparison:
    """One radiograph's charted teeth against its labelled ones."""

    hits: list[float]  # The IoU of each tooth found with the right number, at 0.5 or more.
    labelled: int
    charted: int
    pairs: Counter[tuple[str | None, str | None]]  # (labelled, charted) names; None is missed or extra.

    @property
    def exact(self) -> bool:
        return len(self.hits) == self.labelled == self.charted

    @property
    def errors(self) -> list[str]:
        """In words. A tooth whose outline is too far off is both missed and extra."""
        return [
            f"{labelled} as {charted}"
            if labelled and charted
            else f"{labelled} missed"
            if labelled
            else f"{charted} extra"
            for labelled, charted in sorted(self.pairs.elements(), key=lambda pair: pair[0] or pair[1] or "")
            if not (labelled and charted and fits(charted, labelled))
        ]


def labelled_teeth(record: Record) -> list[Annotation]:
    return [a for a in record.annotations if is_tooth(a.name) and not a.ignored]


def _overlaps(record: Record, labelled: Sequence[Annotation], charted: Sequence[Result]) -> np.ndarray:
    """Of masks where both sides have outlines, and else of boxes."""
    boxes = box_iou([a.box for a in labelled], [result["box"] for result in charted])
    outlined = np.outer([a.outlined for a in labelled], [r.get("outlined", True) for r in charted])
    if not outlined.any():
        return boxes
    drawn = [record.rle(a) for a in labelled], [result["segmentation"] for result in charted]
    return np.where(outlined, coco_mask.iou(*drawn, [0] * len(charted)), boxes)


def _ignored(record: Record, result: Result) -> bool:
    """Whether a charted tooth lies mostly in a region where teeth are to be ignored."""
    regions = [record.rle(a) for a in record.annotations if a.ignored and is_tooth(a.name)]
    return bool(regions) and coco_mask.iou([result["segmentation"]], regions, [1] * len(regions)).max() >= 0.5


def compare(record: Record, chart: Sequence[Result]) -> Comparison:
    """`chart` is one of `Truth.charts`. A label that says only `tooth` is met by any number."""
    labelled, charted = labelled_teeth(record), [result for result in chart if is_tooth(result["name"])]
    overlaps = _overlaps(record, labelled, charted)
    same = np.array([[fits(r["name"], a.name) for r in charted] for a in labelled], bool).reshape(
        overlaps.shape
    )
    hits: list[float] = []
    partner: dict[int, int] = {}
    for allowed in (same, ~same):  # Right numbers first, then teeth that were found but misnumbered.
        for truth, row in enumerate(overlaps * allowed):
            row[list(partner.values())] = 0
            if truth not in partner and row.max(initial=0) >= 0.5:
                partner[truth] = int(row.argmax())
                hits += [float(row.max())] * (allowed is same)
    pairs: Counter[tuple[str | None, str | None]] = Counter(
        (a.name, charted[partner[n]]["name"] if n in partner else None) for n, a in enumerate(labelled)
    )
    extra = [r for n, r in enumerate(charted) if n not in partner.values() and not _ignored(record, r)]
    pairs.update((None, result["name"]) for result in extra)
    return Comparison(hits, len(labelled), len(partner) + len(extra), pairs)


def pooled_pairs(
    records: Sequence[Record], comparisons: Sequence[Comparison]
) -> Counter[tuple[str | None, str | None]]:
    """Over the fully labelled radiographs."""
    return sum(
        (c.pairs for record, c in zip(records, comparisons, strict=True) if record.complete), Counter()
    )


def chart_figures(comparisons: Sequence[Comparison], weights: np.ndarray) -> dict[str, np.ndarray]:
    """Tooth F1, the share of exact charts, and Dice over the hits, in per cent, for each row of weights."""
    counts = [
        (len(c.hits), c.labelled + c.charted, c.exact, sum(2 * iou / (1 + iou) for iou in c.hits))
        for c in comparisons
    ]
    hits, teeth, exact, dice = (weights @ counts).T
    return {
        "tooth_f1": percentage(2 * hits, teeth),
        "exact_charts": percentage(exact, weights.sum(1)),
        "dice": percentage(dice, hits),
    }
