"""Where a finding belongs on a chart: on which teeth, or in which gap."""

from collections.abc import Sequence

import cv2
import numpy as np

from dental.anatomy.chart import Finding
from dental.anatomy.classes import Site, describe
from dental.anatomy.notation import LOWER, UPPER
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


def _middle(found: Finding) -> np.ndarray:
    return np.add(found.box[:2], found.box[2:]) / 2


def gap_of(replacement: Finding, teeth: Sequence[Finding]) -> str | None:
    """The missing tooth whose place it takes, judged by the teeth on either side. None if that is unclear."""
    x, y = _middle(replacement)
    nearest: tuple[float, str | None] = np.inf, None
    for row in (UPPER, LOWER):
        known = sorted({row.index(tooth.name): tooth for tooth in teeth if tooth.name in row}.items())
        if len(known) < 2:
            continue
        places = [place for place, _ in known]
        xs, ys = np.transpose([_middle(tooth) for _, tooth in known])
        width, height = np.median([np.subtract(tooth.box[2:], tooth.box[:2]) for _, tooth in known], 0)
        # Beyond the last tooth, the row goes on at its usual spacing.
        spaced = [xs[0] - (places[0] + 1) * width, *xs, xs[-1] + (len(row) - places[-1]) * width]
        for place in set(range(len(row))) - set(places):
            across = (np.interp(place, [-1, *places, len(row)], spaced) - x) / width
            down = (np.interp(place, places, ys) - y) / height
            if abs(across) < 1 and abs(down) < 0.7:
                nearest = min(nearest, (float(np.hypot(across, 2 * down)), row[place]))
    return nearest[1]


def attach(found: Finding, teeth: Sequence[Finding]) -> list[str]:
    """The numbers to chart a finding at, given the numbered teeth."""
    if describe(found.name).site is Site.GAP:
        return [gap] if (gap := gap_of(found, teeth)) else []
    return [teeth[index].name for index in teeth_under(found.mask, [tooth.mask for tooth in teeth])]


def part_of(tooth: Finding, site: Site | None, upper: bool) -> Patch:
    """The crown or the root of a tooth, roughly, or else all of it."""
    rows = np.linspace(0, 1, len(tooth.mask.pixels))[:, None]
    crown = rows >= 0.6 if upper else rows <= 0.4
    wanted = crown if site is Site.CROWN else ~crown if site is Site.ROOT else True
    part = Patch.tight(tooth.mask.pixels & wanted, tooth.mask.x, tooth.mask.y)
    return part if part.area else tooth.mask
