"""Labels and predictions brought to the same classes, and to COCO's form."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any

from dental.anatomy.chart import Finding
from dental.anatomy.classes import class_order, describe, fits, is_tooth
from dental.anatomy.notation import NUMBERS, TOOTH
from dental.labels.coco import to_coco
from dental.labels.dataset import Dataset, Record
from dental.labels.parsing import some

# A COCO result, with `charted`; `teeth` for a finding; and `outlined` if that is false.
Result = dict[str, Any]


def _generalised(own: Collection[str], other: Collection[str]) -> dict[str, str]:
    """Where the other side knows only `tooth` or `restoration`, the more exact names that count as that."""
    general = (name for name in other if not describe(name).covers.intersection(other))
    return {exact: name for name in general for exact in describe(name).covers.intersection(own)}


class Truth:
    """A set of labels, as a model with these classes is scored on it."""

    def __init__(self, labels: Dataset, classes: Collection[str]) -> None:
        names = _generalised(labels.classes, classes)
        records = [
            replace(r, annotations=[replace(a, name=names.get(a.name, a.name)) for a in r.annotations])
            for r in (labels.records if names else ())
        ]
        used = class_order(names.get(name, name) for name in labels.classes)
        self.labels = replace(labels, records=records or labels.records, classes=used)
        self.records = self.labels.records
        self.coco = to_coco(self.labels)
        self.ids = {category["name"]: category["id"] for category in self.coco["categories"]}
        self.predicted_as = _generalised(classes, [*used, *labels.by_tooth])
        # A bitewing's chart may withhold a number.
        for name in (*class_order(self.predicted_as.get(name, name) for name in classes), TOOTH):
            self.ids.setdefault(name, max(self.ids.values(), default=0) + 1)
        self.names = {number: name for name, number in self.ids.items()}

        known = {self.predicted_as.get(name, name) for name in classes}
        numbers_teeth = bool(NUMBERS & known)  # Then a tooth that it has no number for is a miss.
        self.scored = [name for name in used if name in known or (name in NUMBERS and numbers_teeth)]
        self.has_teeth = any(map(is_tooth, self.scored))
        # A model with `restoration` is also scored on the labels of each kind taken together.
        labelled = [*used, *labels.by_tooth]
        self.findings = [
            n for n in class_order(known) if not is_tooth(n) and any(fits(x, n) for x in labelled)
        ]
        covered = {name for name in labelled if is_tooth(name) and self.has_teeth}
        covered |= {name for name in labelled if any(fits(name, general) for general in self.findings)}
        self.not_scored = [name for name in dict.fromkeys(labelled) if name not in covered]
        self.outlined = any(a.outlined for record in self.records for a in record.annotations)

    def left_out(self, classes: Collection[str]) -> list[str]:
        """What the figures leave out, and why."""
        partial = sum(not record.complete for record in self.records)
        judged = {*self.scored, *self.findings}
        unlabelled = [n for n in classes if self.predicted_as.get(n, n) not in judged and not is_tooth(n)]
        reasons = [
            (self.not_scored, f"{some(self.not_scored, 40)}: the model has no such class"),
            (unlabelled, f"{some(unlabelled, 40)}: the labels have none"),
            (not self.has_teeth, "teeth and whole charts: the labels and the model share no tooth"),
            (not self.outlined, "masks: the labels have only boxes"),
            (partial, f"what {partial} partly labelled radiographs leave open: see the setting `unlabelled`"),
        ]
        return [reason for applies, reason in reasons if applies]

    def results(self, record: Record, findings: Sequence[Finding], charted: bool | None) -> list[Result]:
        """Findings in the labels' ids. With `charted`, those on the chart rank above all runners-up."""
        results = []
        for found in findings:
            x0, y0, x1, y1 = found.box
            if charted is False and found.name in self.predicted_as:
                continue  # Another reading of an object that is there already, under the same name.
            result = {
                "image_id": record.id,
                "category_id": self.ids[self.predicted_as.get(found.name, found.name)],
                "bbox": [x0, y0, x1 - x0, y1 - y0],
                "segmentation": found.mask.to_rle(record.width, record.height),
                "score": found.score if charted is None else 0.5 * charted + 0.499 * found.score,
                "charted": bool(charted),
            }
            result |= {"teeth": found.teeth} if found.teeth else {}
            results.append(result if found.outlined else result | {"outlined": False})
        return results

    def charts(self, results: Sequence[Result]) -> list[list[Result]]:
        """For each record, its charted results, each with its class's `name` and its `box`."""
        charts: dict[int, list[Result]] = {record.id: [] for record in self.records}
        for result in results:
            if result["charted"]:
                x, y, width, height = result["bbox"]
                more = {"name": self.names[result["category_id"]], "box": (x, y, x + width, y + height)}
                charts[result["image_id"]].append(result | more)
        return list(charts.values())
