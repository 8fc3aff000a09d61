"""A labelled set of radiographs, the same whichever format it came from."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pycocotools import mask as coco_mask

from dental.imaging.masks import RLE
from dental.imaging.read import Radiograph, read_radiograph
from dental.imaging.view import Size


@dataclass(slots=True)
class Annotation:
    name: str  # An FDI number, `tooth`, or any other class.
    segmentation: Any  # COCO polygons, or compressed RLE.
    crowd: bool = False


@dataclass(slots=True)
class Record:
    """One radiograph and its labels."""

    id: int  # The label file's own id, where it has one.
    name: str  # Unique within the dataset: the image's path relative to it.
    image: Path
    width: int
    height: int
    annotations: list[Annotation]

    def read(self, at_least: Size | None = None) -> Radiograph:
        return read_radiograph(self.image, at_least)

    def rle(self, annotation: Annotation) -> RLE:
        if isinstance(annotation.segmentation, dict):
            return annotation.segmentation
        merged = coco_mask.merge(coco_mask.frPyObjects(annotation.segmentation, self.height, self.width))
        return {"size": [self.height, self.width], "counts": merged["counts"].decode()}


@dataclass
class Dataset:
    source: str  # What the user typed.
    records: list[Record]
    classes: list[str]  # Those in use, in `class_order`.
    category_ids: dict[str, int] = field(default_factory=dict)  # The label file's ids, unused classes too.
