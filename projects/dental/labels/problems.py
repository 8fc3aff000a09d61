"""What can be wrong with labels and images."""

from dataclasses import dataclass
from enum import Enum

Box = tuple[float, float, float, float]  # x0, y0, x1, y1


TURNED_REMEDY = (
    "Save the image as the labelling tool showed it, without the tag. If a DICOM file is truly mirrored, "
    "label the upright PNG from `dental predict --labelme` instead"
)


class Kind(Enum):
    """Each value is the heading that users see."""

    BAD_LABEL_FILE = "unreadable label file"
    MISSING_IMAGE = "missing image"
    BAD_IMAGE = "unreadable image"
    SIZE = "size mismatch"
    ORIENTATION = "unclear orientation"
    NOTHING_READ = "no usable shape"
    SHARED_PICTURE = "same picture in two sets"
    SHARED_PATIENT = "same patient in two sets"
    UNCORRECTED = "model-labelled validation data"
    QUADRANTS = "quadrants swapped"
    SCRAMBLED = "numbers that do not fit the mouth"
    NUMBER = "unclear tooth number"
    UNLABELLED = "partly labelled"
    NAMESAKE = "named like a picture in another set"
    DUPLICATE = "duplicate picture"
    BLANK = "blank picture"
    REPEATED = "number used twice"
    SIDES = "left and right swapped"
    JAWS = "upper and lower swapped"
    TURNED = "turned picture"
    ORDER = "teeth out of order"
    EMPTY = "empty shape"
    OUT_OF_FRAME = "shape out of frame"
    NO_AREA = "point or line"
    BOX_ONLY = "box without an outline"
    MODEL_LABELLED = "model-labelled"
    NO_LABEL_FILE = "image without a label file"
    JOINED = "teeth joined in a mask"
    SHARES = "coordinates from 0 to 1"
    CLASS = "doubtful class"

    @property
    def stops_training(self) -> bool:
        return self in _STOPPING

    @property
    def misleads(self) -> bool:
        """Training would run, and learn what is most likely a mistake."""
        return self in _MISLEADING


_STOPPING = {
    Kind.BAD_LABEL_FILE,
    Kind.MISSING_IMAGE,
    Kind.BAD_IMAGE,
    Kind.SIZE,
    Kind.ORIENTATION,
    Kind.SHARED_PICTURE,
    Kind.SHARED_PATIENT,
    Kind.NOTHING_READ,
    Kind.UNCORRECTED,
    Kind.QUADRANTS,
    Kind.SCRAMBLED,
    Kind.NUMBER,
}
_MISLEADING = {Kind.BLANK, Kind.REPEATED, Kind.SIDES, Kind.JAWS, Kind.TURNED, Kind.CLASS, Kind.NAMESAKE}


@dataclass(frozen=True, slots=True)
class Problem:
    kind: Kind
    message: str
    boxes: tuple[Box, ...] = ()  # Where in the picture.
