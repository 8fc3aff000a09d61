"""Single teeth from masks of tissues, given a point or two in each tooth."""

from collections.abc import Sequence

import cv2
import numpy as np

SEAM = 5  # Pixels. Tissues were painted one by one, and leave cracks narrower than this between them.
LEVELS = 12


def closed(mask: np.ndarray) -> np.ndarray:
    return cv2.morphologyEx(mask.astype(np.uint8), cv2.MORPH_CLOSE, np.ones((SEAM, SEAM), np.uint8))


def depth(mask: np.ndarray) -> np.ndarray:
    return cv2.distanceTransform(closed(mask), cv2.DIST_L2, 5)


def flood(owners: np.ndarray, height: np.ndarray) -> None:
    """Hand out the pixels above zero, highest first, so that owners meet in the valleys."""
    steps = [cv2.getStructuringElement(shape, (3, 3)) for shape in (cv2.MORPH_CROSS, cv2.MORPH_RECT)]
    for level in height.max() * np.linspace(1, 0, LEVELS + 1)[1:] ** 2:
        free = ((height > level) & (owners == 0)).astype(np.uint8)
        while cv2.countNonZero(reached := cv2.multiply(cv2.dilate(owners, steps[0]), free)):
            owners += reached
            free[reached > 0] = 0
            steps.reverse()  # In turn, they grow nearly in circles.


def cut_apart(
    whole: np.ndarray, core: np.ndarray, seeds: Sequence[Sequence[Sequence[int]]]
) -> list[np.ndarray]:
    """One mask for each list of points. The `core`, all but enamel, seldom touches and is cut first."""
    owners = np.zeros(whole.shape, np.uint8)
    for owner, points in enumerate(seeds, 1):
        cv2.polylines(owners, [np.array([points[0], *points], np.int32)], False, owner, SEAM)
    owners *= closed(whole)
    inner = depth(core)
    flood(owners, inner * (inner > SEAM))
    flood(owners, depth(whole))
    return [owners == owner for owner in range(1, len(seeds) + 1)]
