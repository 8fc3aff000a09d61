"""Gaps that have closed: the hardest case for numbering, as only a tooth's form and tilt give it away."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from dental.anatomy.classes import mirror
from dental.anatomy.notation import PERMANENT
from dental.data.extraction import coverage, remove_teeth
from dental.data.sample import Sample, Shape, trimmed

LOST = {"36": 5, "16": 2, "14": 1, "34": 0.6, "35": 0.4, "15": 0.4}  # How often each, or its twin, is chosen.


def _centre(tooth: Shape) -> np.ndarray:
    return np.reshape(tooth.mask.box, (2, 2)).mean(0)


def moved(
    sample: Sample, source: np.ndarray, teeth: Sequence[Shape], shift: np.ndarray, tilt: float
) -> Sample:
    """Paste teeth from another picture, each shifted and turned about its own middle by `tilt` degrees."""
    image, shapes, standing = sample.image.copy(), list(sample.shapes), coverage(sample.shapes, source)
    for tooth in teeth:
        matrix = cv2.getRotationMatrix2D(_centre(tooth).tolist(), tilt, 1) + np.column_stack(
            [np.zeros((2, 2)), shift]
        )
        mask = cv2.warpAffine(coverage([tooth], source), matrix, sample.size)
        if (patch := trimmed(mask, 0, 0)).pixels.size:
            blend = cv2.blur(cv2.dilate(mask, np.ones((3, 3), np.uint8)), (3, 3)) * (1 - standing / 2)
            image += blend * (cv2.warpAffine(source, matrix, sample.size) - image)
            shapes.append(replace(tooth, mask=patch))
    return Sample(image, shapes)


@dataclass
class ClosedGap:
    """Remove a first molar or a premolar, often on both sides, and move the teeth behind it into its place.

    Only pictures whose labels are all outlined, numbered teeth are changed.

    Args:
        tipping: the largest forward tilt of lower molars, in degrees. Other teeth tilt a third as far.
    """

    probability: float = 0.15
    tipping: float = 24.0

    def close(self, sample: Sample, number: str, rng: np.random.Generator) -> Sample:
        teeth = {tooth.name: tooth for tooth in sample.teeth}
        behind = [teeth[name] for name in sorted(teeth) if name[0] == number[0] and name > number]
        if number not in teeth or str(int(number) + 1) not in teeth:
            return sample
        shift = (_centre(teeth[number]) - _centre(behind[0])) * rng.uniform(0.55, 1)
        tilt = rng.uniform(0, self.tipping) / (1 if number in ("36", "46") else 3)
        empty = remove_teeth(sample, [teeth[number], *behind], rng)
        return moved(empty, sample.image, behind, shift, tilt if number[0] in "13" else -tilt)

    def __call__(self, sample: Sample, rng: np.random.Generator) -> Sample:
        plain = all(s.outlined and not s.ignored and s.name in PERMANENT for s in sample.shapes)
        if rng.random() >= self.probability or not plain:
            return sample
        rates = np.array(list(LOST.values()))
        number = str(rng.choice(list(LOST), p=rates / rates.sum()))
        for lost in rng.permutation([number, mirror(number)])[: rng.integers(1, 3)]:
            sample = self.close(sample, str(lost), rng)
        return sample
