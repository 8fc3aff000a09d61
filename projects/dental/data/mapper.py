"""From a dataset dict to what a model takes."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeVar

import cv2
import numpy as np
import torch
from detectron2.config import instantiate

from dental.charting.layout import read_finely
from dental.charting.spec import Spec
from dental.data.dicts import DatasetDict, to_record
from dental.data.geometry import Reframe
from dental.data.sample import Sample, load_sample
from dental.data.targets import to_instances
from dental.data.tooth_crops import LabelledTeeth, ToothCrops, load_teeth
from dental.errors import DentalError
from dental.imaging.view import Size, to_channels

Loaded = TypeVar("Loaded", Sample, LabelledTeeth)


def input_size(size: Sequence[int]) -> Size:
    size = list(size)
    if len(size) != 2 or not all(isinstance(side, int) and 64 <= side <= 4096 for side in size):
        raise DentalError(f"data.size is {size}; it must be [width,height], each from 64 to 4096 pixels.")
    return size[0], size[1]


class TrainingMapper:
    """Augments a radiograph to the network's size. Without a `spec`, as in pre-training, it drops labels.

    The result has `image`, (channels, rows, columns) in 0..255; `prepared`, which tells the model that the
    image and the class ids are its own already; `instances`; and `ignored`, the regions to ignore. Where the
    labels give findings that the model reads by tooth, it also has `tooth_crops`.

    Args:
        cache_mb: how much of the decoded radiographs each loading process keeps.
        crops_only: leave out all but `tooth_crops`, for a frozen detector.
    """

    def __init__(
        self,
        size: Sequence[int],
        augmentations: Mapping[str, Any],
        spec: Spec | None = None,
        tooth_crops: ToothCrops | None = None,
        cache_mb: int = 400,
        crops_only: bool = False,
    ) -> None:
        self.size, self.spec = input_size(size), spec
        self.augmentations = [instantiate(step) for step in augmentations.values() if step]
        self.tooth_crops, self.crops_only = tooth_crops or ToothCrops(), crops_only
        self._cache: dict[Any, Any] = {}
        self._room = cache_mb * 2**20

    def _cached(self, part: str, key: Any, load: Callable[[], Loaded]) -> Loaded:
        if (part, key) in self._cache:
            return self._cache[part, key]
        loaded = load()
        if key is not None and self._room > 0:
            self._cache[part, key] = loaded
            self._room -= loaded.nbytes
        return loaded

    def crops(self, entry: DatasetDict, rng: np.random.Generator, key: Any) -> dict[str, Any]:
        if not (self.spec and "annotations" in entry):
            return {}
        kinds, named = self.spec.by_tooth, (a["category_name"] for a in entry["annotations"])
        if set(kinds).isdisjoint([*entry["by_tooth"], *entry["labelled_classes"], *named]):
            return {}
        how = self.spec, entry["by_tooth"], entry["labelled_classes"]
        teeth = self._cached("teeth", key, lambda: load_teeth(to_record(entry), *how))
        return {"tooth_crops": crops} if (crops := self.tooth_crops(teeth, kinds, rng)) else {}

    def augment(self, sample: Sample, rng: np.random.Generator) -> Sample:
        for step in self.augmentations:
            sample = step(sample, rng)
        return sample if sample.size == self.size else Reframe(self.size)(sample, rng)

    def __call__(
        self, entry: DatasetDict, rng: np.random.Generator | None = None, key: Any = None
    ) -> dict[str, Any]:
        """`key` names the entry, so that it is decoded only once."""
        rng = rng or np.random.default_rng()
        result = {name: value for name, value in entry.items() if name != "annotations"}
        if not self.crops_only:
            sample = self._cached("sample", key, lambda: load_sample(to_record(entry), self.size, self.spec))
            sample = self.augment(sample, rng)
            channels = to_channels(sample.image, self.spec.enhancement if self.spec else None)
            result.update(image=torch.from_numpy(channels * 255), prepared=True)
            if self.spec and "annotations" in entry:
                for name, ignored in (("instances", False), ("ignored", True)):
                    shapes = [shape for shape in sample.shapes if shape.ignored == ignored]
                    result[name] = to_instances(replace(sample, shapes=shapes), self.spec)
        return result | self.crops(entry, rng, key)


class EvaluationMapper:
    """Reads a radiograph as `dental predict` does. The model resizes it."""

    def __init__(self, size: Sequence[int]) -> None:
        """`size` is the least to decode."""
        self.size = size[0], size[1]

    def __call__(self, entry: DatasetDict) -> dict[str, Any]:
        picture = read_finely(to_record(entry).read, self.size)
        pixels = picture.pixels
        if pixels.dtype != np.uint8:
            pixels = cv2.normalize(pixels, np.empty(0), 0, 255, cv2.NORM_MINMAX, cv2.CV_32F)
        return entry | {
            "image": torch.tensor(pixels)[None],
            "colour": picture.colour,
            "unpadded": picture.unpadded,
            "stated_orientation": picture.orientation if picture.as_stored else 1,
        }
