"""Augmentations that change grey levels only."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from dental.data.sample import Sample
from dental.imaging.view import stretch


@dataclass
class Exposure:
    """Other doses, sensors and vendors' filters.

    Args:
        gamma: largest change of gamma, as a logarithm.
        shading: strength of smooth, uneven exposure.
        contrast: largest boost of local contrast.
        sharpness: largest sharpening; blurring goes up to the full filter.
    """

    gamma: float = 0.4
    shading: float = 0.12
    contrast: float = 1.0
    sharpness: float = 1.5

    def __call__(self, sample: Sample, rng: np.random.Generator) -> Sample:
        image = sample.image
        if rng.random() < 0.5:
            reduced = tuple(max(1, side // 8) for side in sample.size)
            coarse = cv2.resize(image, reduced, interpolation=cv2.INTER_AREA)
            local = cv2.resize(cv2.GaussianBlur(coarse, (0, 0), rng.uniform(0.7, 3)), sample.size)
            image = image + rng.uniform(-0.25, 1) * self.contrast * (image - local)
        if rng.random() < 0.5:
            detail = image - cv2.GaussianBlur(image, (0, 0), rng.uniform(0.7, 1.5))
            image = image + rng.uniform(-min(1, self.sharpness), self.sharpness) * detail
        field = np.exp(rng.normal(0, self.shading, (3, 5))).astype(np.float32)
        # Both sharpening and cubic interpolation can overshoot below zero, which has no power.
        image = np.clip(image * cv2.resize(field, sample.size, interpolation=cv2.INTER_CUBIC), 0, None)
        return replace(sample, image=stretch(image ** float(np.exp(rng.uniform(-self.gamma, self.gamma)))))


def equalised(picture: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A uint8 picture after adaptive histogram equalisation, from mild to harsh."""
    tiles = int(rng.integers(4, 13))
    return cv2.createCLAHE(float(np.exp(rng.uniform(0.5, 2.8))), (tiles, tiles)).apply(picture)


@dataclass
class Equalise:
    """The contrast filter that viewers apply before a picture is exported."""

    probability: float = 0.12

    def __call__(self, sample: Sample, rng: np.random.Generator) -> Sample:
        if rng.random() >= self.probability:
            return sample
        return replace(sample, image=stretch(equalised(np.rint(255 * sample.image).astype(np.uint8), rng)))


@dataclass
class Noise:
    """Gaussian noise with a deviation of up to `most`, on half of the pictures."""

    most: float = 0.03

    def __call__(self, sample: Sample, rng: np.random.Generator) -> Sample:
        if rng.random() < 0.5:
            return sample
        noise = rng.standard_normal(sample.image.shape, np.float32) * rng.uniform(0, self.most)
        return replace(sample, image=np.clip(sample.image + noise, 0, 1))
