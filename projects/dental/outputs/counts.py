"""A chart as numbers: what it says of each finding at each tooth, and its row of radiographs.csv."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from dental.anatomy.chart import Chart
from dental.anatomy.classes import (
    COMMON_NAMES,
    DIRECT,
    IMPLANT,
    INDIRECT,
    PONTIC,
    RESTORATION,
    ROOT_CANAL,
    fills_a_gap,
    fits,
    is_tooth,
)
from dental.anatomy.notation import PERMANENT, PRIMARY, TOOTH
from dental.outputs.status import NOT_ASSESSED, NOT_FOUND, teeth_of

POSITIONS = PERMANENT + PRIMARY
YES, NO, UNKNOWN, IMPOSSIBLE = range(4)  # The last as for a filling in a gap.
SETS = {32: np.isin(POSITIONS, PERMANENT), 28: np.isin(POSITIONS, [n for n in PERMANENT if n[1] != "8"])}
COUNTED = {
    DIRECT: "filled_teeth",
    INDIRECT: "crowned_teeth",
    RESTORATION: "restored_teeth",
    ROOT_CANAL: "root_filled_teeth",
    IMPLANT: "implants",
    PONTIC: "pontics",
}


def findings_among(classes: Iterable[str]) -> list[str]:
    """The findings that every table has, and then a model's own."""
    return [*COUNTED, *sorted({name for name in classes if not is_tooth(name)} - COUNTED.keys())]


def is_a(name: str, kind: str) -> bool:
    return name == kind or fits(COMMON_NAMES.get(name, name), kind)


def is_assessed(kind: str, chart: Chart) -> bool:
    """Whether its absence from the chart means anything. Out of scope, nothing does."""
    assessed = () if chart.out_of_scope else chart.restorations_assessed
    return kind in assessed or (kind == RESTORATION and DIRECT in assessed and INDIRECT in assessed)


def verdicts(chart: Chart, findings: Sequence[str]) -> np.ndarray:
    """(1 + findings, POSITIONS). The first row says whether the tooth is not found."""
    table = np.full((1 + len(findings), len(POSITIONS)), UNKNOWN, np.int8)
    assessed = [(row, kind) for row, kind in enumerate(findings, 1) if is_assessed(kind, chart)]
    for tooth in () if chart.out_of_scope else teeth_of(chart):
        if tooth.name != TOOTH and tooth.status != NOT_ASSESSED:
            column, gap = table[:, POSITIONS.index(tooth.name)], tooth.status == NOT_FOUND
            there = [other.name for other in tooth.others]
            column[0] = YES if gap else NO
            column[1:] = [IMPOSSIBLE if gap and not fills_a_gap(kind) else UNKNOWN for kind in findings]
            for row, kind in assessed:
                if column[row] != IMPOSSIBLE:
                    unnamed = any(
                        fits(kind, name) for name in there
                    )  # A plain `restoration` may be this kind.
                    column[row] = (
                        YES if any(is_a(name, kind) for name in there) else UNKNOWN if unnamed else NO
                    )
    return table


def column_of(kind: str) -> str:
    return COUNTED.get(kind) or f"teeth_with_{kind.replace(' ', '_')}"


def columns(findings: Sequence[str]) -> list[str]:
    return [
        *("file", "status", "modality"),
        *(
            f"teeth_{state}_of_{size}"
            for size in (28, 32)
            for state in ("present", "not_found", "not_assessed")
        ),
        *("primary_teeth", "unnumbered_teeth"),
        *map(column_of, findings),
        *("needs_review", "reviewed", "corrected", "model"),
    ]


def _count(kind: str, chart: Chart, row: np.ndarray) -> int | None:
    """What has no number counts too: each implant or pontic, and once each other finding on no number."""
    if not is_assessed(kind, chart):
        return None
    own = [found for found in chart.restorations if is_a(found.name, kind)]
    if fills_a_gap(kind):
        return sum(len(found.teeth) or 1 for found in own)
    return int((row == YES).sum()) + len({found.mask.box for found in own if not found.teeth})


def counts_row(name: str | None, chart: Chart, findings: Sequence[str] = ()) -> dict[str, Any]:
    """A count is None, never 0, where it was not assessed."""
    findings = findings or findings_among(chart.restorations_assessed)
    absent, *rest = verdicts(chart, findings)
    row: dict[str, Any] = dict.fromkeys(columns(findings))
    for size, members in SETS.items():
        present, not_found, not_assessed = np.bincount(absent[members], minlength=3)[
            [NO, YES, UNKNOWN]
        ].tolist()
        row[f"teeth_not_assessed_of_{size}"] = not_assessed
        if not_assessed < size:
            row |= {f"teeth_present_of_{size}": present, f"teeth_not_found_of_{size}": not_found}
    if ((primary := absent[len(PERMANENT) :]) != UNKNOWN).any():
        row["primary_teeth"] = int((primary == NO).sum())
    if not chart.out_of_scope:
        row["unnumbered_teeth"] = sum(tooth.name == TOOTH for tooth in chart.teeth)
    flags = {"needs_review": chart.needs_review, "reviewed": chart.reviewed, "corrected": chart.corrected}
    return row | {
        "file": name,
        "status": "out of scope" if chart.out_of_scope else "charted",
        "modality": chart.modality,
        **{column_of(kind): _count(kind, chart, own) for kind, own in zip(findings, rest, strict=True)},
        **{column: "yes" if flag else "no" for column, flag in flags.items()},
        "model": chart.model,
    }
