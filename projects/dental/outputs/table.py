"""teeth.csv: one row for each tooth of each radiograph."""

import csv
import io
from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from pathlib import Path

from dental.anatomy.chart import Chart, Finding
from dental.anatomy.classes import (
    COMMON_NAMES,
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
from dental.files import spreadsheet_safe
from dental.outputs.spool import Spool, write_pieces
from dental.outputs.status import NOT_ASSESSED, Sort, Tooth, sorts_of, teeth_of

BOX = ("x0", "y0", "x1", "y1")
KINDS = {kind: kind.replace(" ", "_") for kind in (DIRECT, INDIRECT, ROOT_CANAL, IMPLANT, PONTIC)}
COLUMNS = (
    *("file", "tooth", "fdi", "status", "score", "alternative", "restorations", "review", *BOX),
    *("restorations_assessed", "chart_needs_review", "chart_review"),
    *("other_findings", "other_findings_assessed", "found_but_not_assessed"),
    *KINDS.values(),
    *("modality", "model", "chart_reviewed", "chart_corrected"),
)
Row = Mapping[str, object]


class Table:
    def __init__(self, folder: Path, notation: Notation, cleanup: ExitStack) -> None:
        self._notation, self._rows = notation, Spool(folder, cleanup)

    def put(self, number: int, name: str, chart: Chart) -> None:
        teeth, (treatments, rest) = teeth_of(chart), sorts_of(chart)
        rows = [self._tooth(tooth, chart, treatments, rest) for tooth in teeth]
        placed = {id(other) for tooth in teeth for other in tooth.others}
        rows += [_alone(found, chart) for found in chart.restorations if id(found) not in placed]
        shared = {
            "file": name,
            "modality": chart.modality or "",
            "model": chart.model or "",
            "restorations_assessed": "; ".join(treatments.assessed),
            "other_findings_assessed": "; ".join(rest.assessed),
            "found_but_not_assessed": "; ".join(treatments.unassessed + rest.unassessed),
            "chart_needs_review": "yes" if chart.needs_review else "no",
            "chart_reviewed": "yes" if chart.reviewed else "no",
            "chart_corrected": "yes" if chart.corrected else "no",
            "chart_review": " ".join(filter(None, [chart.out_of_scope, *chart.review])),
        }
        nothing = {"status": NOT_ASSESSED if chart.out_of_scope else "nothing found"}
        self._rows.put(number, _as_text({**shared, **row} for row in rows or [nothing]))

    def put_failure(self, number: int, name: str, cause: str) -> None:
        row = {"file": name, "status": "failed", "chart_needs_review": "yes", "chart_review": cause}
        self._rows.put(number, _as_text([row | {"chart_reviewed": "no", "chart_corrected": "no"}]))

    def write(self, path: Path) -> None:
        header = _as_text([{column: column for column in COLUMNS}])
        write_pieces(path, ["\ufeff", header], self._rows)  # Excel needs the mark to read UTF-8.

    def _tooth(self, tooth: Tooth, chart: Chart, treatments: Sort, rest: Sort) -> Row:
        found, numbered = tooth.finding, tooth.name in NUMBERS
        judged = numbered and not chart.out_of_scope and tooth.status != NOT_ASSESSED

        def cell(sort: Sort) -> str:
            names = [other.name for other in tooth.others if other.name in sort.classes]
            # Having looked for implants says nothing of a tooth that is there.
            looked = judged and any(not (found and fills_a_gap(name)) for name in sort.assessed)
            return "; ".join(names) or ("none found" if looked else NOT_ASSESSED)

        return {
            **(_measures(found) if found else {}),
            "tooth": written(tooth.name, self._notation) if numbered else "unnumbered",
            "fdi": tooth.name if numbered else "",
            "status": tooth.status,
            "alternative": written(found.alternative, self._notation) if found and found.alternative else "",
            "restorations": cell(treatments),
            "other_findings": cell(rest),
            "review": " ".join(tooth.review),
            **{column: _has(kind, tooth, chart) for kind, column in KINDS.items()},
        }


def _as_text(rows: Iterable[Row]) -> str:
    text = io.StringIO()
    cells = ({column: spreadsheet_safe(value) for column, value in row.items()} for row in rows)
    # Quotes keep a name whole where Excel splits at semicolons instead.
    csv.DictWriter(text, COLUMNS, quoting=csv.QUOTE_NONNUMERIC).writerows(cells)
    return text.getvalue()


def _has(kind: str, tooth: Tooth, chart: Chart) -> str:
    """A cell of a kind's own column. It is blank where the kind cannot be: a filling in a gap, say."""
    if chart.out_of_scope:
        return NOT_ASSESSED
    there = [COMMON_NAMES.get(other.name, other.name) for other in tooth.others]
    if kind in there:
        return "yes"
    if tooth.status == NOT_ASSESSED:
        return NOT_ASSESSED
    if fills_a_gap(kind) == bool(tooth.finding):
        return ""
    unnamed = any(fits(kind, name) for name in there)  # A plain `restoration` may be of this kind.
    judged = tooth.name in NUMBERS and kind in chart.restorations_assessed and not unnamed
    return "no" if judged else NOT_ASSESSED


def _alone(found: Finding, chart: Chart) -> Row:
    """The row of a finding that has no tooth's number."""
    if is_treatment(found.name):
        column = KINDS.get(COMMON_NAMES.get(found.name, found.name))
        kind = {column: NOT_ASSESSED if chart.out_of_scope else "yes"} if column else {}
        return {"status": "restoration only", "restorations": found.name, **_measures(found), **kind}
    return {"status": "finding only", "other_findings": found.name, **_measures(found)}


def _measures(found: Finding) -> Row:
    box = {column: round(float(side)) for column, side in zip(BOX, found.box, strict=True)}
    return {"score": round(float(found.score), 3), "review": " ".join(found.review), **box}
