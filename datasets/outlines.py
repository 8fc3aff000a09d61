"""Outlines for findings that are known to be there, but were labelled only by their tooth or by a point.

Nothing here decides whether a tooth has a finding. Each function gives None where the picture shows no clear
edge, and training then learns the kind without an outline. Pictures are float32 in 0..1, of `SIZE`.
"""

from collections.abc import Collection

import cv2
import numpy as np

from dental.anatomy.classes import DIRECT, IMPLANT, INDIRECT, ROOT_CANAL
from dental.imaging.masks import Patch

SIZE = 1500, 760  # About 0.18 mm a pixel.
MARGIN = 12
LEAST_EDGE = 0.008  # The mean gradient along an outline, in grey levels of 0..1 for each pixel.


def disc(width: int, height: int | None = None) -> np.ndarray:
    shape = cv2.MORPH_RECT if height == 1 else cv2.MORPH_ELLIPSE
    return cv2.getStructuringElement(shape, (width, height or width))


def morphed(mask: np.ndarray, operation: int, width: int, height: int | None = None) -> np.ndarray:
    return cv2.morphologyEx(mask.astype(np.uint8), operation, disc(width, height)).astype(bool)


def labelled(mask: np.ndarray) -> tuple[int, np.ndarray]:
    return cv2.connectedComponents(mask.astype(np.uint8))


def touching(mask: np.ndarray, seeds: np.ndarray, least: int = 1) -> np.ndarray:
    """The parts of a mask that hold at least this many of the seeds."""
    count, parts = labelled(mask)
    return mask & (np.bincount(parts[seeds & mask], minlength=count) >= least)[parts]


def sharpest(
    grey: np.ndarray, allowed: np.ndarray, low: float, high: float, opening: int
) -> np.ndarray | None:
    """The region above some level between these two whose edge is steepest."""
    slope = np.hypot(*np.gradient(grey))
    inner, best, steepest = morphed(allowed, cv2.MORPH_ERODE, 3), None, LEAST_EDGE
    for level in np.linspace(low, high, 9):
        region = morphed(allowed & (grey > level), cv2.MORPH_OPEN, opening)
        region = touching(region, grey > (level + grey[allowed].max()) / 2 - 0.03, 4)
        edge = morphed(region, cv2.MORPH_GRADIENT, 3) & inner
        if edge.sum() >= 12 and (steepness := np.sqrt(slope[edge]).mean() ** 2) > steepest:
            best, steepest = region, steepness
    return best


def filling(grey: np.ndarray, tooth: np.ndarray, depth: np.ndarray) -> np.ndarray | None:
    crown = morphed(tooth, cv2.MORPH_DILATE, 7) & (depth < 0.5)
    core = morphed(tooth, cv2.MORPH_ERODE, 5) & (depth < 0.36)
    if core.sum() < 50:
        return None
    dentine, peak = np.percentile(grey[core], (25, 99.5))
    found = sharpest(grey, crown, dentine + 0.5 * (peak - dentine), dentine + 0.9 * (peak - dentine), 5)
    if found is None or not (found := touching(found, core, 12)).any():
        return None
    # A neighbour's filling reaches only the rim.
    count, parts = labelled(found)
    inside = np.bincount(parts[tooth], minlength=count) / np.bincount(parts.ravel(), minlength=count)
    found &= (inside > 0.6)[parts]
    return found if found.any() and np.median(depth[found]) < 0.3 else None  # Deeper, it is a post or bone.


def crown(grey: np.ndarray, tooth: np.ndarray, depth: np.ndarray) -> np.ndarray | None:
    allowed = morphed(tooth, cv2.MORPH_DILATE, 9) & (depth < 0.58)
    root, top = tooth & (depth > 0.6), tooth & (depth < 0.4)
    if min(root.sum(), top.sum()) < 30:
        return None
    low, peak = np.median(grey[root]), np.percentile(grey[top], 90)
    found = sharpest(grey, allowed, low + 0.4 * (peak - low), low + 0.8 * (peak - low), 11)
    return found if found is not None and (found & top).sum() > 0.35 * top.sum() else None


