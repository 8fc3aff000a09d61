"""teeth.csv: one row for each tooth of each radiograph."""

from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from dental.anatomy.chart import Chart, Finding
from dental.anatomy.classes import (
    DIRECT,
    IMPLANT,
    INDIRECT,
    PONTIC,
    ROOT_CANAL,
    fills_a_gap,
    fits,
    is_treatment,
)
from dental.anatomy.notation import NUMBERS, Notation, written
from dental.files import BYTE_ORDER_MARK, csv_text
from dental.outputs.counts import COUNTED, findings_among, is_a
from dental.outputs.spool import Spool, write_pieces
from dental.outputs.status import NOT_ASSESSED, NOT_FOUND, Sort, Tooth, sorts_of, teeth_of

BOX = ("x0", "y0", "x1", "y1")
KINDS = {kind: kind.replace(" ", "_") for kind in (DIRECT, INDIRECT, ROOT_CANAL, IMPLANT, PONTIC)}
COLUMNS = (
    *("file", "tooth", "fdi", "status", "score", "alternative", "restorations", "review", *BOX),
    *("restorations_assessed", "chart_needs_review", "chart_review"),
    *("other_findings", "other_findings_assessed", "found_but_not_assessed"),
    *KINDS.values(),
    *("modality", "model", "chart_reviewed", "chart_corrected"),
)
Row = dict[str, Any]


class Table:
    def __init__(self, folder: Path, notation: Notation, findings: Sequence[str], cleanup: ExitStack) -> None:
        self._notation, self._findings, self._rows = notation, findings, Spool(folder, cleanup)
        self._columns = _columns(findings)

    def put(self, number: int, name: str, chart: Chart) -> None:
        self._put(number, tooth_rows(name, chart, self._notation, self._findings))

    def put_failure(self, number: int, name: str, cause: str) -> None:
        row = {"file": name, "status": "failed", "chart_needs_review": "yes", "chart_review": cause}
        self._put(number, [row | {"chart_reviewed": "no", "chart_corrected": "no"}])

    def _put(self, number: int, rows: Iterable[Row]) -> None:
        self._rows.put(number, csv_text([*map(row.get, self._columns)] for row in rows))

    def write(self, path: Path) -> None:
        write_pieces(path, [BYTE_ORDER_MARK, csv_text([self._columns])], self._rows)


def _kinds(findings: Sequence[str]) -> dict[str, str]:
    """The column of each class: the project's five, and then the model's own."""
    own = {name: name.replace(" ", "_") for name in findings if name not in COUNTED}
    return KINDS | {name: f"has_{column}" if column in COLUMNS else column for name, column in own.items()}


def _columns(findings: Sequence[str]) -> list[str]:
    return list(dict.fromkeys([*COLUMNS, *_kinds(findings).values()]))


def tooth_rows(
    name: str | None, chart: Chart, notation: Notation, findings: Sequence[str] = ()
) -> list[dict[str, Any]]:
    """A blank is None. `findings` are the model's classes, and by default those that the chart names."""
    findings = findings or findings_among(
        [*chart.restorations_assessed, *(f.name for f in chart.restorations)]
    )
    teeth, (treatments, rest), kinds = teeth_of(chart), sorts_of(chart), _kinds(findings)
    rows = [
        {
            **_tooth(tooth, notation),
            "restorations": _listed(treatments, tooth, chart),
            "other_findings": _listed(rest, tooth, chart),
            **{column: _has(kind, tooth, chart) for kind, column in kinds.items()},
        }
        for tooth in teeth
    ]
    placed = {id(other) for tooth in teeth for other in tooth.others}
    rows += [_alone(found, chart, kinds) for found in chart.restorations if id(found) not in placed]
    shared = {
        "file": name,
        "modality": chart.modality,
        "model": chart.model,
        "restorations_assessed": "; ".join(treatments.assessed),
        "other_findings_assessed": "; ".join(rest.assessed),
        "found_but_not_assessed": "; ".join(treatments.unassessed + rest.unassessed),
        "chart_needs_review": "yes" if chart.needs_review else "no",
        "chart_reviewed": "yes" if chart.reviewed else "no",
        "chart_corrected": "yes" if chart.corrected else "no",
        "chart_review": " ".join(filter(None, [chart.out_of_scope, *chart.review])),
    }
    nothing, blank = (
        {"status": NOT_ASSESSED if chart.out_of_scope else "nothing found"},
        dict.fromkeys(_columns(findings)),
    )
    return [
        blank | {key: value for key, value in (shared | row).items() if value != ""}
        for row in rows or [nothing]
    ]


def _tooth(tooth: Tooth, notation: Notation) -> Row:
    found, numbered = tooth.finding, tooth.name in NUMBERS
    return {
        **(_measures(found) if found else {}),
        "tooth": written(tooth.name, notation) if numbered else "unnumbered",
        "fdi": tooth.name if numbered else "",
        "status": tooth.status,
        "alternative": written(found.alternative, notation) if found and found.alternative else "",
        "review": " ".join(tooth.review),
    }


def _listed(sort: Sort, tooth: Tooth, chart: Chart) -> str:
    """What is there of one sort. An empty gap gets a blank, as "none found" would suggest a sound tooth."""
    names = "; ".join(other.name for other in tooth.others if other.name in sort.classes)
    if names or tooth.status == NOT_FOUND:
        return names
    judged = tooth.name in NUMBERS and not chart.out_of_scope and tooth.status != NOT_ASSESSED
    # Having looked for implants says nothing of a tooth that is there.
    return "none found" if judged and not all(map(fills_a_gap, sort.assessed)) else NOT_ASSESSED


def _has(kind: str, tooth: Tooth, chart: Chart) -> str:
    """A cell of a kind's own column. It is blank where the kind cannot be: a filling in a gap, say."""
    if chart.out_of_scope:
        return NOT_ASSESSED
    there = [other.name for other in tooth.others]
    if any(is_a(name, kind) for name in there):
        return "yes"
    if tooth.status == NOT_ASSESSED:
        return NOT_ASSESSED
    if fills_a_gap(kind) == bool(tooth.finding):
        return ""
    unnamed = any(fits(kind, name) for name in there)  # A plain `restoration` may be of this kind.
    judged = tooth.name in NUMBERS and kind in chart.restorations_assessed and not unnamed
    return "no" if judged else NOT_ASSESSED


def _alone(found: Finding, chart: Chart, kinds: dict[str, str]) -> Row:
    """The row of a finding that has no tooth's number."""
    verdict = NOT_ASSESSED if chart.out_of_scope else "yes"
    row = {
        **_measures(found),
        **{column: verdict for kind, column in kinds.items() if is_a(found.name, kind)},
    }
    if is_treatment(found.name):
        return row | {"status": "restoration only", "restorations": found.name}
    return row | {"status": "finding only", "other_findings": found.name}


def _measures(found: Finding) -> Row:
    box = {column: round(float(side)) for column, side in zip(BOX, found.box, strict=True)}
    return {"score": round(float(found.score), 3), "review": " ".join(found.review), **box}
