"""Where each tooth stands in the drawn chart. The shapes themselves are in templates/teeth.svg."""

from collections.abc import Mapping, Sequence
from functools import cache
from itertools import accumulate, pairwise
from typing import NamedTuple

from dental.anatomy.notation import LOWER, LOWER_PRIMARY, PRIMARY, ROWS, UPPER, UPPER_PRIMARY
from dental.anatomy.symbols import symbol
from dental.outputs.status import Tooth

# From the central incisor backwards. A primary tooth stands in its successor's column.
COLUMN_WIDTHS = (29, 27, 29, 29, 29, 41, 40, 38)
COLUMN_ENDS = tuple(accumulate(COLUMN_WIDTHS, initial=3))
UPPER_SHAPES = ("incisor", "lateral", "canine", "forked", "premolar", "molar3", "molar3", "wisdom")
LOWER_SHAPES = ("lateral", "lateral", "canine", "premolar", "premolar", "molar2", "molar2", "wisdom")
TOOTH_LENGTH, LABEL_ROOM, BITE_GAP, PRIMARY_SCALE = 76, 28, 6, 0.66
CROWN_MIDDLE, BAR_GRIP = 12, 6  # From the biting edge; and how far a bridge bar enters a neighbour's column.


class Place(NamedTuple):
    """Lengths are from the chart's centre, where the midline crosses the bite."""

    number: str
    shape: str
    x: float
    width: int
    transform: str  # From the shape's own frame: the biting edge at 0, the root below, the back to the right.
    crown_y: float
    label_y: int
    note_y: int


class Layout(NamedTuple):
    half_width: int
    half_height: int
    places: list[Place]


@cache
def layout(primary: bool) -> Layout:
    """The permanent teeth, and with `primary` the primary ones between the two arches."""
    start = BITE_GAP + (round(PRIMARY_SCALE * TOOTH_LENGTH) + LABEL_ROOM if primary else 0)
    places = [_place(number, start) for number in UPPER + LOWER]
    places += [_place(number, BITE_GAP) for number in UPPER_PRIMARY + LOWER_PRIMARY if primary]
    return Layout(COLUMN_ENDS[-1] + 14, start + TOOTH_LENGTH + LABEL_ROOM, places)


def bridge_bars(places: Sequence[Place], teeth: Mapping[str, Tooth]) -> str:
    """An SVG path from each pontic into the tooth, implant or pontic on either side of it."""
    at, bars = {place.number: place for place in places}, []
    pontics = {n for n in at if any(symbol(other.name) == "pontic" for other in teeth[n].others)}
    for pair in (pair for row in ROWS for pair in pairwise(row) if not pontics.isdisjoint(pair)):
        if all(teeth[number].finding or teeth[number].others for number in pair):
            left, right = (at[number] for number in pair)
            start = left.x + (left.width / 2 - BAR_GRIP) * (left.number not in pontics)
            end = right.x - (right.width / 2 - BAR_GRIP) * (right.number not in pontics)
            bars.append(f"M{start:g} {left.crown_y:g}H{end:g}")
    return "".join(bars)


def _place(number: str, start: int) -> Place:
    column, upper = int(number[1]) - 1, number in UPPER + UPPER_PRIMARY
    across, down = -1 if number[0] in "1458" else 1, -1 if upper else 1
    scale = PRIMARY_SCALE if number in PRIMARY else 1
    shapes = UPPER_SHAPES if upper else LOWER_SHAPES
    shape = shapes[5 if number in PRIMARY and column >= 3 else column]
    x = across * (COLUMN_ENDS[column] + COLUMN_WIDTHS[column] / 2)
    label = round(start + scale * TOOTH_LENGTH + 8)
    transform = f"matrix({across * scale} 0 0 {down * scale} {x:g} {down * start})"
    crown_y = down * (start + scale * CROWN_MIDDLE)
    return Place(
        number, shape, x, COLUMN_WIDTHS[column], transform, crown_y, down * label, down * (label + 12)
    )
