"""After an evaluation: what a model's charts may claim. This is the detectors' `train.after_evaluation`."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from dental.anatomy.classes import fits, is_tooth
from dental.anatomy.notation import PRIMARY
from dental.charting.detections import detect_in_window
from dental.charting.layout import read_finely
from dental.charting.pipeline import predict
from dental.data.catalog import FEWEST_LABELS, load_sets
from dental.data.sample import load_upright
from dental.data.sampler import spread
from dental.data.sources import Source
from dental.imaging.view import working_size
from dental.labels.dataset import Dataset, Record
from dental.modeling.detector import ToothRCNN
from dental.scoring.charts import compare
from dental.scoring.findings import finding_figures
from dental.scoring.truth import Truth

LEAST_RECALL = 50
MOST_PICTURES = 12  # Of each training source, for each question.
MOST_DECLINED = 0.25  # Of the training pictures.
PRIMARY_TEETH = "primary teeth"  # Judged together.
logger = logging.getLogger(__name__)


def _holds(record: Record, name: str) -> bool:
    names = (kind for a in record.annotations if not a.ignored for kind in (a.name, *a.has))
    return any(kind in PRIMARY if name == PRIMARY_TEETH else fits(kind, name) for kind in names)


def _found_and_labelled(model: ToothRCNN, labels: Dataset, wanted: Sequence[str]) -> dict[str, np.ndarray]:
    """On a few of the radiographs that show each class."""
    spec = model.spec
    chosen = {
        r.id: r
        for name in wanted
        for r in spread([r for r in labels.records if _holds(r, name)], MOST_PICTURES)
    }
    if not chosen:
        return {}
    truth = Truth(
        replace(labels, records=[replace(r, complete=True) for r in chosen.values()]), spec.all_classes
    )
    results = []
    for record in truth.records:
        chart = predict(model.run, spec, read_finely(record.read, spec.reading_size), model.run_crops).chart
        results += truth.results(record, chart.findings, charted=True)
    charts = truth.charts(results)
    figures = {k: v[0] for k, v in finding_figures(truth, charts, np.ones((1, len(charts)))).items()}
    counts = {
        name: np.nan_to_num([figures[f"recall-{name}"] / 100, 1]) * figures[f"labelled-{name}"]
        for name in truth.findings
    }
    pairs = [pair for c in map(compare, truth.records, charts) for pair in c.pairs.elements()]
    primary = [labelled == charted for labelled, charted in pairs if labelled in PRIMARY]
    return counts | {PRIMARY_TEETH: np.array([sum(primary), len(primary)])}


class Assessment:
    """Marks the classes that the model misses too often for "none found" to be true.

    A class is judged on the validation sets or, if they hold too few of it, on training radiographs. With too
    few there as well, it stays as it began: weak if new, and as it was in the starting model if inherited.
    """

    def __init__(self, sources: Sequence[Source], out_of_scope: str = "") -> None:
        self.sources, self.out_of_scope = sources, out_of_scope

    def __call__(self, model: ToothRCNN, figures: dict[str, Any], folder: Path | None) -> None:
        spec, validated = model.spec, figures.get("findings", {})
        sets = [loaded.dataset for loaded in load_sets(self.sources, spec.all_classes)]
        groups = {name: [name] for name in spec.all_classes if not is_tooth(name)}
        if primary := [name for name in spec.classes if name in PRIMARY]:
            groups[PRIMARY_TEETH] = primary
        recalls = {
            name: validated[f"recall-{name}"]
            for name in groups
            if validated.get(f"labelled-{name}", 0) >= FEWEST_LABELS
        }
        pending = [name for name in groups if name not in recalls]
        counts = [_found_and_labelled(model, labels, pending) for labels in sets]
        for name in pending:
            found, labelled = sum((each[name] for each in counts if name in each), np.zeros(2))
            if labelled >= FEWEST_LABELS:
                recalls[name] = 100 * found / labelled
        weak = [
            group
            for group, names in groups.items()
            if (recalls[group] < LEAST_RECALL if group in recalls else names[0] in spec.weak)
        ]
        model.spec = replace(spec, weak=tuple(name for group in weak for name in groups[group]))
        for name in weak if folder else ():
            reason = (
                f"it finds {recalls[name]:.0f}%" if name in recalls else "there are too few labels to judge"
            )
            logger.warning(f"charts from this model will say `not assessed` for {name}: {reason}")
        if spec.declines and not self.out_of_scope and spec.decline_above < 1:
            self.stop_declining_its_own(
                model, [record for labels in sets for record in spread(labels.records, MOST_PICTURES)]
            )

    @staticmethod
    def stop_declining_its_own(model: ToothRCNN, records: Sequence[Record]) -> None:
        """What a fine-tuned model was trained on is within its scope, whatever the starting model thought."""
        spec = model.spec
        found = (
            detect_in_window(model.run, spec, load_upright(r, working_size(spec.size), spec)[0])
            for r in records
        )
        if np.mean([detections.decline > spec.decline_above for detections in found]) > MOST_DECLINED:
            model.spec = replace(spec, decline_above=1.0)
            logger.warning(
                "the starting model declines pictures like the training set's, so this one will not"
            )
