"""Where a chart's doubts are shown: over the whole picture, at one place in it, and at which teeth."""

from string import ascii_lowercase
from typing import NamedTuple

from dental.anatomy.chart import Chart, Doubt
from dental.anatomy.notation import NUMBERS


class Doubts(NamedTuple):
    general: list[Doubt]  # About the whole picture.
    local: dict[str, Doubt]  # By the tag that the overlay and the report give each: ?a, ?b and so on.


def sort_doubts(chart: Chart) -> Doubts:
    doubts = Doubts([], {})
    for doubt in chart.doubts:
        if doubt.general:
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
