"""Doubts about a whole radiograph that is charted all the same. benchmarks/alterations.py sets the limits."""

from collections.abc import Sequence

import numpy as np

from dental.anatomy.chart import Finding
from dental.charting import doubts
from dental.charting.scope import LEAST_MEAN_SCORE
from dental.charting.spec import Spec
from dental.imaging.read import Radiograph

LEAST_TOOTH = 14, 42  # The median box, in the file's pixels.
FEWEST_GREYS = 20
MOST_BURNT = 0.12  # The share of a typical root that is pure white.
MOST_GRAIN = 0.024  # The typical step in grey from one pixel of a root to the next.


def doubts_about_teeth(teeth: Sequence[Finding], spec: Spec) -> list[str]:
    if not teeth:
        return [doubts.TOOTHLESS] * bool(spec.num_teeth)
    return [doubts.UNSURE] * bool(np.mean([tooth.score for tooth in teeth]) < LEAST_MEAN_SCORE)


def unfit_for_findings(picture: Radiograph, boxes: np.ndarray, crops: np.ndarray) -> str | None:
    """Why a finding that is not seen in these tooth crops may still be there."""
    if (np.median(boxes[:, 2:] - boxes[:, :2], 0) < LEAST_TOOTH).any():
        return doubts.SMALL
    rows, columns = crops.shape[2:]
    roots = crops[:, 0, rows // 2 : rows * 5 // 6, columns // 3 : columns * 2 // 3]
    sample = picture.pixels[:: max(1, len(picture.pixels) // 48), :: max(1, picture.pixels.shape[1] // 96)]
    burnt, grain = np.median((roots > 0.98).mean((1, 2))), np.median(np.abs(np.diff(roots[::2], axis=1)))
    altered = len(np.unique(sample)) < FEWEST_GREYS or burnt > MOST_BURNT or grain > MOST_GRAIN
    return doubts.ALTERED if altered else None
