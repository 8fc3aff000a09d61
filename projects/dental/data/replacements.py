"""Painting implants and bridges in place of teeth, as a few hundred radiographs hold few real ones."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from dental.anatomy.classes import IMPLANT, PONTIC
from dental.anatomy.notation import LOWER, UPPER
from dental.data.extraction import remove_teeth
from dental.data.sample import Sample, Shape, trimmed

PANORAMIC_MM = 270, 137  # About what a whole panoramic spans.


def crown_of(tooth: Shape, like: np.ndarray, share: float) -> np.ndarray:
    """The crown's coverage in the whole picture."""
    rows = np.linspace(0, 1, len(tooth.mask.pixels))[:: -1 if tooth.name in UPPER else 1, None]
    canvas = np.zeros_like(like)
    part = np.pad(tooth.mask.pixels * (rows < share), 4)
    rounded = cv2.GaussianBlur(part, (0, 0), 0.12 * part.shape[1])[4:-4, 4:-4]
    canvas[tooth.mask.window] = np.clip(8 * (rounded - 0.55 * rounded.max()), 0, 1)
    return canvas


def _centre(coverage: np.ndarray) -> np.ndarray:
    moments = cv2.moments(coverage)
    return np.array([moments["m10"], moments["m01"]]) / max(moments["m00"], 1e-6)


def _painted(image: np.ndarray, coverage: np.ndarray, level: float) -> np.ndarray:
    return image + cv2.GaussianBlur(coverage, (0, 0), 0.7) * np.maximum(level - image, 0.08)


def fixture(tooth: Shape, like: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, ...]:
    """The coverage of a tapered screw along the tooth's root, of its abutment, and of its hollow."""
    crown = crown_of(tooth, like, 0.45)
    top, root = _centre(crown), _centre(np.clip(crown_of(tooth, like, 2) - crown, 0, 1))
    per_mm = np.divide(like.shape[::-1], PANORAMIC_MM)
    along = (root - top) / per_mm
    along = along / max(float(np.hypot(*along)), 1e-6) + (rng.normal(0, 0.08), 0)
    neck, length, radius = rng.uniform(5, 7.5), rng.uniform(10, 16), rng.uniform(2, 3.1)

    def drawn(*sections: tuple[float, float]) -> np.ndarray:
        sides = [(d, r) for d, r in sections] + [(d, -r) for d, r in sections[::-1]]
        corners = [top + (d * along + r * along[::-1] * (1, -1)) * per_mm for d, r in sides]
        return cv2.fillPoly(
            np.zeros_like(like), [np.rint(8 * np.array(corners)).astype(np.int32)], 1, shift=3
        )

    tip, hollow = radius * rng.uniform(0.45, 1), neck + length * rng.uniform(0.3, 0.5)
    return (
        drawn((neck, radius), (neck + 0.6 * length, (2 * radius + tip) / 3), (neck + length, tip)),
        drawn((rng.uniform(-2, neck), radius * rng.uniform(0.6, 1.2)), (neck, 0.7 * radius)),
        drawn((hollow - rng.uniform(1, 4), 0.3 * radius), (hollow, 0.3 * radius)),
    )


@dataclass
class PaintedReplacements:
    """Replace one to three neighbouring outlined teeth by implants, or by the pontics of a bridge."""

    probability: float = 0.15

    def __call__(self, sample: Sample, rng: np.random.Generator) -> Sample:
        if rng.random() >= self.probability or not all(tooth.outlined for tooth in sample.teeth):
            return sample
        row, count = (UPPER, LOWER)[rng.integers(2)], int(rng.choice([1, 1, 1, 2, 2, 3]))
        teeth = {tooth.name: tooth for tooth in sample.teeth if not tooth.ignored}
        runs = [row[n : n + count + 2] for n in range(len(row) - count - 1)]
        if not (runs := [run for run in runs if teeth.keys() >= set(run)]):
            return sample
        run = [teeth[number] for number in runs[rng.integers(len(runs))]]
        paint = self.bridge if rng.random() < 0.5 else self.implants
        image, added = paint((empty := remove_teeth(sample, run[1:-1], rng)).image, run, rng)
        shapes = [Shape(name, mask) for name, drawn in added if (mask := trimmed(drawn, 0, 0)).pixels.size]
        return replace(empty, image=np.clip(image, 0, 1), shapes=[*empty.shapes, *shapes])

    @staticmethod
    def bridge(
        image: np.ndarray, run: list[Shape], rng: np.random.Generator
    ) -> tuple[np.ndarray, list[tuple[str, np.ndarray]]]:
        shares = [0.42, *rng.uniform(0.24, 0.4, len(run) - 2), 0.42]
        crowns = [crown_of(tooth, image, share) for tooth, share in zip(run, shares, strict=True)]
        metal, thickness = np.max(crowns, 0), int(len(image) * rng.uniform(0.012, 0.04)) + 1
        cv2.polylines(
            metal, [np.rint([_centre(crown) for crown in crowns]).astype(np.int32)], False, 1, thickness
        )
        return _painted(image, metal, rng.uniform(0.85, 1.05)), [(PONTIC, crown) for crown in crowns[1:-1]]

    @staticmethod
    def implants(
        image: np.ndarray, run: list[Shape], rng: np.random.Generator
    ) -> tuple[np.ndarray, list[tuple[str, np.ndarray]]]:
        added, crowned, gain = [], rng.random() < 0.6, rng.uniform(0.25, 0.55)
        for tooth in run[1:-1]:
            screw, abutment, hollow = fixture(tooth, image, rng)
            level = min(1.0, float((image * screw).sum() / max(screw.sum(), 1)) + gain)
            image = _painted(image, np.maximum(screw - rng.uniform(0, 0.6) * hollow, abutment), level)
            if crowned:
                image = _painted(image, crown_of(tooth, image, 0.38), rng.uniform(0.9, 1.05))
            added.append((IMPLANT, screw))
        return image, added
