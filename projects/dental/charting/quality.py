"""Doubts about a whole radiograph that is charted all the same. benchmarks/alterations.py sets the limits."""

from collections.abc import Sequence

import numpy as np

from dental.anatomy.chart import Finding
from dental.anatomy.notation import TOOTH
from dental.charting import doubts
from dental.charting.scope import LEAST_MEAN_SCORE
from dental.charting.spec import Spec
from dental.imaging.read import Radiograph
from dental.imaging.view import stretch

LEAST_TOOTH = 14, 42  # The median box, in the file's pixels.
FEWEST_GREYS = 20
MOST_BURNT = 0.11  # The share of the jaws, or of a typical root, that is pure white.
MOST_CONTRAST = 0.21  # The deviation of grey within a typical thirtieth of the jaws. Equalising raises it.
MOST_GRAIN = 0.035  # The typical step in grey from one pixel of a root to the next.


def doubts_about_teeth(teeth: Sequence[Finding], spec: Spec) -> list[str]:
    if not teeth:
        return [doubts.TOOTHLESS] * bool(spec.num_teeth)
    unsure = np.mean([tooth.score for tooth in teeth]) < LEAST_MEAN_SCORE
    withheld = spec.numbers and all(tooth.name == TOOTH for tooth in teeth)
    return [doubts.UNSURE] * bool(unsure) + [doubts.UNPROVEN] * bool(withheld)


def unfit_for_findings(picture: Radiograph, boxes: np.ndarray, crops: np.ndarray) -> str | None:
    """Why a finding that is not seen in these tooth crops may still be there."""
    if (np.median(boxes[:, 2:] - boxes[:, :2], 0) < LEAST_TOOTH).any():
        return doubts.SMALL
    rows, columns = crops.shape[2:]
    roots = crops[:, 0, rows // 2 : rows * 5 // 6, columns // 3 : columns * 2 // 3]
    height, width = picture.pixels.shape
    if min(height, width) < 16:
        return doubts.SMALL
    jaws = picture.pixels[
        height // 4 : height * 7 // 8 : height // 80 + 1, width // 5 : width * 4 // 5 : width // 160 + 1
    ]
    greys, counts = np.unique(jaws, return_counts=True)
    white = counts[greys >= greys[-1] - 0.008 * np.ptp(greys)].sum() / jaws.size
    burnt = max(white, np.median((roots > 0.98).mean((1, 2))))
    grain = np.median(np.abs(np.diff(roots[::2], axis=1)))
    tiles = (tile for band in np.array_split(stretch(jaws), 5) for tile in np.array_split(band, 6, 1))
    harsh = np.median([tile.std() for tile in tiles]) > MOST_CONTRAST
    altered = harsh or len(greys) < FEWEST_GREYS or burnt > MOST_BURNT or grain > MOST_GRAIN
    return doubts.ALTERED if altered else None
