"""Changing tooth numbers on a chart, so that none is used twice and each finding stays with its tooth.

Messages write an FDI number in braces, for the caller to put into the reader's notation.
"""

from collections.abc import Collection, Iterable, Mapping

from dental.anatomy.attachment import teeth_under
from dental.anatomy.chart import Chart, Finding
from dental.anatomy.classes import fills_a_gap, is_tooth, mirror
from dental.anatomy.notation import LOWER, LOWER_PRIMARY, NUMBERS, PRIMARY, ROWS, TOOTH, UPPER, UPPER_PRIMARY
from dental.charting.doubts import FAINT, KIND, PRESENCE, WEAK
from dental.errors import DentalError

# A half turn of the picture exchanges the jaws and the sides.
OPPOSITE = {
    a: b
    for upper, lower in ((UPPER, LOWER), (UPPER_PRIMARY, LOWER_PRIMARY))
    for a, b in zip(upper + lower, lower[::-1] + upper[::-1], strict=True)
}


class NumberTaken(DentalError):
    """Two teeth could exchange their numbers instead."""


def braced(numbers: Iterable[str]) -> str:
    return ", ".join(f"{{{number}}}" for number in numbers)


def holders(chart: Chart) -> dict[str, Finding]:
    """What has each number: a tooth, an implant or a pontic."""
    replaced = {n: found for found in chart.restorations if fills_a_gap(found.name) for n in found.teeth}
    return replaced | {tooth.name: tooth for tooth in chart.teeth if tooth.name in NUMBERS}


def number_of(found: Finding) -> str | None:
    """The number that it holds."""
    if found.name in NUMBERS:
        return found.name
    return found.teeth[0] if fills_a_gap(found.name) and found.teeth else None


def findings_on(chart: Chart, tooth: Finding) -> list[Finding]:
    """An unnumbered tooth's findings are known only by where they lie."""
    others = [found for found in chart.restorations if not fills_a_gap(found.name)]
    if tooth.name in NUMBERS:
        return [found for found in others if tooth.name in found.teeth]
    masks = [other.mask for other in chart.teeth]
    return [
        found
        for found in others
        if not found.teeth and any(chart.teeth[n] is tooth for n in teeth_under(found.mask, masks))
    ]


def decided(found: Finding) -> Finding:
    """A person has settled it."""
    found.review, found.alternative, found.score = [], None, 1.0
    return found


def _rename(chart: Chart, new: Mapping[str, str]) -> None:
    left_out = [doubt.left_out for doubt in chart.doubts if doubt.left_out]
    for tooth in chart.teeth:
        tooth.name = new.get(tooth.name, tooth.name)
    for found in chart.restorations + left_out:
        found.teeth = [name for number in found.teeth if (name := new.get(number, number)) in NUMBERS]


def _move(chart: Chart, new: Mapping[str, str]) -> None:
    for number, found in holders(chart).items():
        if number in new:  # Whether it is there at all is another question.
            other = [reason for reason in found.review if reason in (PRESENCE, FAINT, KIND, WEAK)]
            decided(found).review = other
    _rename(chart, new)


def renumber(chart: Chart, found: Finding, number: str | None, exchange: bool = False) -> None:
    """Give a tooth, an implant or a pontic a number, or none; or put another finding on that tooth."""
    old, other = number_of(found), holders(chart).get(number or "")
    if not (is_tooth(found.name) or fills_a_gap(found.name)):
        if number and not (other and is_tooth(other.name)):
            raise DentalError(f"There is no tooth {braced([number])} to carry it.")
        decided(found).teeth = [number] if number else []
    elif number and other and other is not found:
        if not exchange:
            raise NumberTaken(f"{braced([number])} is in use. Shift the run, or exchange the two numbers.")
        if old:
            _move(chart, {old: number, number: old})
        else:
            renumber(chart, other, None)
            renumber(chart, found, number)
    elif old:
        _move(chart, {old: number or TOOTH})
    elif number:
        for carried in findings_on(chart, found) if found.name == TOOTH else [found]:
            carried.teeth = [number]
        decided(found).name = number if found.name == TOOTH else found.name


def row_of(number: str) -> tuple[str, ...]:
    return next(row for row in ROWS if number in row)


def run_behind(chart: Chart, number: str) -> list[str]:
    """A tooth and those behind it, up to the first gap."""
    run, held = [number], holders(chart)
    while (behind := f"{number[0]}{int(run[-1][1]) + 1}") in held:
        run.append(behind)
    return run


def shift(chart: Chart, numbers: Collection[str], step: int) -> dict[str, str]:
    """Move each number by one along its row, to the right for 1. Those in the way are pushed to a gap."""
    held, new = holders(chart), dict[str, str]()
    for number in filter(held.__contains__, numbers):
        row = row_of(number)
        while number in held and number not in new:
            if not 0 <= (place := row.index(number) + step) < len(row):
                raise DentalError(f"There is no number beyond {braced([number])}. Remove a tooth first.")
            new[number], number = row[place], row[place]
    _move(chart, new)
    return dict(sorted(new.items(), key=lambda pair: row_of(pair[0]).index(pair[0])))


def reflect(chart: Chart, half_turn: bool) -> None:
    """Swap the sides, as the picture is mirrored; or the jaws too, as it is upside down."""
    new = OPPOSITE if half_turn else {number: mirror(number) for number in NUMBERS}
    _rename(chart, new)
    left_out = [doubt.left_out for doubt in chart.doubts if doubt.left_out]
    for found in chart.restorations + left_out:
        found.name = new.get(found.name) or mirror(found.name)
    for tooth in chart.teeth:
        tooth.alternative = new.get(tooth.alternative or "")
    chart.not_found = [new[number] for number in chart.not_found]
    chart.not_assessed = [new[number] for number in chart.not_assessed]
    if half_turn:
        chart.turned = (chart.turned + 180) % 360
    else:
        chart.mirrored = not chart.mirrored


def settle(chart: Chart, before: Collection[str]) -> None:
    """Put each number in exactly one list again. `before` are those that the teeth had until now."""
    present = {tooth.name for tooth in chart.teeth}
    listed = {*chart.not_found, *chart.not_assessed}
    # A primary number that was typed by mistake must not become a missing tooth.
    freed = {n for n in NUMBERS.intersection(before) if n not in PRIMARY or not listed.isdisjoint(PRIMARY)}
    missing = freed | set(chart.not_found) | holders(chart).keys()
    if chart.modality == "bitewing":  # Only a gap between two teeth is surely within the field.
        for number in freed - set(chart.not_found) - holders(chart).keys():
            row, place = row_of(number), row_of(number).index(number)
            if present.isdisjoint(row[:place]) or present.isdisjoint(row[place:]):
                missing.remove(number)
    chart.not_found = sorted(missing - present)
    chart.not_assessed = sorted((listed | freed) - missing - present)
    chart.teeth.sort(key=lambda tooth: tooth.name)
    chart.restorations.sort(key=lambda found: (found.name, found.teeth))
