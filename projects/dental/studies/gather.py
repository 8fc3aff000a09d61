"""The figures of a study's finished runs, by test set, variant and number of labels."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from dental.anatomy.classes import is_tooth
from dental.evaluation.results import FORMAT_VERSION, set_names
from dental.files import check_version
from dental.scoring.bootstrap import DRAWS, interval, resamplings
from dental.scoring.figures import known_mean, score
from dental.scoring.truth import Truth
from dental.studies.study import Run

KINDS = {"box": "bbox", "mask": "segm"}
COLUMNS = {
    f"{name} {figure}": (kind, figure)
    for name, kind in KINDS.items()
    for figure in ("AP", "AP50", "AP75", "AR", "AR50", "AR75")
} | {"tooth F1": ("teeth", "tooth_f1"), "exact charts": ("teeth", "exact_charts")}
COLUMNS |= {f"raw {name} AP": (f"raw_{kind}", "AP") for name, kind in KINDS.items()}
HEADLINE = ("box AP", "mask AP", "tooth F1", "exact charts")
Patients = Mapping[str, Sequence[int]]  # By a test set's source.


def columns_of(figures: Mapping[str, Any]) -> dict[str, Any]:
    """From results.json's groups, with a number or with resamplings for each figure.

    Where findings are scored, teeth and findings also get columns of their own.
    """
    columns = {column: figures.get(group, {}).get(figure) for column, (group, figure) in COLUMNS.items()}
    charted = {
        f"{key[3:]} F1": f1 for key, f1 in figures.get("findings", {}).items() if key.startswith("F1-")
    }
    if charted:
        name, kind = ("mask", "segm") if "segm" in figures else ("box", "bbox")
        ranked = [
            ap for key, ap in figures.get(kind, {}).items() if key[:3] == "AP-" and not is_tooth(key[3:])
        ]
        columns[f"teeth {name} AP"] = figures.get("teeth", {}).get(f"{name}_ap")
        columns[f"findings {name} AP"] = known_mean(ranked) if ranked else None
        columns |= {"findings F1": known_mean(list(charted.values())), **charted}
    return {column: values for column, values in columns.items() if values is not None}


@dataclass
class Arm:
    """One variant's runs with one number of labels, on one test set."""

    runs: list[Run]
    figures: list[dict[str, float]]  # For each run, by column.
    resampled: dict[str, np.ndarray]  # By column: the mean over runs under each resampling.
    baseline: "Arm | None" = None

    @property
    def name(self) -> str:
        return self.runs[0].variant

    @property
    def trained_on(self) -> int:
        """Folds may differ by a few."""
        return round(float(np.mean([run.trained_on for run in self.runs])))

    def values(self, column: str) -> np.ndarray:
        return np.array([figures.get(column, np.nan) for figures in self.figures], float)

    def spread(self, column: str) -> float:
        return float(np.std(self.values(column), ddof=1)) if len(self.runs) > 1 else np.nan

    def gain(self, column: str) -> tuple[float, float, float]:
        own, other = (
            arm.resampled.get(column, np.full(1 + DRAWS, np.nan)) for arm in (self, self.baseline or self)
        )
        return interval(own - other)


@dataclass
class TestSet:
    name: str  # Empty for the first: the folds' own.
    radiographs: int
    patients: int
    arms: list[Arm]

    @property
    def findings(self) -> list[str]:
        """The columns that are there only if findings are scored."""
        return list(
            dict.fromkeys(c for arm in self.arms for row in arm.figures for c in row if c not in COLUMNS)
        )

    @property
    def counts_vary(self) -> bool:
        return len({arm.runs[0].count for arm in self.arms}) > 1


def _arm(runs: list[Run], number: int, weights: Mapping[str, np.ndarray]) -> Arm:
    rows, resampled = [], []
    for run in runs:
        folder, labels = run.results[number], run.labels[number]
        stored = json.loads((folder / "results.json").read_bytes())
        check_version(stored, FORMAT_VERSION, folder / "results.json")
        rows.append(columns_of(stored))
        results = json.loads((folder / "coco_instances_results.json").read_bytes())
        resampled.append(columns_of(score(Truth(labels, stored["classes"]), results, weights[labels.source])))
    shared = set.intersection(*map(set, resampled))
    return Arm(runs, rows, {column: np.mean([each[column] for each in resampled], 0) for column in shared})


def gather(runs: Sequence[Run], patients: Patients) -> list[TestSet]:
    weights = {source: resamplings(own, seed) for seed, (source, own) in enumerate(patients.items())}
    sets = []
    for number, name in enumerate(set_names([labels.source for labels in runs[0].labels])):
        arms = {
            key: _arm([run for run in runs if (run.variant, run.count) == key], number, weights)
            for key in dict.fromkeys((run.variant, run.count) for run in runs)
        }
        for (variant, count), arm in arms.items():
            if (baseline := arm.runs[0].baseline) != variant:
                arm.baseline = arms.get((baseline, count))
        own = [patients[source] for source in {run.labels[number].source for run in runs}]
        sizes = sum(map(len, own)), sum(len(set(each)) for each in own)
        sets.append(TestSet(name if number else "", *sizes, list(arms.values())))
    return sets
