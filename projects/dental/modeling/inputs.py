"""What any Detectron2 mapper gives, in the form that the project's own mapper gives it."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from detectron2.structures import BitMasks, Instances, PolygonMasks

from dental.charting.spec import Spec
from dental.data.sample import Shape, resized_sample
from dental.data.targets import to_instances
from dental.errors import DentalError
from dental.imaging.masks import Patch
from dental.imaging.read import Radiograph
from dental.imaging.view import to_channels


def to_radiograph(given: Mapping[str, Any]) -> Radiograph:
    """From `image`: grey, RGB or BGR, at any size and in any range."""
    image = given["image"][:1] if given.get("prepared") else given["image"]
    pixels = image.detach().cpu().float().mean(0).numpy()
    size = given.get("width", pixels.shape[1]), given.get("height", pixels.shape[0])
    return Radiograph(
        pixels,
        *size,
        given.get("colour", False),
        given.get("stated_orientation", 1),
        given.get("unpadded"),
        as_stored=True,
    )


def _masks(instances: Instances) -> list[Patch]:
    if not instances.has("gt_masks"):
        boxes = instances.gt_boxes.tensor.round().int().tolist()
        return [Patch(x0, y0, np.ones((max(1, y1 - y0), max(1, x1 - x0)), bool)) for x0, y0, x1, y1 in boxes]
    masks = instances.gt_masks
    if isinstance(masks, PolygonMasks):
        masks = BitMasks.from_polygon_masks(masks, *instances.image_size)
    return [Patch.tight(np.ascontiguousarray(mask)) for mask in masks.tensor.cpu().numpy()]


def prepared(given: dict[str, Any], spec: Spec, thing_classes: Sequence[str | None]) -> dict[str, Any]:
    """A training input at the network's size, with masks or boxes alone, and in the model's class ids."""
    if given.get("prepared"):
        return given
    pixels, instances, shapes = to_radiograph(given).pixels, given.get("instances"), []
    if instances is not None and len(instances):
        if int(instances.gt_classes.max()) >= len(thing_classes):
            raise DentalError("an input's class ids are not those of the first source in data.train.")
        names = [thing_classes[index] for index in instances.gt_classes.tolist()]
        shapes = [
            Shape(name, mask, outlined=instances.has("gt_masks"))
            for name, mask in zip(names, _masks(instances), strict=True)
            if name and mask.area
        ]
    sample = resized_sample(pixels, shapes, (pixels.shape[1], pixels.shape[0]), spec.size)
    objects = to_instances(sample, spec)
    return {
        "labelled_classes": [name for name in thing_classes if name],
        **given,
        "image": torch.from_numpy(to_channels(sample.image, spec.enhancement) * 255),
        "prepared": True,
        "instances": objects,
        "ignored": objects[:0],
    }
