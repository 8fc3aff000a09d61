"""A labelled set of radiographs, the same whichever format it came from."""

import base64
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pycocotools import mask as coco_mask

from dental.anatomy.classes import is_tooth
from dental.errors import DentalError
from dental.imaging.masks import RLE
from dental.imaging.read import Header, Radiograph, read_header, read_radiograph
from dental.imaging.view import Size
from dental.labels.parsing import read_json, reading
from dental.labels.problems import Box, Kind, Problem


def size_from_image(source: Path | bytes) -> Size:
    """For labels that state none. Call it within `reading`, which names their file."""
    try:
        return read_header(source)[:2]
    except DentalError as error:
        raise ValueError(f"states no image size, and {str(error).rstrip('.')}") from error


def bounds(polygon: Sequence[float]) -> Box:
    xs, ys = sorted(polygon[0::2]), sorted(polygon[1::2])  # Quicker than min and max.
    return xs[0], ys[0], xs[-1], ys[-1]


@dataclass(slots=True)
class Annotation:
    name: str  # An FDI number, `tooth`, or any other class.
    segmentation: Any  # COCO polygons (a list of flat x, y sequences), or compressed RLE.
    ignored: bool = False  # A region that is neither an object to find nor background.
    outlined: bool = True  # False: only a box was drawn, and `segmentation` is that rectangle.
    has: frozenset[str] = frozenset()  # For a tooth: which of the dataset's `by_tooth` classes it carries.
    unsure: frozenset[str] = frozenset()  # Those of them that could not be decided.
    attributes: dict[str, str] | None = None  # The labelling tool's, until a number is taken from them.
    score: float = 1.0  # A tool's confidence.
    predicted_box: Box | None = None  # A tool's own box, which need not be its mask's.
    predicted_on: Sequence[str] | None = None  # The teeth that a chart put this finding on.

    @property
    def box(self) -> Box:
        if isinstance(self.segmentation, dict):
            x, y, width, height = coco_mask.toBbox(self.segmentation).tolist()
            return x, y, x + width, y + height
        parts = self.segmentation
        return bounds(parts[0] if len(parts) == 1 else [c for part in parts for c in part])


@dataclass(slots=True)
class Record:
    """One radiograph and its labels."""

    id: int  # The label file's own id, where it has one.
    name: str  # Unique within the dataset: the image's path relative to it.
    image: Path  # The LabelMe file itself, if `embedded`.
    width: int
    height: int
    annotations: list[Annotation]
    embedded: bool = False
    header: Header | None = None  # Of embedded pixels, so that a check need not read the file again.
    exif_applied: bool = False  # The labels are known to be drawn on the upright picture.
    label_file: str | None = None  # Its own label file, relative to the dataset.
    complete: bool = True  # False: an object without a label may still be there.
    only_teeth_missed: bool = False  # If it is not complete: all other classes still are.
    unassessed: frozenset[str] = frozenset()  # Classes that nobody looked for here, though it is complete.
    complete_stated: bool = False  # The label file itself gives `complete`, so it is not to be guessed.
    model_labelled: bool = False  # As `dental predict` wrote it: nobody has corrected or accepted it.
    declined: bool = False  # Model-labelled, and out of the model's scope.
    problems: list[Problem] = field(default_factory=list)  # What the reader left out or doubted.

    @property
    def title(self) -> str:
        """The file that a user opens to mend these labels."""
        return self.label_file or self.name

    def labels_every(self, name: str) -> bool:
        """For a class that its dataset labels: whether no object of it lacks a label here."""
        return name not in self.unassessed and (
            self.complete or (self.only_teeth_missed and not is_tooth(name))
        )

    def note(self, kind: Kind, message: str, *boxes: Box) -> None:
        self.problems.append(Problem(kind, message, boxes))

    def image_source(self) -> Path | bytes:
        """The image file, or the embedded one's bytes."""
        if self.embedded:
            with reading(f"{self.image}, imageData"):
                return base64.b64decode(read_json(self.image)["imageData"])
        if not self.image.is_file():
            raise DentalError(f"{self.title}: its image {self.image} is missing.")
        return self.image

    def read(self, at_least: Size | None = None) -> Radiograph:
        source = self.image_source()
        try:
            return read_radiograph(source, at_least)
        except DentalError as error:
            if self.embedded:
                raise DentalError(f"{self.image}: {error}") from error
            raise

    def rle(self, annotation: Annotation) -> RLE:
        if isinstance(annotation.segmentation, dict):
            return annotation.segmentation
        return self.union(coco_mask.frPyObjects(annotation.segmentation, self.height, self.width))

    def union(self, masks: list[RLE]) -> RLE:
        return {"size": [self.height, self.width], "counts": coco_mask.merge(masks)["counts"].decode()}


@dataclass
class Dataset:
    source: str  # What the user typed.
    records: list[Record]
    classes: list[str]  # Those in use, in `class_order`.
    category_ids: dict[str, int] = field(default_factory=dict)  # The label file's ids, unused classes too.
    notation: str | None = None  # The one that the labels were written in.
    unreadable: list[str] = field(default_factory=list)  # A message for each label file that was left out.
    by_tooth: list[str] = field(default_factory=list)  # Classes given for each tooth, without an outline.
    files: list[Path] = field(default_factory=list)  # Every file that the labels were read from.
    skipped: list[Path] = field(default_factory=list)  # The label files of its other parts.
    problems: list[Problem] = field(default_factory=list)  # What the reader doubted in the set as a whole.
    parts: dict[str, set[str]] = field(default_factory=dict)  # Record names, by "train", "val" and "test".
    unnamed: set[str] = field(default_factory=set)  # Stand-ins for class names, until the user gives them.
    from_masks: bool = False  # Each annotation is all of a mask's value, until `separate` has run.
    rename: dict[str, str | None] = field(default_factory=dict)  # The rules that were applied.
    unlabelled: str | None = None  # The user's word for objects without a label: "absent" or "unknown".
    unclear: list[str] = field(default_factory=list)  # Names that may hold a tooth number, and were not read.
    strays: list[str] = field(default_factory=list)  # Numbers that are no tooth in its notation.
    renamed: dict[str, str | None] = field(default_factory=dict)  # What each name as written became.
    idle_renames: list[str] = field(default_factory=list)  # Keys of `rename` that matched no class.
