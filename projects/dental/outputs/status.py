"""What a chart says of each tooth, in the words that the table and the report share."""

from collections.abc import Collection
from typing import NamedTuple

from dental.anatomy.chart import Chart, Doubt, Finding
from dental.anatomy.classes import fills_a_gap, is_treatment
from dental.anatomy.notation import LOWER, UPPER
from dental.outputs.doubts import numbers_of

FOUND, FLAGGED, NOT_FOUND, NOT_ASSESSED = "found", "flagged", "not found", "not assessed"
JAWS = {"upper": UPPER, "lower": LOWER}


class Tooth(NamedTuple):
    name: str  # An FDI number, or `tooth`.
    status: str
    finding: Finding | None
    others: list[Finding]  # What lies on it, or stands in its gap.
    doubts: list[Doubt]  # About it or a finding of it, left off the chart.

    @property
    def review(self) -> list[str]:
        """Every reason to look at this number."""
        return [
            *(self.finding.review if self.finding else ()),
            *(f"{other.name}: {reason}" for other in self.others for reason in other.review),
            *(doubt.text for doubt in self.doubts),
        ]


class Sort(NamedTuple):
    """A chart's treatments, or its diseases and other findings. Neither says anything of the other."""

    findings: list[Finding]
    assessed: list[str]  # The only classes of which "none found" may be said.

    @property
    def classes(self) -> list[str]:
        return sorted({found.name for found in self.findings})

    @property
    def unassessed(self) -> list[str]:
        """Classes that are on the chart, though the model is too weak at them to rule them out anywhere."""
        return [name for name in self.classes if name not in self.assessed]


def sorts_of(chart: Chart) -> tuple[Sort, Sort]:
    """The treatments, and the rest."""
    treatments, rest = (
        Sort(
            [found for found in chart.restorations if is_treatment(found.name) == wanted],
            [name for name in chart.restorations_assessed if is_treatment(name) == wanted],
        )
        for wanted in (True, False)
    )
    return treatments, rest


def places_of(found: Finding, chart: Chart) -> list[str]:
    """The numbers that a finding is shown at. An implant or a pontic is never on a natural tooth."""
    natural = {tooth.name for tooth in chart.teeth} if fills_a_gap(found.name) else ()
    return [number for number in found.teeth if number not in natural]


def status_of(found: Finding, chart: Chart) -> str:
    return FLAGGED if found.review or chart.out_of_scope else FOUND


def whole_jaws(numbers: Collection[str]) -> list[str]:
    """The `JAWS` whose permanent teeth are all among these."""
    return [jaw for jaw, row in JAWS.items() if all(number in numbers for number in row)]


def teeth_of(chart: Chart) -> list[Tooth]:
    """Every tooth that the chart names, by number. Out of scope, none counts as found or as not found."""
    listed: list[tuple[str, str, Finding | None]] = [
        *((found.name, status_of(found, chart), found) for found in chart.teeth),
        *((number, NOT_ASSESSED if chart.out_of_scope else NOT_FOUND, None) for number in chart.not_found),
        *((number, NOT_ASSESSED, None) for number in chart.not_assessed),
    ]
    placed = [(other, places_of(other, chart)) for other in chart.restorations]
    return [
        Tooth(
            name,
            status,
            found,
            [other for other, places in placed if name in places],
            [doubt for doubt in chart.doubts if name in numbers_of(doubt)],
        )
        for name, status, found in sorted(listed, key=lambda entry: entry[0])
    ]
