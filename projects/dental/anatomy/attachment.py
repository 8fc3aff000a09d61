"""Where a finding belongs on a chart: on which teeth, or in which gap."""

from collections.abc import Mapping, Sequence

import cv2
import numpy as np

from dental.anatomy.chart import Finding
from dental.anatomy.classes import COMMON_NAMES, PONTIC, Site
from dental.anatomy.notation import LOWER, UPPER
from dental.anatomy.numbering import best_in_order
from dental.imaging.masks import Patch


def _reaching(tooth: Patch, downwards: bool, reach: int) -> Patch:
    """A tooth drawn out by `reach` pixels."""
    pixels = np.pad(tooth.pixels, ((0, reach) if downwards else (reach, 0), (0, 0))).view(np.uint8)
    longer = cv2.dilate(pixels, np.ones((reach + 1, 1), np.uint8), anchor=(0, reach if downwards else 0))
    return Patch(tooth.x, tooth.y if downwards else tooth.y - reach, longer.view(bool))


def teeth_under(restoration: Patch, teeth: Sequence[Patch]) -> list[int]:
    """Indices of the teeth that carry it: one for a filling, several for a bridge.

    Some labellers end a tooth's outline where its crown or filling begins, so each tooth is first drawn out
    towards the restoration. The one that then covers most of it counts, and so do others of that jaw of
    which it covers a good part. A neighbour whose outline merely overlaps does not.
    """
    x0, y0, x1, y1 = restoration.box
    shared, above = {}, {}
    for index, tooth in enumerate(teeth):
        left, top, right, bottom = tooth.box
        reach = min(y1 - y0, (bottom - top) * 2 // 5)
        if left < x1 and x0 < right and top - reach < y1 and y0 < bottom + reach:
            above[index] = top + bottom < y0 + y1
            shared[index] = restoration.overlap(_reaching(tooth, above[index], reach))
    main = max(shared, key=lambda index: shared[index] + restoration.overlap(teeth[index]), default=None)
    return [
        index
        for index, pixels in shared.items()
        if (index == main and pixels >= 0.25 * restoration.area)
        or (main is not None and above[index] == above[main] and pixels >= 0.2 * teeth[index].area)
    ]


def gaps_of(
    replacements: Sequence[Finding], teeth: Sequence[Finding], expected: Mapping[str, np.ndarray]
) -> list[str | None]:
    """The missing tooth whose place each takes, given the box that every number would have.

    No two get one number, and they keep their order among the teeth. None where no gap is near enough.
    """
    present = {tooth.name: tooth.box for tooth in teeth}
    gaps = {number: box for number, box in expected.items() if number not in present}
    numbers: list[str | None] = [None] * len(replacements)
    if not (replacements and gaps):
        return numbers
    names, boxes = list(gaps), np.array(list(gaps.values()))
    upper, sides = np.isin(names, UPPER), boxes[:, 2:] - boxes[:, :2]
    middles = np.array([np.add(found.box[:2], found.box[2:]) / 2 for found in replacements])
    across, down = np.moveaxis((middles[:, None] - (boxes[:, :2] + boxes[:, 2:]) / 2) / sides, 2, 0)
    # A pontic stands where the crown was, and an implant where the root was.
    lift = np.array(
        [0.3 if COMMON_NAMES.get(found.name, found.name) == PONTIC else -0.15 for found in replacements]
    )
    down = down - lift[:, None] * np.where(upper, 1, -1)
    gain = 2.5 - across**2 - (down / 0.4) ** 2
    nearest = [names[gap] for gap in gain.argmax(1)]
    for row in (UPPER, LOWER):
        members = [n for n in np.argsort(middles[:, 0]).tolist() if nearest[n] in row]
        free = [names.index(number) for number in row if number in gaps]
        for number in present.keys() & set(row):
            x0, _, x1, _ = present[number]
            before = [name in row[: row.index(number)] for name in names]
            after = [name in row[row.index(number) :] for name in names]
            gain[np.ix_(middles[:, 0] > x0 + 0.75 * (x1 - x0), before)] = -9
            gain[np.ix_(middles[:, 0] < x0 + 0.25 * (x1 - x0), after)] = -9
        for member, gap in best_in_order(gain[np.ix_(members, free)]).items():
            numbers[members[member]] = names[free[gap]]
    return numbers


def part_of(tooth: Finding, site: Site | None, upper: bool) -> Patch:
    """The crown or the root of a tooth, roughly, or else all of it."""
    rows = np.linspace(0, 1, len(tooth.mask.pixels))[:, None]
    crown = rows >= 0.6 if upper else rows <= 0.4
    wanted = crown if site is Site.CROWN else ~crown if site is Site.ROOT else True
    part = Patch.tight(tooth.mask.pixels & wanted, tooth.mask.x, tooth.mask.y)
    return part if part.area else tooth.mask
