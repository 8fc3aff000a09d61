"""What each image file turns out to be."""

import hashlib
import io
import os
from collections.abc import Callable, Container, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import TypeVar

import numpy as np
from tqdm import tqdm

from dental.errors import DentalError
from dental.imaging.read import Header, dicom_patient, read_header, read_radiograph
from dental.labels import duplicates
from dental.labels.dataset import Record
from dental.labels.problems import Kind, Problem

Result = TypeVar("Result")
ENDINGS = {b"\xff\xd8": b"\xff\xd9", b"\x89P": b"IEND\xaeB`\x82"}  # Of JPEG and PNG, by their first bytes.
SAMPLE = 16_384


@dataclass(slots=True)
class Picture:
    problems: list[Problem] = field(default_factory=list)
    signature: bytes | None = None  # Equal for copies of one file.
    fingerprint: np.ndarray | None = None
    patient: str | None = None  # From DICOM. Never shown or stored.


def in_parallel(work: Callable[[int], Result], count: int, doing: str) -> list[Result]:
    pool = ThreadPoolExecutor(min(os.cpu_count() or 1, 4))
    try:
        return list(tqdm(pool.map(work, range(count)), doing, count, leave=False, disable=None, delay=2))
    finally:
        pool.shutdown(cancel_futures=True)


def _signature(source: Path | bytes) -> bytes | None:
    """A hash of the length and both ends of a JPEG or PNG that was written to its end; else None."""
    with io.BytesIO(source) if isinstance(source, bytes) else open(source, "rb") as file:
        head, length = file.read(SAMPLE), file.seek(0, os.SEEK_END)
        file.seek(max(0, length - SAMPLE))
        tail = file.read()
    if head[:2] not in ENDINGS or not tail.endswith(ENDINGS[head[:2]]):
        return None
    return hashlib.sha256(b"%d %b%b" % (length, head, tail)).digest()


def _geometry_problems(record: Record, header: Header) -> list[Problem]:
    stated, actual = (record.width, record.height), (header.width, header.height)
    tag = f"EXIF orientation {header.orientation}"
    fix = "Save the image as the labelling tool showed it, without the tag"
    turned = header.orientation > 4 and header.width != header.height  # Its size tells how it was shown.
    if turned and stated == actual[::-1]:
        return [Problem(Kind.ORIENTATION, f"was labelled without its {tag} applied. {fix}")]
    if stated != actual:
        message = "the labels are for {}×{} pixels, and the image has {}×{}".format(*stated, *actual)
        return [Problem(Kind.SIZE, message)]
    if header.orientation != 1 and not turned and not record.exif_applied:
        return [
            Problem(Kind.ORIENTATION, f"has {tag}, and the labels do not say whether it was applied. {fix}")
        ]
    return []


def inspect(record: Record, decode: bool = True) -> Picture:
    """Without `decode`, a JPEG or PNG that ends properly is trusted on its header."""
    if not record.image.is_file():
        return Picture([Problem(Kind.MISSING_IMAGE, f"{record.image} is missing")])
    try:
        source = record.image_source()
        picture = Picture(_geometry_problems(record, read_header(source)), _signature(source))
        if picture.signature is None and isinstance(source, Path):
            picture.patient = dicom_patient(source)
        if decode or picture.signature is None:
            reduced = read_radiograph(source, (2 * duplicates.SIDE, 2 * duplicates.SIDE))
            picture.fingerprint = duplicates.fingerprint(reduced)
            if picture.fingerprint is None:
                picture.signature = None
                picture.problems.append(Problem(Kind.BLANK, "is all one grey level"))
    except DentalError as error:
        return Picture([Problem(Kind.BAD_IMAGE, str(error).rstrip("."))])
    return picture


def inspect_all(records: Sequence[Record], decode: Container[int] | None = None) -> list[Picture]:
    """`decode` holds the positions of those to decode; by default, all."""
    return in_parallel(
        lambda n: inspect(records[n], decode is None or n in decode), len(records), "Reading images"
    )


def copies(pictures: Sequence[Picture]) -> list[list[int]]:
    """The positions of each picture that occurs more than once."""
    pairs = chain(
        duplicates.equal_pairs(picture.signature for picture in pictures),
        duplicates.matching_pairs([picture.fingerprint for picture in pictures]),
    )
    return [group for group in duplicates.connected(len(pictures), pairs) if len(group) > 1]
