"""Where the permanent teeth would stand in a radiograph, judged from those that are there."""

from collections.abc import Sequence

import numpy as np

from dental.anatomy.chart import Finding
from dental.anatomy.notation import LOWER, UPPER

ARCH = UPPER + LOWER
# Medians of 288 panoramics, from the central incisor backwards, as shares of the picture: the distance of
# a tooth's middle from the midline and from the bite, and its box's width and height.
_UPPER = [
    [0.020, 0.055, 0.090, 0.122, 0.153, 0.192, 0.237, 0.274],
    [-0.112, -0.115, -0.129, -0.121, -0.124, -0.127, -0.146, -0.174],
    [0.042, 0.035, 0.041, 0.040, 0.039, 0.055, 0.052, 0.052],
    [0.233, 0.223, 0.250, 0.219, 0.212, 0.203, 0.199, 0.170],
]
_LOWER = [
    [0.012, 0.039, 0.071, 0.104, 0.138, 0.185, 0.238, 0.285],
    [0.112, 0.117, 0.130, 0.121, 0.113, 0.092, 0.061, 0.014],
    [0.028, 0.033, 0.040, 0.041, 0.049, 0.079, 0.083, 0.076],
    [0.170, 0.186, 0.222, 0.210, 0.213, 0.213, 0.195, 0.160],
]
BITE = 0.5, 0.545  # Where the midline crosses it.
USUAL = np.concatenate(
    [half for jaw in map(np.transpose, (_UPPER, _LOWER)) for half in (jaw[::-1] * (-1, 1, 1, 1), jaw)]
)
DRIFT = 0.005  # Of one tooth against its neighbours.


def _covariances() -> tuple[np.ndarray, np.ndarray]:
    """How mouths vary, across and down: in place, size, tilt and curve, and smoothly along each jaw."""
    x, y = USUAL[:, :2].T
    jaw = np.repeat([-1, 1], len(UPPER))
    along = np.exp(-((x[:, None] - x) ** 2) / (2 * 0.08**2)) * (jaw[:, None] == jaw)
    across = 0.2**2 + 0.12**2 * np.outer(x, x) + 0.012**2 * along
    down = (
        0.2**2 + 0.1**2 * (np.outer(x, x) + np.outer(y, y)) + 0.6**2 * np.outer(x**2, x**2) + 0.015**2 * along
    )
    return across, down


COVARIANCES = _covariances()


def expected_boxes(teeth: Sequence[Finding], frame: np.ndarray) -> dict[str, np.ndarray]:
    """A box for every permanent number, by Gaussian process regression on the teeth found.

    Their sizes give the scale. With few or none, the `frame` of a whole panoramic does.
    """
    known = [tooth for tooth in teeth if tooth.name in ARCH]
    rows, boxes = [ARCH.index(tooth.name) for tooth in known], np.reshape([t.box for t in known], (-1, 4))
    sides = np.subtract(frame[2:], frame[:2])
    scale = np.median([sides, *((boxes[:, 2:] - boxes[:, :2]) / USUAL[rows, 2:])], 0)
    centres = frame[:2] + sides * BITE + USUAL[:, :2] * scale
    misses = (boxes[:, :2] + boxes[:, 2:]) / 2 - centres[rows]
    for axis, covariance in enumerate(COVARIANCES if known else ()):
        among = covariance[np.ix_(rows, rows)] + DRIFT**2 * np.eye(len(rows))
        centres[:, axis] += covariance[:, rows] @ np.linalg.solve(among, misses[:, axis])
    halves = USUAL[:, 2:] * scale / 2
    return dict(zip(ARCH, np.hstack([centres - halves, centres + halves]), strict=True))


def out_of_view(expected: dict[str, np.ndarray], field: np.ndarray) -> set[str]:
    """The numbers of which too little would be in the picture to tell that they are missing."""
    return {
        number
        for number, box in expected.items()
        for slack in [0.2 * (box[2:] - box[:2])]
        if (box[:2] + slack < field[:2]).any() or (box[2:] - slack > field[2:]).any()
    }
