"""Augmented crops of single teeth, with what each carries, to train the finding head."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import cv2
import numpy as np
import torch

from dental.anatomy.attachment import teeth_under
from dental.anatomy.classes import fits, is_tooth, mirror
from dental.charting.spec import Spec
from dental.charting.tooth_crops import CROP_SIZE, crop_matrix, cut, in_upper_jaw
from dental.data.exposure import equalised
from dental.data.sample import in_frame, load_upright, scaled
from dental.imaging.masks import Patch
from dental.labels.dataset import Annotation, Record

CARRIER_WEIGHT = 2.5  # How much more often a tooth with a finding is drawn.


@dataclass
class LabelledTeeth:
    picture: np.ndarray  # uint8, of the model's `detail_size`.
    boxes: np.ndarray  # (teeth, 4), in that picture.
    upper: np.ndarray  # (teeth,)
    has: np.ndarray  # (teeth, kinds): 1, 0, or NaN where the labels do not say.
    outlines: dict[tuple[int, int], list[Patch]]  # By tooth and kind, as coverage.

    @property
    def nbytes(self) -> int:
        return self.picture.nbytes + sum(p.pixels.nbytes for parts in self.outlines.values() for p in parts)


def load_teeth(
    record: Record, spec: Spec, by_tooth: Collection[str], by_object: Collection[str]
) -> LabelledTeeth:
    """A kind is labelled in its teeth's `has`, by objects that lie on them, or by both."""
    teeth = [a for a in record.annotations if is_tooth(a.name) and not a.ignored]
    kinds, (picture, layout) = spec.by_tooth, load_upright(record, spec.reading_size, spec)
    scale, corner = spec.detail_size / (picture.frame[2:] - picture.frame[:2]), np.tile(picture.frame[:2], 2)
    boxes = (np.reshape([layout.upright_box(tooth.box) for tooth in teeth], (-1, 4)) - corner) * np.tile(
        scale, 2
    )

    def mask_of(annotation: Annotation) -> Patch:
        return in_frame(Patch.from_rle(record.rle(annotation)), picture, layout)

    has = np.full((len(teeth), len(kinds)), np.nan, np.float32)
    for column, kind in enumerate(kinds):
        if kind in by_tooth:
            has[:, column] = [np.nan if kind in tooth.unsure else kind in tooth.has for tooth in teeth]
        elif kind in by_object:
            has[:, column] = 0
    objects = [a for a in record.annotations if any(fits(kind, a.name) for kind in kinds)]
    masks = list(map(mask_of, teeth)) if objects else []
    outlines: dict[tuple[int, int], list[Patch]] = {}
    for found in sorted(objects, key=lambda a: not a.ignored and a.name in kinds):  # The sure ones last.
        mask, sure = mask_of(found), not found.ignored and found.name in kinds
        columns = [column for column, kind in enumerate(kinds) if fits(kind, found.name)]
        for place in ((row, column) for row in teeth_under(mask, masks) for column in columns):
            if kinds[place[1]] not in by_tooth:
                has[place] = 1 if sure else np.nan
            if sure and found.outlined:
                outlines.setdefault(place, []).append(scaled(mask, *scale))
    view = np.rint(255 * picture.view(picture.frame, spec.detail_size)[0]).astype(np.uint8)
    upper = in_upper_jaw([tooth.name for tooth in teeth], boxes) if teeth else np.zeros(0, bool)
    return LabelledTeeth(view, boxes, upper, has, outlines)


@dataclass
class ToothCrops:
    """Draws `count` of a picture's teeth, as a detector would box them and other machines would show them.

    Args:
        jitter: largest move of each edge of the box, as a share of its side.
        rotation: largest tilt, in degrees.
        equalise: how often the picture's local contrast is raised, as viewers do.
        coarse: how often a crop is blurred as if from a picture of down to a third of the size.
    """

    count: int = 6
    jitter: float = 0.08
    rotation: float = 8.0
    gamma: float = 0.45
    equalise: float = 0.2
    coarse: float = 0.25
    noise: float = 0.03

    def matrix(self, box: np.ndarray, upper: bool, mirrored: bool, rng: np.random.Generator) -> np.ndarray:
        box = box + rng.uniform(-self.jitter, self.jitter, 4) * np.tile(box[2:] - box[:2], 2)
        middle = ((CROP_SIZE[0] - 1) / 2, (CROP_SIZE[1] - 1) / 2)
        turn = cv2.getRotationMatrix2D(middle, rng.uniform(-self.rotation, self.rotation), 1)
        return crop_matrix(box[[2, 1, 0, 3]] if mirrored else box, upper) @ np.vstack([turn, (0, 0, 1)])

    def exposed(self, crop: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        if rng.random() < self.coarse:
            crop = cv2.GaussianBlur(crop, (0, 0), rng.uniform(0.5, 1.4))
        elif rng.random() < 0.3:
            crop = crop + rng.uniform(0, 1.5) * (crop - cv2.GaussianBlur(crop, (0, 0), rng.uniform(0.8, 3)))
        crop = np.clip(crop, 0, 1) ** float(np.exp(rng.uniform(-self.gamma, self.gamma)))
        crop = crop * rng.uniform(0.85, 1.12) + rng.uniform(-0.06, 0.06)
        grain = rng.standard_normal(crop.shape, np.float32) * self.noise * rng.random() ** 2
        return np.clip(crop + grain, 0, 1)

    def __call__(
        self, teeth: LabelledTeeth, kinds: Sequence[str], rng: np.random.Generator
    ) -> dict[str, torch.Tensor] | None:
        """`crops`, `has` and `masks`; None if the labels say nothing of any tooth."""
        weights = np.isfinite(teeth.has).any(1) * np.where((teeth.has == 1).any(1), CARRIER_WEIGHT, 1)
        if not (count := min(self.count, int(np.count_nonzero(weights)))):
            return None
        picture = equalised(teeth.picture, rng) if rng.random() < self.equalise else teeth.picture
        crops = np.empty((count, 1, *CROP_SIZE[::-1]), np.float32)
        has = np.empty((count, len(kinds)), np.float32)
        masks = np.zeros((count, len(kinds), *CROP_SIZE[::-1]), np.float32)
        for n, tooth in enumerate(rng.choice(len(weights), count, replace=False, p=weights / weights.sum())):
            mirrored = rng.random() < 0.5
            matrix = self.matrix(teeth.boxes[tooth], teeth.upper[tooth], mirrored, rng)
            crops[n, 0] = self.exposed(cut(picture, matrix).astype(np.float32) / 255, rng)
            for column, kind in enumerate(kinds):
                source = kinds.index(mirror(kind)) if mirrored else column
                has[n, column] = teeth.has[tooth, source]
                parts = teeth.outlines.get((tooth, source), []) if has[n, column] == 1 else []
                if not parts and has[n, column] != 0:
                    masks[n, column] = np.nan
                for part in parts:
                    within = matrix - [[0, 0, part.x], [0, 0, part.y]]
                    masks[n, column] = np.maximum(
                        masks[n, column], cut(part.pixels, within, cv2.BORDER_CONSTANT)
                    )
        return {name: torch.from_numpy(x) for name, x in dict(crops=crops, has=has, masks=masks).items()}
