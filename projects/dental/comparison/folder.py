"""The files of an evaluation."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np

from dental.anatomy.notation import ROWS
from dental.comparison import text
from dental.comparison.scores import BY_NUMBER, FINDINGS, TEETH, Key, Scores, differences
from dental.errors import DentalError
from dental.files import write_csv, write_json
from dental.reporting.confusion import PANELS, plot_confusion
from dental.reporting.intervals import Panel, plot_intervals
from dental.reporting.overlays import MOST, write_overlays
from dental.reporting.tables import write_tables
from dental.scoring.charts import pooled_pairs

FORMAT_VERSION = 1
SUMMARY = "evaluation.json"
PLOTS = [
    f"{plot}.{kind}" for kind in ("png", "pdf") for plot in ("figures", "teeth", "differences", "confusion")
]
OWN_NAMES = ("results.md", "results.tex", "results.csv", "cases.csv", "overlays", *PLOTS)


def check_folder(out: Path) -> None:
    """An earlier evaluation is replaced, but a run's or a study's files are not."""
    if out.exists() and not out.is_dir():
        raise DentalError(f"{out}: is a file. --out takes a folder.")
    if not (out / SUMMARY).exists() and (taken := [name for name in OWN_NAMES if (out / name).exists()]):
        raise DentalError(f"{out / taken[0]}: was not written by `dental evaluate`. Choose another --out.")


def _remove_earlier_pictures(out: Path) -> None:
    """They might pass for this evaluation's."""
    with suppress(OSError, ValueError, LookupError, TypeError):
        for name in json.loads((out / SUMMARY).read_bytes())["folders"].values():
            folder = out / Path(name).name
            plots = (folder / plot for plot in PLOTS)
            for file in (*plots, *folder.glob("overlays/[0-9][0-9]-*.jpg")):
                file.unlink(missing_ok=True)
            for emptied in (folder / "overlays", folder):
                with suppress(OSError):
                    emptied.rmdir()
    for plot in PLOTS:
        (out / plot).unlink(missing_ok=True)


def _panel(scored: Sequence[Scores], rows: dict[str, Key]) -> Panel:
    nothing = np.nan, np.nan, np.nan
    shown = {
        s.name: {row: s.figures[key].interval if key in s.figures else nothing for row, key in rows.items()}
        for s in scored
    }
    return shown if any(key in s.figures for key in rows.values() for s in scored) else {}


def _plot(scored: Sequence[Scores], gains: text.Gains, out: Path) -> None:
    keys = dict.fromkeys(key for scores in scored for key in scores.figures)
    rows = {TEETH: {key.figure: key for key in keys if key.table == TEETH}} | {
        f"{FINDINGS}: {figure}": {k.subject: k for k in keys if (k.table, k.figure) == (FINDINGS, figure)}
        for figure in ("sensitivity", "precision")
    }
    if panels := {title: _panel(scored, own) for title, own in rows.items() if own}:
        plot_intervals(panels, "Per cent, with 95% interval", out / "figures.png")
    panels = {
        f"{jaw}: {figure}": panel
        for figure in ("sensitivity", "precision")
        for jaw, row in zip(PANELS, ROWS, strict=False)
        if (panel := _panel(scored, {number: Key(BY_NUMBER, number, figure) for number in row}))
    }
    if panels:
        plot_intervals(panels, "Per cent, with 95% interval", out / "teeth.png", across=True)
    headline = [key for key in keys if key.table == TEETH or (key.table, key.figure) == (FINDINGS, "F1")]
    gained = {
        name: {text.title_of(key): own[key].interval for key in headline if key in own}
        for name, own in gains.items()
    }
    if any(gained.values()):
        title = f"{next(iter(gained)) if len(gained) == 1 else 'Each'} minus {scored[0].name}"
        plot_intervals({title: gained}, "Points, with 95% interval", out / "differences.png", zero=True)


def write_evaluation(scored: Sequence[Scores], out: Path, pictures: bool) -> str:
    """Write everything, and return what to print. Without `pictures`, no radiograph is opened."""
    gains, notes = differences(scored), text.method(scored)
    rows = text.figure_rows(scored, gains)
    if not rows:
        raise DentalError("\n".join(["nothing can be scored.", *notes[1:]]))
    folders = {
        s.name: f"{n}-" + re.sub(r"\W+", "-", s.name).strip("-")[:60] if scored[1:] else ""
        for n, s in enumerate(scored, 1)
    }
    _remove_earlier_pictures(out)
    write_json(
        out / SUMMARY, dict(format_version=FORMAT_VERSION, notes=notes, folders=folders, figures=rows), 1
    )
    tables = [*text.tables(scored), *text.gain_tables(scored, gains)]
    write_tables(tables, notes, out)
    write_csv(out / "results.csv", [list(rows[0]), *(list(row.values()) for row in rows)])
    write_csv(out / "cases.csv", [text.CASE_COLUMNS, *(row for s in scored for row in text.case_rows(s))])
    _plot(scored, gains, out)
    for scores in scored:
        folder, wrong = out / folders[scores.name], scores.wrong_teeth + scores.wrong_findings
        if scores.truth.has_teeth and (pairs := pooled_pairs(scores.records, scores.comparisons)):
            plot_confusion(pairs, folder / "confusion.png")
        worst = [n for n in scores.worst_first[:MOST] if wrong[n] and pictures]
        cases = [(scores.records[n], scores.charts[n], scores.comparisons[n]) for n in worst]
        write_overlays(cases, folder / "overlays", scores.name)
    shown = (f"{table.title}\n{table.text()}" for table in tables if table.title != BY_NUMBER)
    return "\n\n".join(["\n".join(notes), *shown])