def root_filling(
    grey: np.ndarray, tooth: np.ndarray, depth: np.ndarray, taken: np.ndarray
) -> np.ndarray | None:
    """Bright threads along the root, below whatever fills the crown."""
    ridges = cv2.morphologyEx(cv2.blur(grey, (1, 5)), cv2.MORPH_TOPHAT, disc(17, 3))
    root = tooth & (depth > 0.36) & ~morphed(taken, cv2.MORPH_DILATE, 3)
    core = morphed(tooth, cv2.MORPH_ERODE, 7) & root
    if core.sum() < 50 or (peak := np.percentile(ridges[core], 97)) < 0.04:
        return None
    crest = cv2.dilate(ridges, disc(9, 3))  # A thread is as wide as it is at half its height.
    found = root & (ridges > min(0.33 * peak, 0.045)) & (ridges > 0.5 * crest)
    found = touching(morphed(found, cv2.MORPH_OPEN, 1, 5), core & (ridges > 0.7 * peak), 14)
    return found if found.any() else None


def _window(box: tuple[int, int, int, int], margin: int) -> tuple[int, int, int, int]:
    x0, y0, x1, y1 = np.clip(np.add(box, (-margin, -margin, margin, margin)), 0, SIZE * 2).tolist()
    return x0, y0, x1, y1


def on_tooth(picture: np.ndarray, tooth: Patch, upper: bool, kinds: Collection[str]) -> dict[str, Patch]:
    """The outline of each of these kinds, where it is clear."""
    x0, y0, x1, y1 = box = _window(tooth.box, MARGIN)
    grey, mask = cv2.GaussianBlur(picture[y0:y1, x0:x1], (0, 0), 1), tooth.within(box)
    # The share of the way from the biting edge to the apex, along the tooth's own axis.
    y, x = np.indices(mask.shape)
    moments = cv2.moments(mask.astype(np.uint8))
    lean = np.clip(moments["mu11"] / max(moments["mu02"], 1), -0.6, 0.6)
    along = (y + lean * x) * (-1 if upper else 1)
    depth = (along - along[mask].min()) / max(np.ptp(along[mask]), 1)
    found = {INDIRECT: crown(grey, mask, depth) if INDIRECT in kinds else None}
    # A filling beside a crown cannot be told from it by brightness.
    found[DIRECT] = filling(grey, mask, depth) if DIRECT in kinds and INDIRECT not in kinds else None
    taken = np.any([np.zeros_like(mask), *(part for part in found.values() if part is not None)], 0)
    found[ROOT_CANAL] = root_filling(grey, mask, depth, taken) if ROOT_CANAL in kinds else None
    return {kind: Patch.tight(part, x0, y0) for kind, part in found.items() if part is not None}


def at_point(picture: np.ndarray, kind: str, x: float, y: float, reach: float) -> Patch | None:
    """An implant's fixture, or a pontic, around its middle. `reach` is half the way to the next one."""
    half = (min(reach, 34), 42) if kind == IMPLANT else (min(reach, 24), 32)
    x0, y0, x1, y1 = _window(
        (round(x - half[0]), round(y - half[1]), round(x + half[0]), round(y + half[1])), 0
    )
    grey = cv2.GaussianBlur(picture[y0:y1, x0:x1], (0, 0), 1.2)
    rows, columns = np.indices(grey.shape)
    near = np.hypot(columns - (x - x0), (rows - (y - y0)) / (2 if kind == IMPLANT else 1)) < 8
    metal, around = np.percentile(grey[near], 70), np.percentile(grey, 20)
    if metal - around < 0.08:
        return None
    bright = morphed(
        grey > around + (0.55 if kind == IMPLANT else 0.45) * (metal - around), cv2.MORPH_CLOSE, 7
    )
    if kind == IMPLANT:
        bright &= morphed(_axis(bright & (np.abs(rows - (y - y0)) < 22), near), cv2.MORPH_DILATE, 31, 1)
    else:
        bright &= disc(x1 - x0, y1 - y0).astype(bool)
    found = touching(morphed(bright, cv2.MORPH_OPEN, 7), near, 20)
    return Patch.tight(found, x0, y0) if found.sum() > 200 else None


def _axis(middle: np.ndarray, seeds: np.ndarray) -> np.ndarray:
    """The line through the middle of each row of the part at the seeds, so as to leave a crown out."""
    rows, columns = np.nonzero(touching(morphed(middle, cv2.MORPH_OPEN, 7), seeds))
    line = np.zeros_like(middle)
    if len(set(rows.tolist())) > 5:
        every = np.arange(len(line))
        line[
            every,
            np.rint(np.polyval(np.polyfit(rows, columns, 1), every)).astype(int).clip(0, line.shape[1] - 1),
        ] = 1
    return line
