"""One chart as the templates take it, for the report and the review page alike."""

import os
from dataclasses import replace
from functools import cache
from typing import TYPE_CHECKING, Any, NamedTuple
from urllib.parse import quote

import cv2

from dental.anatomy.chart import Chart, Doubt, Finding
from dental.anatomy.classes import fills_a_gap
from dental.anatomy.notation import NUMBERS, PRIMARY, TOOTH, Notation, reading_order, written
from dental.anatomy.symbols import class_colour, symbol
from dental.outputs import odontogram
from dental.outputs.doubts import numbers_of, sort_doubts
from dental.outputs.status import JAWS, NOT_ASSESSED, Tooth, places_of, sorts_of, teeth_of, whole_jaws

if TYPE_CHECKING:
    import jinja2

NOTATION_NAMES = {"fdi": "FDI", "universal": "Universal", "palmer": "Palmer"}
BADGES = {
    "flagged": "Needs review",
    "outside": "Outside the model’s scope",
    "failed": "No chart",
    "clear": "Nothing flagged",
    "reviewed": "Reviewed by a person",
}


class Check(NamedTuple):
    """One thing for a person to look at: a doubt, or a flagged tooth or finding."""

    keys: str  # Its own key, and those of whatever lights up with it.
    tag: str
    heading: str
    text: str
    subject: Doubt | Finding

    @property
    def key(self) -> str:
        return self.keys.partition(" ")[0]


def key_of(index: int, found: Finding) -> str:
    """What a page calls one of `chart.findings`."""
    return found.name if found.name in NUMBERS else f"f{index}"


def keyed(chart: Chart, notation: Notation) -> list[tuple[str, Finding]]:
    """Teeth, then findings, in the notation's order. A finding lights up with the teeth it is shown at."""
    pairs = []
    for index, found in enumerate(chart.findings):
        places = sorted(places_of(found, chart), key=lambda number: reading_order(number, notation))
        order = index >= len(chart.teeth), reading_order(places[0] if places else found.name, notation)
        shown = found if places == found.teeth else replace(found, teeth=places)
        pairs.append((order, " ".join([key_of(index, found), *places]), shown))
    return [(keys, found) for _, keys, found in sorted(pairs, key=lambda entry: entry[0])]


def title(found: Finding, notation: Notation) -> str:
    words = ["Unnumbered tooth" if found.name == TOOTH else written(found.name, notation)]
    words += [f"or {written(found.alternative, notation)}"] if found.alternative else []
    if found.teeth:
        numbers = ", ".join(written(number, notation) for number in found.teeth)
        words += ["in place of" if fills_a_gap(found.name) else "on", numbers]
    return " ".join(words)


def checks_of(chart: Chart, notation: Notation) -> list[Check]:
    if chart.out_of_scope:
        return []
    doubts = sort_doubts(chart)
    checks = [Check(f"g{n}", "", "Whole picture", d.text, d) for n, d in enumerate(doubts.general, 1)]
    for tag, doubt in doubts.local.items():
        numbers = numbers_of(doubt)
        where = "at " + ", ".join(written(number, notation) for number in numbers) if numbers else ""
        checks.append(Check(" ".join([tag, *numbers]), tag, where, doubt.text, doubt))
    return checks + [
        Check(keys, "", title(found, notation), " ".join(found.review), found)
        for keys, found in keyed(chart, notation)
        if found.review
    ]


def case_context(chart: Chart, notation: Notation, numbered: bool) -> dict[str, Any]:
    """Without `numbered`, there is no odontogram."""
    teeth, (treatments, rest) = teeth_of(chart), sorts_of(chart)
    layout = odontogram.layout(primary=any(tooth.name in PRIMARY for tooth in teeth))
    unknown = {at.number: Tooth(at.number, NOT_ASSESSED, None, [], []) for at in layout.places}
    by_number = unknown | {tooth.name: tooth for tooth in teeth}
    return dict(
        chart=chart,
        layout=layout,
        numbered=numbered,
        teeth=[tooth for tooth in teeth if tooth.finding or tooth.name in unknown],
        by_number=by_number,
        bridge_bars=odontogram.bridge_bars(layout.places, by_number),
        checks=checks_of(chart, notation),
        findings=keyed(chart, notation),
        treatments=treatments,
        rest=rest,
    )


def colour_of(name: str) -> str:
    return "#" + bytes(class_colour(name)[::-1]).hex()


def svg_path(found: Finding) -> str:
    """In the radiograph's pixels."""
    if not found.outlined:
        return "M{0:.0f} {1:.0f}H{2:.0f}V{3:.0f}H{0:.0f}Z".format(*found.box)
    parts = [cv2.approxPolyDP(p, 0.003 * cv2.arcLength(p, True), True) for p in found.mask.outlines()]
    return "".join(f"M{' '.join(map(str, part.ravel().tolist()))}Z" for part in parts)


def _by_jaw(numbers: list[str], notation: Notation) -> list[tuple[str, str]]:
    """The keys and the words for each of some teeth. A jaw that is there in full is named once."""
    jaws = whole_jaws(numbers)
    rest = [number for number in numbers if not any(number in JAWS[jaw] for jaw in jaws)]
    rest.sort(key=lambda number: reading_order(number, notation))
    named = [(" ".join(JAWS[jaw]), f"all {len(JAWS[jaw])} {jaw} teeth") for jaw in jaws]
    return named + [(number, written(number, notation)) for number in rest]


@cache
def templates(notation: Notation, *packages: str) -> "jinja2.Environment":
    """This package's templates, and those of other `packages`."""
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.ChoiceLoader([jinja2.PackageLoader(name) for name in ("dental.outputs", *packages)]),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.globals.update(notation=NOTATION_NAMES[notation], badges=BADGES)
    environment.filters.update(
        written=lambda name: written(name, notation),
        named=lambda found: title(found, notation),
        url=lambda name: quote(os.fsencode(name)),
        colour=colour_of,
        symbol=symbol,
        by_jaw=lambda numbers: _by_jaw(list(numbers), notation),
        outline=svg_path,
    )
    environment.tests.update(
        numbered=NUMBERS.__contains__, in_a_gap=fills_a_gap, doubt=lambda value: isinstance(value, Doubt)
    )
    return environment
