"""Findings by tooth: the finding head reads a crop of each charted tooth."""

from collections.abc import Sequence

import cv2
import numpy as np

from dental.anatomy.attachment import part_of
from dental.anatomy.chart import Doubt, Finding
from dental.anatomy.classes import describe, fits
from dental.anatomy.notation import NUMBERS
from dental.charting import doubts
from dental.charting.quality import unfit_for_findings
from dental.charting.runtime import Runner
from dental.charting.spec import Spec
from dental.charting.tooth_crops import crop_matrix, crops_of, in_upper_jaw, pasted
from dental.imaging.masks import Patch
from dental.imaging.read import Radiograph

OUTPUTS = ("findings", "masks")  # (teeth, kinds) and (teeth, kinds, rows, columns), as probabilities.


def outline(mask: np.ndarray, tooth: Finding, upper: bool) -> Patch:
    """A crop's mask in the radiograph. A faint one is cut lower, as the finding is known to be there."""
    x0, y0, x1, y1 = np.rint(tooth.box).astype(int).tolist()
    x0, y0 = min(x0, tooth.mask.x), min(y0, tooth.mask.y)
    x1, y1 = max(x1, tooth.mask.box[2]), max(y1, tooth.mask.box[3])
    smooth = cv2.GaussianBlur(mask, (5, 5), 1)
    seen = pasted(smooth, crop_matrix(np.array(tooth.box), upper), (x0, y0), (x1 - x0, y1 - y0))
    return Patch.tight(seen > seen.max() / 2, x0, y0)


def add_findings_by_tooth(
    findings: list[Finding],
    teeth: Sequence[Finding],
    numbers: Sequence[str],
    run: Runner,
    spec: Spec,
    picture: Radiograph,
) -> list[Doubt]:
    """Add what each tooth carries, and return the doubts: near misses, and an unfit picture.

    `numbers` are the teeth's likeliest, which tell their jaw. An outline that the detector found on the
    tooth is kept, and gets the more exact name.
    """
    if not (teeth and spec.by_tooth):
        return []
    boxes = np.array([tooth.box for tooth in teeth])
    upper = in_upper_jaw(numbers, boxes)
    chances, masks = run(crops := crops_of(picture, boxes, upper, spec.detail_size))
    fault = unfit_for_findings(picture, boxes, crops)
    unsure = [doubts.whole(fault, picture)] if fault else []
    for n, column in sorted(
        np.argwhere(chances >= spec.threshold - doubts.NEAR).tolist(), key=lambda at: -chances[*at]
    ):
        tooth, name, chance = teeth[n], spec.by_tooth[column], float(chances[n, column])
        there = [found for found in findings if tooth.name in found.teeth]
        if any(found.name == name for found in there):
            continue
        if vague := [found for found in there if fits(name, found.name) and len(found.teeth) == 1]:
            vague[0].name = name if chance >= spec.threshold else vague[0].name
            continue
        mask = None if name in spec.boxed else outline(masks[n, column], tooth, upper[n])
        outlined = bool(mask and mask.area)
        mask = mask if mask and outlined else part_of(tooth, describe(name).site, upper[n])
        found = Finding(
            name, chance, mask.box, mask, teeth=[tooth.name] * (tooth.name in NUMBERS), outlined=outlined
        )
        if chance < spec.threshold:
            unsure.append(doubts.left_out(found))
            continue
        if chance < spec.threshold + doubts.NEAR:
            found.review.append(doubts.FAINT)
        findings.append(found)
    return unsure
