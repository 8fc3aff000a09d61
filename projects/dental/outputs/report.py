"""report.html: each radiograph beside its odontogram."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from urllib.parse import quote, unquote_to_bytes

import cv2

from dental.anatomy.chart import Chart, Finding
from dental.anatomy.classes import fills_a_gap
from dental.anatomy.notation import NUMBERS, PRIMARY, Notation, written
from dental.anatomy.symbols import class_colour, symbol
from dental.outputs import odontogram
from dental.outputs.doubts import numbers_of, sort_doubts
from dental.outputs.overlay import window_of
from dental.outputs.plan import Job
from dental.outputs.spool import Spool, write_pieces
from dental.outputs.status import (
    JAWS,
    NOT_ASSESSED,
    Tooth,
    places_of,
    sorts_of,
    teeth_of,
    whole_jaws,
)

NOTATION_NAMES = {"fdi": "FDI", "universal": "Universal", "palmer": "Palmer"}


class Report:
    def __init__(
        self, path: Path, model: str, classes: Sequence[str], notation: Notation, cleanup: ExitStack
    ) -> None:
        import jinja2

        self._path = path
        self._numbered = not NUMBERS.isdisjoint(classes)
        # In the order of the page.
        self._groups = {name: Spool(path.parent, cleanup) for name in ("outside", "flagged", "clear")}
        self._failures, self._skipped = Spool(path.parent, cleanup), Spool(path.parent, cleanup)
        self._templates = jinja2.Environment(
            loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
            autoescape=True,
            undefined=jinja2.StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
            auto_reload=False,
        )
        self._templates.globals.update(model=model, notation=NOTATION_NAMES[notation])
        self._templates.filters.update(
            written=lambda name: written(name, notation),
            url=lambda name: quote(os.fsencode(name)),
            colour=lambda name: "#" + bytes(class_colour(name)[::-1]).hex(),
            symbol=symbol,
            numbers=numbers_of,
            by_jaw=lambda numbers: _by_jaw(list(numbers), notation),
            outline=_outline,
        )
        self._templates.tests.update(numbered=NUMBERS.__contains__, in_a_gap=fills_a_gap)

    def add(self, job: Job, chart: Chart) -> None:
        group = "outside" if chart.out_of_scope else "flagged" if chart.needs_review else "clear"
        teeth, (treatments, rest) = teeth_of(chart), sorts_of(chart)
        findings = [replace(found, teeth=places_of(found, chart)) for found in chart.findings]
        layout = odontogram.layout(primary=any(tooth.name in PRIMARY for tooth in teeth))
        unknown = {at.number: Tooth(at.number, NOT_ASSESSED, None, [], []) for at in layout.places}
        by_number = unknown | {tooth.name: tooth for tooth in teeth}
        case = self._templates.get_template("case.html").render(
            job=job,
            chart=chart,
            group=group,
            layout=layout,
            numbered=self._numbered
            and (not chart.teeth or any(tooth.name in NUMBERS for tooth in chart.teeth)),
            teeth=[tooth for tooth in teeth if tooth.finding or tooth.name in unknown],
            by_number=by_number,
            bridge_bars=odontogram.bridge_bars(layout.places, by_number),
            window=window_of(chart),
            doubts=sort_doubts(chart),
            findings=[(_keys(index, found), found) for index, found in enumerate(findings)],
            treatments=treatments,
            rest=rest,
        )
        self._groups[group].add(case)

    def add_failure(self, name: str, cause: str) -> None:
        self._failures.add(self._templates.get_template("failure.html").render(name=name, cause=cause))

    def add_skipped(self, job: Job) -> None:
        entry = self._templates.get_template("failure.html").render(name=job.name, cause=f"{job.skipped}.")
        self._skipped.add(entry)

    def write(self) -> None:
        page = self._templates.get_template("report.html")
        write_pieces(
            self._path, page.generate(groups=self._groups, failures=self._failures, skipped=self._skipped)
        )


def charts_in(report: Path) -> Iterator[str]:
    """The chart files that a report links to, relative to its folder."""
    if report.is_file():
        with open(report, "rb") as lines:
            for link in filter(None, map(re.compile(rb'<a href="(charts/[^"]+)"').search, lines)):
                yield os.fsdecode(unquote_to_bytes(link[1]))


def _keys(index: int, found: Finding) -> str:
    """What lights up together: a numbered tooth is its number, and a restoration includes its teeth."""
    return found.name if found.name in NUMBERS else " ".join([f"f{index}", *found.teeth])


def _by_jaw(numbers: list[str], notation: Notation) -> list[tuple[str, str]]:
    """The keys and the words for each of some teeth. A jaw that is there in full is named once."""
    jaws = whole_jaws(numbers)
    rest = [number for number in numbers if not any(number in JAWS[jaw] for jaw in jaws)]
    named = [(" ".join(JAWS[jaw]), f"all {len(JAWS[jaw])} {jaw} teeth") for jaw in jaws]
    return named + [(number, written(number, notation)) for number in rest]


def _outline(found: Finding) -> str:
    """An SVG path in the radiograph's pixels."""
    if not found.outlined:
        return "M{0:.0f} {1:.0f}H{2:.0f}V{3:.0f}H{0:.0f}Z".format(*found.box)
    parts = [cv2.approxPolyDP(p, 0.003 * cv2.arcLength(p, True), True) for p in found.mask.outlines()]
    return "".join(f"M{' '.join(map(str, part.ravel().tolist()))}Z" for part in parts)
