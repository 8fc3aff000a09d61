"""DICOM pixels as a viewer shows them.

Whatever pydicom says may quote a patient field, so its warnings, log records and exceptions stop here.
"""

import logging
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import BinaryIO

import numpy as np
import pydicom
from pydicom.pixels import apply_color_lut, apply_modality_lut, apply_voi_lut, get_decoder, pixel_array

from dental.imaging.limits import Unreadable, check_extent
from dental.imaging.view import Size

DAMAGED = "is a truncated or damaged DICOM file"
_LOCK = threading.Lock()  # Warning filters and loggers belong to the whole process.


@contextmanager
def _confidential() -> Iterator[None]:
    logger = logging.getLogger("pydicom")
    with _LOCK, warnings.catch_warnings(action="ignore"):
        propagate, logger.propagate = logger.propagate, False
        try:
            yield
        except Unreadable:
            raise
        except Exception:
            raise Unreadable(DAMAGED) from None
        finally:
            logger.propagate = propagate


def _parse(file: BinaryIO, *, pixels: bool = False) -> pydicom.Dataset:
    file.seek(0)
    return pydicom.dcmread(file, stop_before_pixels=not pixels, force=True)


def _size(header: pydicom.Dataset) -> Size:
    if not header.get("Rows") or not header.get("Columns"):
        raise Unreadable("is a DICOM file without a picture, or a truncated one")
    check_extent(header.Columns, header.Rows, int(header.get("NumberOfFrames") or 1))
    return header.Columns, header.Rows


def read_size(file: BinaryIO) -> Size:
    with _confidential():
        return _size(_parse(file))


def read_patient(file: BinaryIO) -> str | None:
    with _confidential():
        header = _parse(file)
        name = str(header.get("PatientName") or "").strip("^ ")
        by_name = f"{name} {header.get('PatientBirthDate') or ''}" if name else None
        return str(header.get("PatientID") or "").strip() or by_name


def read_pixels(file: BinaryIO) -> np.ndarray:
    """Grey (rows, columns) with metal bright, or RGB (rows, columns, 3)."""
    with _confidential():
        _size(_parse(file))  # Refuses a volume before its pixels are loaded.
        dataset = _parse(file, pixels=True)
        stored = _decode(dataset)
        if dataset.PhotometricInterpretation == "PALETTE COLOR":
            return apply_color_lut(stored, dataset)[..., :3]
        if dataset.SamplesPerPixel == 3:
            return stored if stored.dtype in (np.uint8, np.uint16) else stored.astype(np.float32)
        shown = _shown(stored, dataset)
        # Both say "low values are white", and a conforming file that has one has the other too.
        polarity = {dataset.PhotometricInterpretation, dataset.get("PresentationLUTShape")}
        return shown.max() - shown if polarity & {"MONOCHROME1", "INVERSE"} else shown


def _decode(dataset: pydicom.Dataset) -> np.ndarray:
    syntax = dataset.file_meta.setdefault("TransferSyntaxUID", pydicom.uid.ImplicitVRLittleEndian).value
    try:
        supported = get_decoder(syntax).is_available
    except NotImplementedError:
        supported = False
    if not supported:
        raise Unreadable("is a DICOM file in a compression that cannot be decoded; export it uncompressed")
    return pixel_array(dataset, index=0)


def _shown(stored: np.ndarray, dataset: pydicom.Dataset) -> np.ndarray:
    """Stored values after the rescale and the window. Unsigned ones that neither changes keep their type."""
    if stored.dtype.itemsize > 2:
        return _transform(stored, dataset)
    # Transforming each grey level once is far cheaper than transforming each pixel.
    levels = np.arange(int(stored.min()), int(stored.max()) + 1)
    table = _transform(levels, dataset)
    if stored.dtype.kind == "u" and np.array_equal(table, levels):
        return stored.astype(stored.dtype.newbyteorder("="), copy=False)
    return table[stored.astype(np.int32) - int(levels[0])]


def _transform(stored: np.ndarray, dataset: pydicom.Dataset) -> np.ndarray:
    for keyword in ("RescaleSlope", "RescaleIntercept"):
        if dataset.get(keyword) is None:  # Present but empty.
            dataset.pop(keyword, None)
    values = apply_modality_lut(stored, dataset)
    if dataset.get("VOILUTSequence"):
        table = dataset.VOILUTSequence[0]
        # pydicom indexes the table with the entries' own type, and 8 bits would wrap around.
        table.LUTDescriptor = [*table.LUTDescriptor[:2], 16]
        values = np.rint(values).astype(np.int64)
    try:
        windowed = apply_voi_lut(values, dataset)
    except ValueError:  # Such as a width of 0, which some devices write for "no window".
        windowed = values
    # A window that hides everything was meant for other pixels.
    return (windowed if np.ptp(windowed) else values).astype(np.float32)
