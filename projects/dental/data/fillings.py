"""Painting fillings and crowns onto sound teeth, for sets that have too few."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from dental.anatomy.classes import is_tooth
from dental.anatomy.notation import PERMANENT, UPPER
from dental.data.sample import Sample, Shape, trimmed


def paintable(tooth: Shape) -> bool:
    """Third molars are left alone, as many are unerupted or lie on their side."""
    if tooth.carries:
        return False
    return tooth.outlined and not tooth.ignored and tooth.name in PERMANENT and tooth.name[1] != "8"


def outline(tooth: Shape, crown: bool, rng: np.random.Generator) -> np.ndarray:
    """A crown's or a filling's coverage, within the tooth's box."""
    upper = tooth.name in UPPER
    inside = np.pad(tooth.mask.pixels[::-1] if upper else tooth.mask.pixels, 1) > 0.5  # Biting edge first.
    solid = cv2.erode(inside.view(np.uint8), np.ones((3, 1 if crown else 3), np.uint8))[1:-1, 1:-1]
    height = solid.shape[0]
    shape = np.zeros_like(solid)
    columns = np.flatnonzero(solid[: height // 3].any(0))
    if crown:
        shape[: int(height * rng.uniform(0.3, 0.42))] = 1
    elif columns.size:
        front = tooth.name[1] in "123"  # Front teeth are filled from the side, back teeth from above.
        x = columns[0] + columns.size * (rng.choice([0.15, 0.85]) if front else rng.uniform(0.2, 0.8))
        y = height * (rng.uniform(0.12, 0.25) if front else rng.uniform(0.05, 0.15))
        radii = columns.size * rng.uniform(0.2, 0.4 if front else 0.55), height * rng.uniform(0.06, 0.15)
        angles = np.linspace(0, 2 * np.pi, 9, endpoint=False) + rng.random()
        rim = np.stack([np.cos(angles), np.sin(angles)], 1) * rng.uniform(0.75, 1.2, (9, 1))
        cv2.fillPoly(shape, [np.rint(rim * radii + (x, y)).astype(np.int32)], 1)
    soft = cv2.GaussianBlur((shape * solid).astype(np.float32), (0, 0), rng.uniform(0.5, 0.9))
    return soft[::-1] if upper else soft


@dataclass
class PaintedRestorations:
    """Add up to `most` fillings and crowns, labelled `name`, to outlined teeth that carry nothing yet."""

    name: str
    probability: float = 0.4
    most: int = 5

    def __call__(self, sample: Sample, rng: np.random.Generator) -> Sample:
        if rng.random() >= self.probability:
            return sample
        taken = np.zeros(sample.image.shape, bool)
        for shape in sample.shapes:
            taken[shape.mask.window] |= not is_tooth(shape.name)
        sound = [tooth for tooth in sample.teeth if paintable(tooth) and not taken[tooth.mask.window].any()]
        image, shapes = sample.image.copy(), list(sample.shapes)
        for index in rng.permutation(len(sound))[: rng.integers(1, self.most + 1)]:
            tooth = sound[index]
            painted = outline(tooth, rng.random() < 0.2, rng)
            if painted.sum() >= 12:
                under = image[tooth.mask.window]
                level = min(1.0, np.average(under, weights=painted) + 0.12 + 0.5 * rng.random() ** 2)
                under += painted * np.maximum(
                    0.6 * (level - under) + 0.4 * (level - under[painted > 0.3].mean()), 0.05
                )
                shapes.append(Shape(self.name, trimmed(painted, tooth.mask.x, tooth.mask.y)))
        return replace(sample, image=np.clip(image, 0, 1), shapes=shapes)
