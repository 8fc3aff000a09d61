"""DICOM pixels as a viewer shows them.

Whatever pydicom says may quote a patient field, so its warnings, log records and exceptions stop here.
"""

import logging
import math
import re
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import BinaryIO, NamedTuple

import numpy as np
import pydicom
from pydicom.pixels import apply_color_lut

from dental.imaging.dicom_codecs import stored_pixels
from dental.imaging.dicom_greys import grey_levels
from dental.imaging.dicom_orientation import orientation_of
from dental.imaging.limits import Unreadable, check_extent
from dental.imaging.masks import Patch
from dental.imaging.view import PixelSpacing, Size

DAMAGED = "is a truncated or damaged DICOM file"
_LOCK = threading.Lock()  # Warning filters and loggers belong to the whole process.
# What anonymisers leave in every file.
_PLACEHOLDER = re.compile(r"(anon|anonym(ous|i[sz]ed)?|unknown|none|removed|n/?a|patient|[0\W_])*", re.I)


@contextmanager
def confidential(cause: str = DAMAGED) -> Iterator[None]:
    """Any fault within is reported by this `cause` alone."""
    logger = logging.getLogger("pydicom")
    with _LOCK, warnings.catch_warnings(action="ignore"):
        propagate, logger.propagate = logger.propagate, False
        try:
            yield
        except Unreadable:
            raise
        except Exception:
            raise Unreadable(cause) from None
        finally:
            logger.propagate = propagate


def parse(file: BinaryIO, *, pixels: bool = False) -> pydicom.Dataset:
    file.seek(0)
    return pydicom.dcmread(file, stop_before_pixels=not pixels, force=True)


def _geometry(header: pydicom.Dataset) -> tuple[Size, int]:
    if not header.get("Rows") or not header.get("Columns"):
        raise Unreadable("is a DICOM file without a picture, or a truncated one")
    check_extent(header.Columns, header.Rows, int(header.get("NumberOfFrames") or 1))
    return (header.Columns, header.Rows), orientation_of(header)


def read_geometry(file: BinaryIO) -> tuple[Size, int]:
    """The stored size, and the orientation as an EXIF number."""
    with confidential():
        return _geometry(parse(file))


def read_patient(file: BinaryIO) -> str | None:
    with confidential():
        header = parse(file)
        name = str(header.get("PatientName") or "").strip("^ ")
        by_name = f"{name} {header.get('PatientBirthDate') or ''}" if name else None
        patient = str(header.get("PatientID") or "").strip() or by_name
    return None if not patient or _PLACEHOLDER.fullmatch(patient[:24]) else patient


def _spacing(header: pydicom.Dataset) -> PixelSpacing | None:
    """PixelSpacing that only repeats the detector's was not corrected for magnification."""
    stated: dict[tuple[float, float], str] = {}
    for keyword in ("PixelSpacing", "ImagerPixelSpacing", "NominalScannedPixelSpacing"):
        with suppress(TypeError, ValueError):  # A bad value must not cost the picture.
            down, across = map(float, np.ravel(header.get(keyword)))
            if 0 < down < math.inf and 0 < across < math.inf:
                stated[across, down] = keyword
    return next((PixelSpacing(*sides, keyword) for sides, keyword in stated.items()), None)


class Stored(NamedTuple):
    pixels: np.ndarray  # Grey with metal bright, or RGB; as they lie in the file.
    orientation: int
    unpadded: tuple[int, int, int, int] | None
    spacing: PixelSpacing | None


def read_pixels(file: BinaryIO) -> Stored:
    with confidential():
        _, orientation = _geometry(header := parse(file))  # Refuses a volume before its pixels are loaded.
        spacing = _spacing(header)
        pixels, padding = _shown(parse(file, pixels=True))
    unpadded = None if padding is None else Patch.tight(~padding).box
    return Stored(pixels, orientation, unpadded, spacing)


def _shown(dataset: pydicom.Dataset) -> tuple[np.ndarray, np.ndarray | None]:
    stored = stored_pixels(dataset)
    if dataset.PhotometricInterpretation == "PALETTE COLOR":
        stored = apply_color_lut(stored, dataset)[..., :3]
    if stored.ndim == 3:
        return (stored if stored.dtype in (np.uint8, np.uint16) else stored.astype(np.float32)), None
    return grey_levels(stored, dataset)
