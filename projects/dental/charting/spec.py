"""Everything but the weights that it takes to use a model. Checkpoints and exported files carry it."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from dental.anatomy.classes import is_tooth
from dental.errors import DentalError
from dental.files import check_version
from dental.imaging.view import Size, working_size

FORMAT_VERSION = 2
MODALITIES = ("panoramic", "bitewing")
# Of the whole radiograph: about as fine as a tooth crop can show a molar.
DETAIL_SIZES = {"panoramic": (1152, 576), "bitewing": (256, 224)}
METADATA_KEY = "dental"  # Where an ONNX file holds the spec, as JSON.
FINDINGS_KEY = "dental_findings"  # And the finding head: an ONNX model of its own, in Base64.
MODELS = Path(__file__).parents[1] / "models"
SHIPPED_MODELS = {modality: MODELS / f"{modality}.onnx" for modality in MODALITIES}


@dataclass(frozen=True)
class Spec:
    classes: tuple[str, ...]  # Those that it detects as objects, teeth first.
    size: tuple[int, int]  # The network's input: width, height.
    modality: str = "panoramic"
    enhancement: dict[str, float] | None = None  # Eq. 1's constants, for a second input channel.
    second_look: bool = False  # Test-time augmentation: also detect in a mirrored window on the teeth.
    threshold: float = 0.5  # The least probability at which an object is charted.
    spacing: float = 0.0  # The weight of the prior on the spacing of teeth, which is for adults' panoramics.
    review_below: float = 0.9  # A number less probable than this is flagged.
    decline_above: float = 0.5  # For a model that was taught to decline some pictures.
    tooth_area: float | None = None  # The median tooth box in training, as a share of its picture.
    declines: bool = False  # It has a head that tells pictures outside its scope.
    trims: bool = False  # It sees a radiograph without its margins, and a part of a panoramic in its place.
    by_tooth: tuple[str, ...] = ()  # Findings that it reads from a crop of each tooth.
    boxed: tuple[str, ...] = ()  # Classes that it learned without outlines, and so cannot draw.
    inherited: tuple[str, ...] = ()  # Those that fine-tuning keeps from the model that it starts from.
    weak: tuple[str, ...] = ()  # Those that it finds too seldom for their absence to mean anything.
    also_reads: tuple[str, ...] = ()  # Other kinds of picture that its training set was taken for.
    numbers: tuple[str, ...] = ()  # If any, the only ones that a bitewing's chart gives.

    def __post_init__(self) -> None:
        if self.modality not in MODALITIES:
            raise DentalError(f"data.modality is {self.modality}; it must be {' or '.join(MODALITIES)}.")

    @property
    def num_teeth(self) -> int:
        return sum(map(is_tooth, self.classes))

    @property
    def all_classes(self) -> tuple[str, ...]:
        """Every name that a chart may hold."""
        return tuple(dict.fromkeys(self.classes + self.by_tooth))

    @property
    def detail_size(self) -> Size:
        return DETAIL_SIZES[self.modality]

    @property
    def reading_size(self) -> Size:
        """The least resolution at which to decode a radiograph."""
        width, height = working_size(self.size)
        least = [side * 5 // 6 * bool(self.by_tooth) for side in self.detail_size]
        return max(width, least[0]), max(height, least[1])

    def to_dict(self) -> dict[str, Any]:
        return {"format_version": FORMAT_VERSION, **asdict(self)}

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any], source: object) -> "Spec":
        check_version(stored, FORMAT_VERSION, source)
        fields: dict[str, Any] = {k: tuple(v) if isinstance(v, list) else v for k, v in stored.items()}
        del fields["format_version"]
        try:
            return cls(**fields)
        except TypeError as error:
            raise DentalError(f"{source}: its description of the model is damaged ({error}).") from error
