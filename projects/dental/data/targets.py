"""From a sample to what Detectron2's models take."""

from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np
import torch
from detectron2.structures import Boxes, Instances

from dental.charting.spec import Spec
from dental.data.sample import Sample
from dental.imaging.masks import Patch


class PatchMasks:
    """`gt_masks` that may overlap, each stored inside its own box. Stands in for Detectron2's `BitMasks`."""

    def __init__(self, patches: Sequence[Patch]) -> None:
        self.patches = patches

    def __len__(self) -> int:
        return len(self.patches)

    def __getitem__(self, item: Any) -> "PatchMasks":
        chosen = torch.arange(len(self))[item.cpu() if isinstance(item, torch.Tensor) else item]
        return PatchMasks([self.patches[index] for index in chosen.reshape(-1).tolist()])

    @staticmethod
    def cat(parts: Sequence["PatchMasks"]) -> "PatchMasks":
        return PatchMasks([patch for part in parts for patch in part.patches])

    def crop_and_resize(self, boxes: torch.Tensor, size: int | tuple[int, int]) -> torch.Tensor:
        """Each mask's coverage within its row of `boxes`, as (N, rows, columns)."""
        rows, columns = (size, size) if isinstance(size, int) else size
        crops = np.empty((len(self), rows, columns), np.float32)
        for crop, patch, (x0, y0, x1, y1) in zip(crops, self.patches, boxes.tolist(), strict=True):
            across, down = (x1 - x0) / columns, (y1 - y0) / rows
            matrix = [[across, 0, x0 - patch.x + (across - 1) / 2], [0, down, y0 - patch.y + (down - 1) / 2]]
            flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
            cv2.warpAffine(patch.pixels, np.array(matrix), (columns, rows), crop, flags)
        return torch.from_numpy(crops).to(boxes.device)


def to_instances(sample: Sample, spec: Spec) -> Instances:
    """The shapes of the detector's classes: gt_boxes, gt_classes, gt_masks and gt_outlined."""
    shapes = [shape for shape in sample.shapes if shape.name in spec.classes]
    return Instances(
        sample.image.shape,
        gt_boxes=Boxes(torch.tensor([shape.mask.box for shape in shapes], dtype=torch.float32)),
        gt_classes=torch.tensor([spec.classes.index(shape.name) for shape in shapes], dtype=torch.int64),
        gt_masks=PatchMasks([shape.mask for shape in shapes]),
        gt_outlined=torch.tensor([shape.outlined for shape in shapes], dtype=torch.bool),
    )
