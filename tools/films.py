"""Imitations of intraoral films, cut from outlined panoramics, for train_layout.py."""

from collections.abc import Iterator

import cv2
import numpy as np

from dental.anatomy.notation import UPPER
from dental.data.sample import Sample
from dental.labels.crops import SIDES, find_window, pixel_width
from dental.labels.dataset import Record


def bitewings_of(record: Record, sample: Sample) -> Iterator[np.ndarray]:
    scale = np.tile(np.divide(sample.size, (record.width, record.height)), 2)
    for window in filter(None, (find_window(record, side, pixel_width(record, None)) for side in SIDES)):
        x0, y0, x1, y1 = np.multiply(window, scale).astype(int)
        yield sample.image[y0:y1, x0:x1]


def periapical(sample: Sample, rng: np.random.Generator) -> np.ndarray:
    """A few whole teeth of one jaw, with bone beyond their roots, and air where the other jaw was."""
    longest = sorted(sample.teeth, key=lambda tooth: -len(tooth.mask.pixels))  # Not the root remnants.
    tooth = longest[int(rng.random() * 0.8 * len(longest))]
    upper, (x0, y0, x1, y1) = tooth.name in UPPER, tooth.mask.box
    teeth = np.zeros(sample.image.shape, np.float32)
    for other in (other for other in sample.teeth if (other.name in UPPER) == upper):
        teeth[other.mask.window] = np.maximum(teeth[other.mask.window], other.mask.pixels)
    length, rows = y1 - y0, np.arange(len(teeth))[:, None]
    towards_bite = (rows - (y0 + y1) / 2) / length * (1 if upper else -1)
    air = np.clip((towards_bite - 0.1) * 5, 0, 1) * (1 - cv2.blur(teeth, (5, 5))) * rng.uniform(0.6, 1)
    beyond_apex, beyond_crown = rng.uniform((0.15, 0.08), (0.55, 0.4)) * length
    top, bottom = (y0 - beyond_apex, y1 + beyond_crown) if upper else (y0 - beyond_crown, y1 + beyond_apex)
    half = (bottom - top) * (rng.uniform(0.16, 0.3) if tooth.name[1] in "123" else rng.uniform(0.3, 0.55))
    left, top, right, bottom = np.clip(
        [(x0 + x1) / 2 - half, top, (x0 + x1) / 2 + half, bottom], 0, None
    ).astype(int)
    return (sample.image * (1 - air))[top : bottom + 1, left : right + 1].astype(np.float32)


def as_film(picture: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Half of the time with the rounded corners of a plate, so that those say nothing of the kind."""
    if rng.random() < 0.5:
        return picture
    radius = rng.uniform(0.15, 0.45)
    y, x = (np.clip(np.abs(np.linspace(-1, 1, side)) - 1 + radius, 0, None) for side in picture.shape)
    outwards = np.hypot(x, y[:, None]) / radius
    rim = np.clip(outwards - 0.85, 0, 1) * 6 * rng.random()
    return np.where(outwards > 1, 0, np.maximum(picture, rim)).astype(np.float32)
