"""Panoramics that show one side or one jaw, as prediction puts them in their place."""

from dataclasses import dataclass, replace

import numpy as np

from dental.anatomy.notation import PERMANENT, UPPER
from dental.data.sample import Sample, trimmed
from dental.imaging.view import stretch

LEAST_SEEN, SURELY_SEEN = 0.15, 0.45  # Between these shares, a cut tooth may be found or not.


@dataclass
class PartOfMouth:
    """Black out all beyond the midline or the bite, roughly. It belongs after the other augmentations."""

    probability: float = 0.12

    def window(self, sample: Sample, rng: np.random.Generator) -> list[int]:
        boxes = {tooth.name: tooth.mask.box for tooth in sample.teeth if tooth.name in PERMANENT}
        edges = [box[3] if name in UPPER else box[1] for name, box in boxes.items()]
        bite = np.median(edges) / sample.size[1] if edges else 0.55
        window, how = np.array([0.0, 0, 1, 1]), rng.random()
        if how < 0.55:
            window[rng.choice([0, 2])] = 0.5 + rng.normal(0, 0.05)
        if how > 0.45:
            window[rng.choice([1, 3])] = bite + rng.normal(0, 0.035)
        return (
            np.rint(window.clip((0, 0, 0.2, 0.2), (0.8, 0.8, 1, 1)) * (sample.size * 2)).astype(int).tolist()
        )

    def __call__(self, sample: Sample, rng: np.random.Generator) -> Sample:
        if rng.random() >= self.probability:
            return sample
        x0, y0, x1, y1 = self.window(sample, rng)
        image, seen, shapes = np.zeros_like(sample.image), np.zeros_like(sample.image), []
        image[y0:y1, x0:x1], seen[y0:y1, x0:x1] = stretch(sample.image[y0:y1, x0:x1]), 1
        for shape in sample.shapes:
            left = shape.mask.pixels * seen[shape.mask.window]
            mask = trimmed(left, shape.mask.x, shape.mask.y)
            if mask.pixels.size and (share := left.sum() / shape.mask.pixels.sum()) >= LEAST_SEEN:
                shapes.append(replace(shape, mask=mask, ignored=shape.ignored or share < SURELY_SEEN))
        return Sample(image, shapes)
