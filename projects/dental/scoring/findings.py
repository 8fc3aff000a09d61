"""How right a chart's other findings are: precision and recall at the chart's own threshold."""

from collections.abc import Sequence

import numpy as np

from dental.anatomy.classes import fits, is_tooth
from dental.imaging.boxes import best_pairs, box_iou
from dental.labels.dataset import Record
from dental.scoring.bootstrap import percentage
from dental.scoring.charts import labelled_teeth
from dental.scoring.truth import Result, Truth

# Box overlaps that make a match. A chart says where a finding is, and AP judges how well it is drawn.
SAME_FINDING, SAME_TOOTH = 0.25, 0.4
Counts = tuple[int, int, int]  # Hits, charted, labelled.


def _by_object(record: Record, chart: Sequence[Result], name: str) -> Counts:
    if not record.labels_every(name):
        return 0, 0, 0
    labelled = [a for a in record.annotations if fits(a.name, name)]
    charted = [result for result in chart if fits(result["name"], name)]
    overlaps = box_iou([a.box for a in labelled], [result["box"] for result in charted])
    pairs = best_pairs(overlaps * (overlaps >= SAME_FINDING))
    excused = sum(labelled[row].ignored for row, _ in pairs)
    return len(pairs) - excused, len(charted) - excused, sum(not a.ignored for a in labelled)


def _by_tooth(record: Record, chart: Sequence[Result], name: str) -> Counts:
    """Labelled teeth are matched by their boxes, so their numbers do not matter."""
    labelled, charted = labelled_teeth(record), [result for result in chart if is_tooth(result["name"])]
    overlaps = box_iou([a.box for a in labelled], [result["box"] for result in charted])
    carrying = {n for result in chart if fits(result["name"], name) for n in result.get("teeth", ())}
    verdicts = []
    for tooth, row in zip(labelled, overlaps, strict=True):
        has = any(fits(kind, name) for kind in tooth.has)
        if has or not any(fits(kind, name) for kind in tooth.unsure):
            given = row.max(initial=0) >= SAME_TOOTH and charted[row.argmax()]["name"] in carrying
            verdicts.append((has and given, given, has))
    hits, found, true = np.reshape(verdicts, (-1, 3)).sum(0).tolist()
    return hits, found, true


def finding_counts(truth: Truth, charts: Sequence[Sequence[Result]], name: str) -> np.ndarray:
    """`Counts` for each radiograph."""
    count = _by_tooth if any(fits(kind, name) for kind in truth.labels.by_tooth) else _by_object
    return np.array([count(record, chart, name) for record, chart in zip(truth.records, charts, strict=True)])


def finding_figures(
    truth: Truth, charts: Sequence[Sequence[Result]], weights: np.ndarray
) -> dict[str, np.ndarray]:
    """`precision-NAME`, `recall-NAME`, `F1-NAME` and `labelled-NAME` for each class, and row of weights."""
    figures = {}
    for name in truth.findings:
        hits, charted, labelled = (weights @ finding_counts(truth, charts, name)).T
        figures[f"precision-{name}"] = percentage(hits, charted)
        figures[f"recall-{name}"] = percentage(hits, labelled)
        figures[f"F1-{name}"] = percentage(2 * hits, charted + labelled)
        figures[f"labelled-{name}"] = labelled
    return figures
