"""What each image file turns out to be."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from dental.errors import DentalError
from dental.imaging.read import Header, dicom_patient, is_dicom, read_header, read_radiograph
from dental.labels.audit import cache
from dental.labels.audit.duplicates import copy_groups
from dental.labels.audit.fingerprint import DECODED_SIZE, Fingerprint, fingerprint
from dental.labels.audit.parallel import in_parallel
from dental.labels.dataset import Record
from dental.labels.groups import Pair
from dental.labels.problems import TURNED_REMEDY, Kind, Problem


@dataclass(slots=True)
class Picture:
    problems: list[Problem] = field(default_factory=list)
    fingerprint: Fingerprint | None = None
    patient: str | None = None  # From DICOM. Never shown or stored.


def _geometry_problems(record: Record, header: Header, dicom: bool = False) -> list[Problem]:
    stated, actual = (record.width, record.height), (header.width, header.height)
    tag = f"EXIF or DICOM orientation {header.orientation}"
    if dicom and header.orientation != 1:
        return [
            Problem(Kind.ORIENTATION, f"has {tag}, which labelling tools do not all apply. {TURNED_REMEDY}")
        ]
    turned = header.orientation > 4 and header.width != header.height  # Its size tells how it was shown.
    if turned and stated == actual[::-1]:
        return [Problem(Kind.ORIENTATION, f"was labelled without its {tag} applied. {TURNED_REMEDY}")]
    if stated != actual:
        message = "the labels are for {}×{} pixels, and the image has {}×{}".format(*stated, *actual)
        return [Problem(Kind.SIZE, message)]
    if header.orientation != 1 and not turned and not record.exif_applied:
        return [
            Problem(
                Kind.ORIENTATION,
                f"has {tag}, and the labels do not say whether it was applied. {TURNED_REMEDY}",
            )
        ]
    return []


def inspect(record: Record) -> Picture:
    if not record.image.is_file():
        return Picture([Problem(Kind.MISSING_IMAGE, f"{record.image} is missing")])
    entry = cache.Entry(record.image)
    picture = Picture(fingerprint=entry.load())
    if picture.fingerprint and record.embedded and record.header:
        picture.problems = _geometry_problems(record, record.header)
        return picture
    try:
        source = record.image_source()
        picture.problems = _geometry_problems(record, read_header(source), is_dicom(source))
        if isinstance(source, Path):
            picture.patient = dicom_patient(source)
        if not picture.fingerprint:
            picture.fingerprint = fingerprint(read_radiograph(source, DECODED_SIZE).pixels)
            if picture.fingerprint:
                entry.save(picture.fingerprint)
            else:
                picture.problems.append(Problem(Kind.BLANK, "is all one grey level"))
    except DentalError as error:
        return Picture([Problem(Kind.BAD_IMAGE, str(error).rstrip("."))])
    return picture


def inspect_all(records: Sequence[Record]) -> list[Picture]:
    cache.remove_old_entries()
    return in_parallel(inspect, records, "Reading images")


def copies(pictures: Sequence[Picture], suspects: Iterable[Pair] = ()) -> list[list[int]]:
    """The positions of each picture that occurs more than once."""
    return copy_groups([picture.fingerprint for picture in pictures], suspects)
