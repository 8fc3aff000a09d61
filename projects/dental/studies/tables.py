"""A study's results as Markdown, CSV, LaTeX and a plot."""

import csv
import io
import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from tabulate import tabulate

from dental.evaluation.plots import save_figure
from dental.evaluation.results import FORMAT_VERSION
from dental.files import check_version, spreadsheet_safe, write_text
from dental.labels.dataset import Record
from dental.labels.patients import same_patient, stated_patients
from dental.scoring.bootstrap import DRAWS, interval, resamplings
from dental.scoring.figures import score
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


@dataclass
class Variant:
    name: str
    runs: list[Run]
    figures: dict[str, np.ndarray]  # By column: a value for each run.
    resampled: dict[str, np.ndarray]  # By headline column: the mean over runs under each resampling.

    def spread(self, column: str) -> float | None:
        return float(np.std(self.figures[column], ddof=1)) if len(self.runs) > 1 else None

    def cell(self, column: str) -> str:
        spread = self.spread(column)
        if np.isnan(self.figures[column]).any():
            return "–"
        return f"{self.figures[column].mean():.1f}" + ("" if spread is None else f" ± {spread:.1f}")

    def gain(self, baseline: "Variant", column: str) -> tuple[float, float, float]:
        return interval(self.resampled[column] - baseline.resampled[column])

    def gain_cell(self, baseline: "Variant", column: str) -> str:
        gain = self.gain(baseline, column)
        return "–" if np.isnan(gain[0]) else "{:+.1f} ({:+.1f} to {:+.1f})".format(*gain)


def gather(name: str, runs: list[Run], weights: dict[str, np.ndarray]) -> Variant:
    """`weights` has the resamplings of each test set."""
    rows, resampled = [], []
    for run in runs:
        stored = json.loads((run.tested / "results.json").read_bytes())
        check_version(stored, FORMAT_VERSION, run.tested / "results.json")
        rows.append([stored.get(group, {}).get(figure) for group, figure in COLUMNS.values()])
        results = json.loads((run.tested / "coco_instances_results.json").read_bytes())
        resampled.append(score(Truth(run.labels, stored["classes"]), results, weights[run.fold.test]))
    absent = np.full(1 + DRAWS, np.nan)  # As mask AP is, for labels that have only boxes.
    means = {
        column: np.mean([figures.get(group, {}).get(figure, absent) for figures in resampled], 0)
        for column in HEADLINE
        for group, figure in [COLUMNS[column]]
    }
    return Variant(name, runs, dict(zip(COLUMNS, np.array(rows, float).T, strict=True)), means)


def text_tables(variants: Sequence[Variant]) -> list[list[list[str]]]:
    """Boxes, masks, charts, and the differences from the first variant; each starts with its header."""
    groups = [[column for column in COLUMNS if column.startswith(kind)] for kind in KINDS] + [
        [*HEADLINE[2:], "raw box AP", "raw mask AP"]
    ]
    tables = [[["variant", *group], *([v.name, *map(v.cell, group)] for v in variants)] for group in groups]
    first, *others = variants
    rows = [[v.name, *(v.gain_cell(first, c) for c in HEADLINE)] for v in others]
    return tables + [[[f"minus {first.name}", *HEADLINE], *rows]] * bool(others)


def as_csv(rows: Sequence[Sequence[object]]) -> str:
    text = io.StringIO()
    csv.writer(text).writerows(map(spreadsheet_safe, row) for row in rows)
    return "\ufeff" + text.getvalue()


def rounded(value: float | None) -> float | None:
    return None if value is None or np.isnan(value) else round(float(value), 2)


def write_csvs(variants: Sequence[Variant], out: Path) -> None:
    header = [f"{column}{part}" for column in COLUMNS for part in ("", " sd")]
    header += [f"{column} difference{part}" for column in HEADLINE for part in ("", " low", " high")]
    summary: list[list[object]] = [["variant", "runs", *header]]
    each: list[list[object]] = [["variant", "fold", "seed", *COLUMNS, "folder"]]
    for v in variants:
        cells = [x for column in COLUMNS for x in (v.figures[column].mean(), v.spread(column))]
        cells += [x for column in HEADLINE for x in v.gain(variants[0], column)]
        summary.append([v.name, len(v.runs), *map(rounded, cells)])
        for n, run in enumerate(v.runs):
            figures = [rounded(v.figures[column][n]) for column in COLUMNS]
            each.append([v.name, run.fold.number, run.seed, *figures, str(run.folder.relative_to(out))])
    write_text(out / "results.csv", as_csv(summary))
    write_text(out / "runs.csv", as_csv(each))


def plot(variants: Sequence[Variant], path: Path) -> None:
    figure = Figure((12, 2.6 + 0.7 * len(variants)), layout="constrained")
    top, bottom = figure.subplots(2, len(HEADLINE), sharey=True)
    for column, each, difference in zip(HEADLINE, top, bottom, strict=True):
        for y, variant in enumerate(variants):
            values = variant.figures[column]
            each.plot(values, [y] * len(values), "o", color="C0", alpha=0.5)
            each.plot(values.mean(), y, "k|", markersize=16)
            middle, low, high = variant.gain(variants[0], column)
            difference.plot([low, high], [y, y], "C1-", [middle], [y], "C1o")
        each.set_title(f"{column}: runs and mean", fontsize=10)
        difference.set_title("difference from the first, 95% interval", fontsize=10)
        difference.axvline(0, color="grey", linewidth=0.8)
    top[0].set_yticks(range(len(variants)), [variant.name for variant in variants], parse_math=False)
    top[0].set_ylim(len(variants) - 0.5, -0.5)
    save_figure(figure, path)


def patients_of(records: Sequence[Record], table: str | None, pattern: str | None) -> list[int]:
    """For each radiograph, the position of its patient's first one."""
    firsts = list(range(len(records)))
    for group in same_patient(
        len(records), stated_patients(records, Path(table) if table else None, pattern)
    ):
        for member in group:
            firsts[member] = min(group)
    return firsts


def write_tables(runs: Sequence[Run], out: Path, patients: dict[str, list[int]]) -> str:
    """Write every table and the plot, and return the Markdown. `patients` is by test set."""
    weights = {test: resamplings(groups, seed) for seed, (test, groups) in enumerate(patients.items())}
    names = dict.fromkeys(run.variant for run in runs)
    variants = [gather(name, [run for run in runs if run.variant == name], weights) for name in names]
    method = (
        f"Mean ± standard deviation over {len(variants[0].runs)} run(s) of each variant, "
        f"on {sum(map(len, patients.values()))} test pictures. "
        f"Differences have 95% intervals from {DRAWS} paired bootstrap draws of the "
        f"{sum(len(set(groups)) for groups in patients.values())} patients; "
        "they leave out the variation between runs."
    )
    tables = text_tables(variants)
    escaped = [
        [[re.sub(r"([\\|<>*_`\[\]&])", r"\\\1", cell) for cell in row] for row in table] for table in tables
    ]
    markdown = (
        "\n\n".join([method, *(tabulate(t, "firstrow", "github", disable_numparse=True) for t in escaped)])
        + "\n"
    )
    latex = [tabulate(table, "firstrow", "latex_booktabs", disable_numparse=True) for table in tables]
    write_text(out / "results.md", markdown)
    write_text(out / "results.tex", f"% {method}\n" + "\n\n".join(latex).replace("±", r"$\pm$") + "\n")
    write_csvs(variants, out)
    plot(variants, out / "results.png")
    return markdown
