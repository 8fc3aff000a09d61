"""Making the hard cases for numbering: mouths with missing teeth, and gaps that have closed."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from dental.anatomy.classes import is_tooth
from dental.anatomy.notation import PERMANENT
from dental.data.geometry import remapped
from dental.data.sample import Sample, Shape

# How often each tooth of a quadrant is chosen, from the central incisor to the third molar.
LOSS_RATES = dict(zip("12345678", (1, 1.5, 1, 3, 3, 7, 3, 3), strict=True))
COARSE = 4  # Smooth fields are computed at this fraction of the size.


def coverage(shapes: Sequence[Shape], like: np.ndarray) -> np.ndarray:
    canvas = np.zeros_like(like)
    for shape in shapes:
        part = canvas[shape.mask.window]
        np.maximum(part, shape.mask.pixels, out=part)
    return canvas


def spread(values: np.ndarray, known: np.ndarray, across: float, down: float) -> np.ndarray:
    """A smooth field through `values` where they are `known`. The reaches are shares of the picture."""
    height, width = values.shape
    size = width // COARSE + 1, height // COARSE + 1
    pair = cv2.resize(cv2.merge([values * known, known]), size, interpolation=cv2.INTER_AREA)
    near = cv2.GaussianBlur(pair, (0, 0), across * size[0], sigmaY=down * size[1])
    both = near + 0.01 * cv2.blur(pair, (size[0] // 4 | 1, size[1] // 8 | 1)) + 1e-6 * pair.mean((0, 1))
    return cv2.resize(both[..., 0] / np.maximum(both[..., 1], 1e-12), (width, height))


def remove_teeth(sample: Sample, gone: Sequence[Shape], rng: np.random.Generator) -> Sample:
    """Paint teeth over with the bone and air around them. Their restorations go with them."""
    image, hole = sample.image, coverage(gone, sample.image)
    fillings = [
        shape
        for shape in sample.shapes
        if not is_tooth(shape.name)
        and (hole[shape.mask.window] * shape.mask.pixels).sum() > 0.4 * shape.mask.pixels.sum()
    ]
    removed = {id(shape) for shape in (*gone, *fillings)}
    kept = [shape for shape in sample.shapes if id(shape) not in removed]
    others, reach = (
        coverage(kept, image),
        np.ones((image.shape[0] // 50 | 1, image.shape[1] // 70 | 1), np.uint8),
    )
    hole = cv2.dilate(np.maximum(hole, coverage(fillings, image)), reach)
    background = spread(image, 1 - np.maximum(hole, cv2.dilate(others, reach)), 0.025, 0.012)
    grain = cv2.resize(
        rng.normal(0, 0.06, [side // 3 + 1 for side in image.shape]).astype(np.float32), sample.size
    )
    blend = cv2.blur(hole, reach.shape[::-1]) * (1 - others)
    return replace(
        sample, image=image + blend * (np.clip(background * (1 + grain), 0, 1) - image), shapes=kept
    )


def drifted(sample: Sample, gap: Shape, share: float) -> Sample:
    """Move the teeth behind a gap forwards by a share of its width, leaving the other jaw in place."""
    behind = [
        t for t in sample.teeth if t.name in PERMANENT and t.name[0] == gap.name[0] and t.name > gap.name
    ]
    if not behind:
        return sample
    still = [tooth for tooth in sample.teeth if all(tooth is not other for other in behind)]
    moving = coverage(behind, sample.image)
    known = np.maximum(moving, coverage(still, sample.image))
    known[[0, -1]] = known[:, [0, -1]] = 1
    distance = share * gap.mask.area / gap.mask.pixels.shape[0] * (1 if gap.name[0] in "23" else -1)
    height, width = sample.image.shape
    ahead = np.array([[1, 0, -distance], [0, 1, 0]], np.float32)  # The field is given where the teeth arrive.
    arrived = cv2.warpAffine(moving, ahead, sample.size)
    field = spread(arrived, np.maximum(arrived, known - moving), 0.008, 0.008)
    x, y = np.meshgrid(np.arange(width, dtype=np.float32), np.arange(height, dtype=np.float32))
    x += distance * field
    image = cv2.remap(sample.image, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    return replace(sample, image=image, shapes=remapped(sample.shapes, x, y))


@dataclass
class Extraction:
    """Remove some numbered permanent teeth, first molars most often, from pictures whose teeth are outlined.

    Args:
        probability: of changing a picture.
        most: teeth to remove.
        drift: how often the teeth behind a lost back tooth then move into its place.
    """

    probability: float = 0.4
    most: int = 6
    drift: float = 0.6

    def __call__(self, sample: Sample, rng: np.random.Generator) -> Sample:
        teeth = [tooth for tooth in sample.teeth if tooth.name in PERMANENT and not tooth.ignored]
        if rng.random() >= self.probability or len(teeth) <= self.most:
            return sample
        if not all(tooth.outlined for tooth in sample.teeth):
            return sample  # A box holds parts of the neighbours, and would shield parts of a removed tooth.
        rates = np.array([LOSS_RATES[tooth.name[1]] for tooth in teeth], float)
        chosen = rng.choice(len(teeth), rng.integers(1, self.most + 1), replace=False, p=rates / rates.sum())
        gone = [teeth[index] for index in chosen]
        sample = remove_teeth(sample, gone, rng)
        for gap in list({tooth.name[0]: tooth for tooth in gone if tooth.name[1] in "456"}.values())[:2]:
            if rng.random() < self.drift:
                sample = drifted(sample, gap, rng.uniform(0.3, 1.1))
        return sample


@dataclass
class Toothless:
    """Empty one jaw or both, but for a few front teeth, in pictures whose teeth are outlined."""

    probability: float = 0.03

    def __call__(self, sample: Sample, rng: np.random.Generator) -> Sample:
        known = all(tooth.outlined and tooth.name in PERMANENT for tooth in sample.teeth)
        if rng.random() >= self.probability or not known:
            return sample
        quadrants, spared = str(rng.choice(["12", "12", "34", "1234"])), rng.choice([0, 0.4])
        teeth = [tooth for tooth in sample.teeth if tooth.name[0] in quadrants]
        return remove_teeth(sample, [t for t in teeth if t.name[1] > "4" or rng.random() >= spared], rng)
