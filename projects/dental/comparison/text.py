"""An evaluation in words: its method, its tables, and a row for each radiograph."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from dental.comparison.scores import KAPPA, TABLES, Key, Scores
from dental.locations import shown
from dental.reporting.tables import Table
from dental.scoring.bootstrap import DRAWS
from dental.scoring.estimates import Estimate

Gains = Mapping[str, Mapping[Key, Estimate]]  # By contender.
FEW_PATIENTS = 20


def cell(estimate: Estimate | None, figure: str, sign: str = "") -> str:
    if estimate is None:
        return "–"
    value, low, high = (f"{x:{sign}z.{3 if figure == KAPPA else 1}f}" for x in estimate.interval)
    return value if np.isnan(estimate.low) else f"{value} ({low} to {high})"


def title_of(key: Key) -> str:
    return f"{key.subject}: {key.figure}" if key.subject else key.figure


def _table(title: str, scored: Sequence[Scores]) -> Table | None:
    keys = dict.fromkeys(key for scores in scored for key in scores.figures if key.table == title)
    subjects, figures = (list(dict.fromkeys(key[n] for key in keys)) for n in (1, 2))
    if subjects == [""]:
        rows = [[key.figure, *(cell(s.figures.get(key), key.figure) for s in scored)] for key in keys]
        return Table(title, [["", *(scores.name for scores in scored)], *rows])
    several, rows = len(scored) > 1, []
    for subject in subjects:
        for scores in scored:
            found = {figure: scores.figures.get(Key(title, subject, figure)) for figure in figures}
            labelled = (sensitivity := found.get("sensitivity")) and sensitivity.counts
            if any(found.values()):
                cells = [cell(estimate, figure) for figure, estimate in found.items()]
                rows.append([subject, *[scores.name] * several, str(labelled[1] if labelled else 0), *cells])
    return Table(title, [["", *[""] * several, "labelled", *figures], *rows]) if rows else None


def tables(scored: Sequence[Scores]) -> list[Table]:
    return list(filter(None, (_table(title, scored) for title in TABLES)))


def gain_tables(scored: Sequence[Scores], gains: Gains) -> Iterator[Table]:
    first = scored[0]
    for other in (other for other in scored[1:] if gains[other.name]):
        rows = [
            [
                title_of(key) + ", by tooth" * (key.table == TABLES[2]),
                *(cell(side.figures[key], key.figure).partition(" ")[0] for side in (first, other)),
                cell(gain, key.figure, "+"),
                f"{gain.p:.3f}",
            ]
            for key, gain in gains[other.name].items()
            if not key.subject or key.figure in ("F1", KAPPA)
        ]
        yield Table(
            f"{other.name} minus {first.name}", [["", first.name, other.name, "difference", "p"], *rows]
        )


def method(scored: Sequence[Scores]) -> list[str]:
    """What the figures rest on, and what they leave out."""
    first, labels = scored[0], shown(scored[0].truth.labels.source)
    notes = [
        f"{labels}: {len(first.records)} radiographs of {first.sample.size} patients.",
        "Figures are in per cent, but for Cohen's kappa. Their 95% intervals are over patients: "
        f"Wilson's for shares, and from {DRAWS} bootstrap draws for the rest.",
    ]
    if scored[1:]:
        notes.append(
            "Differences are paired. Their p-values are two-sided, and not adjusted for their number."
        )
    if first.sample.size < FEW_PATIENTS:
        notes.append(f"With fewer than {FEW_PATIENTS} patients, bootstrap intervals tend to be too narrow.")
    for scores in scored:
        reasons = scores.truth.left_out(scores.contender.classes)
        reasons += [
            f"{name} as an object: one side gives it only by tooth"
            for name in scores.truth.findings
            if name not in scores.findings
        ]
        notes += [f"Not scored for {scores.name}: {'; '.join(reasons)}."] * bool(reasons)
    return notes


def figure_rows(scored: Sequence[Scores], gains: Gains) -> list[dict[str, object]]:
    """Every figure and difference, for results.csv and evaluation.json."""

    def row(name: str, minus: str | None, key: Key, estimate: Estimate) -> dict[str, object]:
        numbers = dict(zip(("value", "low", "high"), estimate.interval, strict=True)) | {"p": estimate.p}
        known = {n: None if x is None or np.isnan(x) else round(x, 4) for n, x in numbers.items()}
        count, out_of = estimate.counts or (None, None)
        return {"name": name, "minus": minus, **key._asdict(), **known, "count": count, "out_of": out_of}

    return [row(s.name, None, *figure) for s in scored for figure in s.figures.items()] + [
        row(name, scored[0].name, *gain) for name, own in gains.items() for gain in own.items()
    ]


def case_rows(scores: Scores) -> Iterator[list[object]]:
    """The worst first."""
    flags = scores.contender.flags
    in_review = {
        n: place for place, n in enumerate(sorted(range(len(flags)), key=lambda n: flags[n].rank), 1)
    }
    for n in scores.worst_first:
        judged = scores.complete[n] and scores.truth.has_teeth
        yield [
            scores.name,
            scores.records[n].name,
            scores.comparisons[n].labelled,
            int(scores.wrong_teeth[n]) if judged else None,
            int(scores.wrong_findings[n]) if scores.findings else None,
            "; ".join(scores.comparisons[n].errors) if judged else None,
            flags[n].group if flags else None,
            in_review.get(n),
        ]


CASE_COLUMNS = (
    "name",
    "file",
    "labelled_teeth",
    "wrong_teeth",
    "wrong_findings",
    "errors",
    "flag",
    "review_order",
)
