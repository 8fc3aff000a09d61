"""Doubts about a whole radiograph that is charted all the same."""

from collections.abc import Sequence

import numpy as np

from dental.anatomy.chart import Finding
from dental.charting import doubts
from dental.charting.scope import LEAST_MEAN_SCORE
from dental.charting.spec import Spec
from dental.imaging.read import Radiograph


def picture_faults(picture: Radiograph, teeth: Sequence[Finding], spec: Spec) -> list[str]:
    if not teeth:
        return [doubts.TOOTHLESS] * bool(spec.num_teeth)
    return [doubts.UNSURE] * bool(np.mean([tooth.score for tooth in teeth]) < LEAST_MEAN_SCORE)
