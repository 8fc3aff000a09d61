"""The tooth chart of one radiograph."""

from dataclasses import dataclass, field

from dental.imaging.masks import Patch
from dental.imaging.view import PixelSpacing


@dataclass
class Finding:
    """One object in a radiograph, in that radiograph's own pixels."""

    name: str  # An FDI number, `tooth`, or another class of the model.
    score: float
    box: tuple[float, float, float, float]  # x0, y0, x1, y1
    mask: Patch
    review: list[str] = field(default_factory=list)  # Why a person should look at it.
    alternative: str | None = None  # For a doubtful tooth: the next most likely number.
    teeth: list[str] = field(default_factory=list)  # For a finding: the numbers it lies on, or stands in for.
    outlined: bool = True  # False: the model learned no outline for it, and the mask only marks its place.
    ticked: bool = False  # A person set it on its tooth, and did not say where.


@dataclass
class Doubt:
    """Something for a person to check that is not on the chart, or that concerns the whole picture."""

    text: str
    box: tuple[float, float, float, float]  # Where to look.
    left_out: Finding | None = None  # What the chart would gain if the person agreed.
    general: bool = False  # It concerns the whole radiograph.


@dataclass
class Chart:
    """What a model saw, and what it could not judge. Numbers are FDI.

    Every number the model knows is in exactly one of `teeth`, `not_found` and `not_assessed`.
    """

    width: int
    height: int
    teeth: list[Finding]
    restorations: list[Finding]  # And any other class that is not a tooth.
    not_found: list[str]
    not_assessed: list[str]  # Outside the field, unknown to the model, or the picture is out of scope.
    restorations_assessed: list[str]  # The classes that were looked for; all other kinds were not.
    out_of_scope: str | None = None  # Why the model should not be trusted on this picture.
    doubts: list[Doubt] = field(default_factory=list)  # Those that belong to no charted finding.
    turned: int = 0  # Degrees anticlockwise by which the file shows the jaws turned: 0, 90, 180 or 270.
    mirrored: bool = False  # Before that turn, with the patient's right on the right.
    negative: bool = False  # The file shows metal dark.
    modality: str | None = None  # `panoramic` or `bitewing`; None out of scope.
    model: str | None = None  # The name of the exported model that made it.
    corrected: bool = False  # A person has changed what it says.
    reviewed: bool = False  # A person has accepted it as it now stands.
    pixel_spacing: PixelSpacing | None = None  # If its DICOM file states one.

    @property
    def review(self) -> list[str]:
        return [doubt.text for doubt in self.doubts]

    @property
    def findings(self) -> list[Finding]:
        return self.teeth + self.restorations

    @property
    def needs_review(self) -> bool:
        doubted = self.out_of_scope or self.doubts or any(found.review for found in self.findings)
        return bool(doubted) and not self.reviewed
