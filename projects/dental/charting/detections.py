"""What a network found, in the radiograph's own coordinates, with test-time augmentation."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from dental.anatomy.classes import mirror
from dental.charting.runtime import Runner
from dental.charting.spec import Spec
from dental.imaging.boxes import best_pairs, box_iou
from dental.imaging.masks import Patch
from dental.imaging.read import Radiograph
from dental.imaging.view import Size, dentition_window, to_channels

OUTPUTS = ("boxes", "scores", "masks", "frames", "decline")
FIRST_LOOK_WEIGHT = 0.4


@dataclass
class Detections:
    boxes: np.ndarray  # (N, 4): x0, y0, x1, y1
    scores: np.ndarray  # (N, classes). A row sums to the probability that the object is there at all.
    masks: np.ndarray  # (N, rows, columns) probabilities
    frames: np.ndarray  # (N, 4): the box that each mask fills
    decline: float = 0.0  # The probability that the picture is outside the model's scope.

    def mask_in(self, index: int, frame: Sequence[float], size: Size) -> np.ndarray:
        """One mask's probabilities, resampled to fill another frame."""
        x0, y0, x1, y1 = self.frames[index].tolist()
        rows, columns = self.masks.shape[1:]
        per_x, per_y = columns / max(x1 - x0, 1e-3), rows / max(y1 - y0, 1e-3)
        across, down = (frame[2] - frame[0]) / size[0] * per_x, (frame[3] - frame[1]) / size[1] * per_y
        left, top = (frame[0] - x0) * per_x + (across - 1) / 2, (frame[1] - y0) * per_y + (down - 1) / 2
        matrix = np.array([[across, 0, left], [0, down, top]])
        return cv2.warpAffine(self.masks[index], matrix, size, flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP)

    def patch(self, index: int, size: Size) -> Patch:
        """One mask at full resolution, in a picture of this size."""
        x0, y0, x1, y1 = (np.clip(self.frames[index] + (0, 0, 1, 1), 0, size * 2)).astype(int).tolist()
        if x1 <= x0 or y1 <= y0:
            return Patch(0, 0, np.zeros((0, 0), bool))
        return Patch.tight(self.mask_in(index, (x0, y0, x1, y1), (x1 - x0, y1 - y0)) > 0.5, x0, y0)

    def boxes_as_masks(self, which: np.ndarray) -> "Detections":
        """A copy in which these objects' masks fill their boxes."""
        masks = np.where(which[:, None, None], np.float32(1), self.masks)
        return replace(self, masks=masks, frames=np.where(which[:, None], self.boxes, self.frames))

    def crispness(self) -> np.ndarray:
        """(N,) in 0..1: the IoU that each mask would have if its own probabilities were true."""
        inside = self.masks > 0.5
        shared = (self.masks * inside).sum((1, 2))
        return shared / np.maximum(inside.sum((1, 2)) + self.masks.sum((1, 2)) - shared, 1)


def detect_in_window(
    run: Runner, spec: Spec, picture: Radiograph, window: np.ndarray | None = None, mirrored: bool = False
) -> Detections:
    """Run the network once, on a window of the radiograph or on all of it."""
    view, shown = picture.view(picture.frame if window is None else window, spec.size)
    boxes, scores, masks, frames, decline = run(
        to_channels(cv2.flip(view, 1) if mirrored else view, spec.enhancement)[None]
    )
    if mirrored:
        boxes, frames = (b[:, [2, 1, 0, 3]] * (-1, 1, -1, 1) + (spec.size[0], 0) * 2 for b in (boxes, frames))
        scores, masks = scores[:, _twins(spec.classes)], masks[:, :, ::-1]
    scale, corner = np.tile((shown[2:] - shown[:2]) / spec.size, 2), np.tile(shown[:2], 2)
    boxes, frames = boxes * scale + corner, frames * scale + corner
    return Detections(boxes, scores, np.ascontiguousarray(masks), frames, float(decline[0]))


def _twins(classes: Sequence[str]) -> list[int]:
    return [classes.index(twin) if (twin := mirror(name)) in classes else n for n, name in enumerate(classes)]


def merge_detections(first: Detections, second: Detections, num_teeth: int) -> Detections:
    """Average two passes, object by object. What only one saw keeps that pass's share of its score."""
    share = FIRST_LOOK_WEIGHT
    is_tooth = [d.scores.argmax(1) < num_teeth for d in (first, second)]
    overlap = box_iou(first.boxes, second.boxes)
    merit = overlap * (overlap > 0.45) * (is_tooth[0][:, None] == is_tooth[1])
    merit *= np.sqrt(first.scores.sum(1)[:, None] * second.scores.sum(1))
    boxes, masks = second.boxes.copy(), second.masks.copy()
    scores, alone = second.scores * (1 - share), np.ones(len(first.boxes), bool)
    for a, b in best_pairs(merit):
        alone[a] = False
        scores[b] += share * first.scores[a]
        weight = share * first.scores[a].sum() / scores[b].sum()
        boxes[b] += weight * (first.boxes[a] - boxes[b])
        masks[b] += weight * (first.mask_in(a, second.frames[b], masks.shape[:0:-1]) - masks[b])
    return Detections(
        np.concatenate([boxes, first.boxes[alone]]),
        np.concatenate([scores, share * first.scores[alone]]),
        np.concatenate([masks, first.masks[alone]]),
        np.concatenate([second.frames, first.frames[alone]]),
        share * first.decline + (1 - share) * second.decline,
    )


def with_second_look(first: Detections, run: Runner, spec: Spec, picture: Radiograph) -> Detections:
    """If the model asks for it, detect again in a mirrored window on the teeth, and merge the two."""
    teeth = first.boxes[first.scores[:, : spec.num_teeth].sum(1) > 0.3]
    if not (spec.second_look and len(teeth)):
        return first
    x0, y0, x1, y1 = picture.frame
    window = dentition_window(teeth - (x0, y0) * 2, (x1 - x0, y1 - y0)) + (x0, y0) * 2
    second = detect_in_window(run, spec, picture, window, mirrored=True)
    return merge_detections(first, second, spec.num_teeth)
