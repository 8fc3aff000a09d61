"""Where a chart's doubts are shown: over the whole picture, at one place in it, and at which teeth."""

from string import ascii_lowercase
from typing import NamedTuple

from dental.anatomy.chart import Chart, Doubt
from dental.anatomy.notation import NUMBERS

# A box around all teeth is the radiograph's field only if it is clearly more than one tooth's place.
SEVERAL_TEETH, SMALLEST_FIELD = 4, 0.05


class Doubts(NamedTuple):
    general: list[Doubt]  # About the whole picture.
    local: dict[str, Doubt]  # By the tag that the overlay and the report give each: ?a, ?b and so on.


def sort_doubts(chart: Chart) -> Doubts:
    doubts = Doubts([], {})
    for doubt in chart.doubts:
        if _is_general(doubt, chart):
            doubts.general.append(doubt)
        else:
            rounds, letter = divmod(len(doubts.local), len(ascii_lowercase))
            doubts.local["?" + ascii_lowercase[letter] * (rounds + 1)] = doubt
    return doubts


def numbers_of(doubt: Doubt) -> list[str]:
    """The possible tooth's number, or the numbers at which the possible finding would be charted."""
    if not doubt.left_out:
        return []
    return [doubt.left_out.name] if doubt.left_out.name in NUMBERS else doubt.left_out.teeth


def _is_general(doubt: Doubt, chart: Chart) -> bool:
    if doubt.left_out:
        return False
    x0, y0, x1, y1 = doubt.box
    share = (x1 - x0) * (y1 - y0) / (chart.width * chart.height)
    holds_all = all(
        x0 <= (left + right) / 2 <= x1 and y0 <= (top + bottom) / 2 <= y1
        for left, top, right, bottom in (tooth.box for tooth in chart.teeth)
    )
    return share > 0.5 or (holds_all and (share > SMALLEST_FIELD or len(chart.teeth) >= SEVERAL_TEETH))
