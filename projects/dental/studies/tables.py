"""A study's results as Markdown, CSV and LaTeX."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from dental.files import write_csv
from dental.reporting.tables import Table, write_tables
from dental.scoring.bootstrap import DRAWS
from dental.studies.gather import COLUMNS, HEADLINE, KINDS, Arm, TestSet
from dental.studies.plots import plot_labels, plot_runs


def _cell(arm: Arm, column: str) -> str:
    mean, spread = arm.values(column).mean(), arm.spread(column)
    return "–" if np.isnan(mean) else f"{mean:.1f}" + ("" if np.isnan(spread) else f" ± {spread:.1f}")


def _gain_cell(arm: Arm, column: str) -> str:
    gain = arm.gain(column)
    return "–" if np.isnan(gain[0]) else "{:+z.1f} ({:+z.1f} to {:+z.1f})".format(*gain)


def text_tables(tested: TestSet) -> Iterator[Table]:
    """Boxes, masks, charts and findings; and then the differences from each baseline."""
    counted, title = tested.counts_vary, tested.name and f"On {tested.name}"
    groups = [[column for column in COLUMNS if column.startswith(kind)] for kind in KINDS]
    groups += [[*HEADLINE[2:], "raw box AP", "raw mask AP"], tested.findings]
    parts = [("variant", tested.arms, group, _cell) for group in groups]
    for name in dict.fromkeys(arm.baseline.name for arm in tested.arms if arm.baseline):
        arms = [arm for arm in tested.arms if arm.baseline and arm.baseline.name == name]
        parts += [(f"minus {name}", arms, list(group), _gain_cell) for group in (HEADLINE, tested.findings)]
    for corner, arms, columns, cell in parts:
        if any(np.isfinite(arm.values(column)).any() for arm in arms for column in columns):
            rows = [[a.name, *[str(a.trained_on)] * counted, *(cell(a, c) for c in columns)] for a in arms]
            yield Table(title, [[corner, *["labelled"] * counted, *columns], *rows])
            title = ""


def _rounded(value: float) -> float | None:
    return None if np.isnan(value) else round(float(value), 2)


def write_csvs(sets: Sequence[TestSet], out: Path) -> None:
    findings = list(dict.fromkeys(column for tested in sets for column in tested.findings))
    columns, compared, last = [*COLUMNS, *findings], [*HEADLINE, *findings], ["labelled", "external set"]
    header = [f"{column}{part}" for column in columns for part in ("", " sd")]
    header += [f"{column} difference{part}" for column in compared for part in ("", " low", " high")]
    summary: list[list[object]] = [["variant", "runs", *header, "baseline", *last]]
    each: list[list[object]] = [["variant", "fold", "seed", *columns, "folder", *last]]
    for tested, arm in [(one, arm) for one in sets for arm in one.arms]:
        cells = [x for column in columns for x in (arm.values(column).mean(), arm.spread(column))]
        cells += [x for column in compared for x in arm.gain(column)]
        about = (arm.baseline or arm).name, arm.trained_on, tested.name
        summary.append([arm.name, len(arm.runs), *map(_rounded, cells), *about])
        for n, run in enumerate(arm.runs):
            figures, folder = [_rounded(arm.values(c)[n]) for c in columns], str(run.folder.relative_to(out))
            each.append([arm.name, run.fold.number, run.seed, *figures, folder, run.trained_on, tested.name])
    write_csv(out / "results.csv", summary)
    write_csv(out / "runs.csv", each)


def write_results(sets: Sequence[TestSet], out: Path) -> str:
    """Write every table and plot, and return the Markdown."""
    own, *external = sets
    notes = [
        f"Mean ± standard deviation over {len(own.arms[0].runs)} run(s) of each variant, "
        f"on {own.radiographs} test pictures. "
        f"Differences have 95% intervals from {DRAWS} paired bootstrap draws of the {own.patients} patients; "
        "they leave out the variation between runs."
    ]
    notes += [f"{s.name} has {s.radiographs} pictures of {s.patients} patients." for s in external]
    write_csvs(sets, out)
    for tested in sets:
        suffix = tested.name and f"-{tested.name}"
        plot_runs(tested, out / f"results{suffix}.png")
        if tested.counts_vary:
            plot_labels(tested, out / f"labels{suffix}.png")
    return write_tables([table for tested in sets for table in text_tables(tested)], notes, out)
