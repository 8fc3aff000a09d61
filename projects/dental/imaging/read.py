"""The one reader of radiographs, for training, pre-training and prediction."""

import io
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import cv2
import numpy as np

from dental.errors import DentalError
from dental.imaging import formats, raster
from dental.imaging.limits import Unreadable
from dental.imaging.pseudonyms import pseudonym, pseudonym_in
from dental.imaging.view import PixelSpacing, Size, to_view

JUNK = frozenset({"dicomdir", "__macosx", "@eadir", "$recycle.bin", "system volume information"})


@dataclass
class Radiograph:
    """Grey pixels in which metal is bright, and the size of the original as a viewer shows it."""

    pixels: np.ndarray  # (rows, columns); uint8, uint16 or float32. Smaller than the original if reduced.
    width: int
    height: int
    colour: bool = False  # Its hues vary like a photograph's. A tint or a few coloured marks do not count.
    orientation: int = 1  # How the file stores it, as in `Header`.
    unpadded: tuple[int, int, int, int] | None = None  # x0, y0, x1, y1 within a DICOM file's padding.
    as_stored: bool = False  # `orientation` is not undone: viewers show a DICOM file so.
    whole: tuple[float, float, float, float] | None = None  # For a part of a panoramic: where all would lie.
    pixel_spacing: PixelSpacing | None = None  # Of the original.

    @property
    def field(self) -> np.ndarray:
        """The part that a model is shown, as x0, y0, x1, y1. Padding would shrink the teeth."""
        return np.array(self.unpadded or (0, 0, self.width, self.height))

    @property
    def frame(self) -> np.ndarray:
        """The field, or for a part of a panoramic the larger box that the whole would fill."""
        return self.field if self.whole is None else np.array(self.whole)

    def within(self, box: Sequence[int] | np.ndarray) -> np.ndarray:
        """The pixels in a box of the original."""
        reduction = np.tile(np.divide(self.pixels.shape[::-1], (self.width, self.height)), 2)
        x0, y0, x1, y1 = np.rint(box * reduction).astype(int).tolist()
        return self.pixels[min(y0, y1 - 1) : y1, min(x0, x1 - 1) : x1]

    def view(self, window: np.ndarray, size: Size) -> tuple[np.ndarray, np.ndarray]:
        """A window as a network takes it, black beyond the field, and the exact box that this shows."""
        reduction = np.tile(np.divide(self.pixels.shape[::-1], (self.width, self.height)), 2)
        field = np.rint(self.field * reduction).reshape(2, 2)
        wanted = np.rint(window * reduction).reshape(2, 2)
        inner = np.stack([wanted[0].clip(field[0], field[1] - 1), wanted[1].clip(field[0] + 1, field[1])])
        (x0, y0), (x1, y1) = inner.astype(int)
        place = np.rint((inner - wanted[0]) / np.maximum(wanted[1] - wanted[0], 1) * size).astype(int)
        start = place[0].clip(0, np.subtract(size, 1))
        (left, top), (right, bottom) = start, place[1].clip(start + 1, size)
        view = np.zeros(size[::-1], np.float32)
        view[top:bottom, left:right] = to_view(self.pixels[y0:y1, x0:x1], (right - left, bottom - top))
        step = (inner[1] - inner[0]) / (right - left, bottom - top)
        corner = inner[0] - start * step
        return view, np.concatenate([corner, corner + step * size]) / reduction


class Header(NamedTuple):
    """The size as read, and the orientation by EXIF's 1 to 8. That of a DICOM file is not undone."""

    width: int
    height: int
    orientation: int


def read_radiograph(source: Path | bytes, at_least: Size | None = None) -> Radiograph:
    """Read any supported file. With `at_least`, it may be decoded smaller, but no smaller than that."""
    with _opened(source) as file:
        if _is_dicom(file):
            from dental.imaging import dicom

            pixels, orientation, unpadded, spacing = dicom.read_pixels(file)
            stated = dict[str, Any](orientation=orientation, unpadded=unpadded, pixel_spacing=spacing)
            return replace(from_pixels(pixels), as_stored=True, **stated)
        pixels, (width, height), orientation = raster.read_pixels(file, at_least)
    return replace(from_pixels(pixels), width=width, height=height, orientation=orientation)


def from_pixels(pixels: np.ndarray) -> Radiograph:
    """Grey or RGB ones, of uint8, uint16 or float32."""
    return Radiograph(
        _grey(pixels), pixels.shape[1], pixels.shape[0], pixels.ndim == 3 and _has_varied_hues(pixels)
    )


def read_header(source: Path | bytes) -> Header:
    """What `read_radiograph` would say of the size, without decoding."""
    with _opened(source) as file:
        if _is_dicom(file):
            from dental.imaging import dicom

            size, orientation = dicom.read_geometry(file)
        else:
            size, orientation = raster.read_geometry(file)
    return Header(*size, orientation)


def is_dicom(source: Path | bytes) -> bool:
    with _opened(source) as file:
        return _is_dicom(file)


def dicom_patient(path: Path) -> str | None:
    """A pseudonym that one patient's DICOM files share with their PNGs for LabelMe, or None."""
    with _opened(path) as file:
        if not _is_dicom(file):
            return pseudonym_in(file.read(formats.HEAD))
        from dental.imaging import dicom

        patient = dicom.read_patient(file)
    return pseudonym(patient) if patient else None


def find_radiographs(folder: Path) -> list[Path]:
    """Every radiograph under a folder, in sorted order. Links are followed, and each folder is seen once."""
    return [path for path, skipped in find_pictures(folder).items() if not skipped]


def find_pictures(folder: Path) -> dict[Path, str | None]:
    """The same with None for each, and among them every picture or document that is not read, with why."""

    def refuse(error: OSError) -> None:
        raise DentalError(f"{error.filename}: cannot be listed: {error.strerror}.") from error

    found: dict[Path, str | None] = {}
    seen: set[str] = set()
    for parent, folders, files in os.walk(folder, onerror=refuse, followlinks=True):
        if (real := os.path.realpath(parent)) in seen:
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(filter(_is_wanted, folders))
        for path in (Path(parent, name) for name in files if _is_wanted(name)):
            if path.suffix.lower() in formats.SUFFIXES:
                found[path] = None
                continue
            # Devices name files anything: IM0001, 1.2.840.17. Cameras' raw files start like a TIFF.
            head, skipped = _head(path), formats.unread_by_name(path.name)
            raw = skipped and head.startswith((b"II", b"MM"))
            if formats.DICOM.match(head) or (formats.RASTER.match(head) and not raw):
                found[path] = None
            elif skipped := formats.unread_by_content(head) or skipped:
                found[path] = skipped
    return dict(sorted(found.items()))


def _is_wanted(name: str) -> bool:
    return not name.startswith(".") and name.lower() not in JUNK


def _head(path: Path) -> bytes:
    try:
        with _opened(path) as file:
            return file.read(formats.HEAD)
    except DentalError:
        return b""


@contextmanager
def _opened(source: Path | bytes) -> Iterator[BinaryIO]:
    name = "embedded picture" if isinstance(source, bytes) else source
    try:
        if not isinstance(source, bytes) and not Path(source).is_file():
            raise Unreadable("is not a file" if Path(source).exists() else "does not exist")
        with io.BytesIO(source) if isinstance(source, bytes) else open(source, "rb") as file:
            if not file.read(1):
                raise Unreadable("is empty")
            file.seek(0)
            yield file
    except Unreadable as cause:
        raise DentalError(f"{name}: {cause}.") from None
    except OSError as error:
        raise DentalError(f"{name}: cannot be read: {error.strerror or error}.") from error


def _is_dicom(file: BinaryIO) -> bool:
    file.seek(0)
    start = file.read(formats.HEAD)
    file.seek(0)
    return bool(formats.DICOM.match(start))


def _grey(pixels: np.ndarray) -> np.ndarray:
    if pixels.ndim == 3:
        pixels = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)
    if pixels.dtype.kind == "f" and not (finite := np.isfinite(pixels)).all():
        low, high = (pixels[finite].min(), pixels[finite].max()) if finite.any() else (0, 0)
        pixels = np.nan_to_num(pixels, nan=low, neginf=low, posinf=high)
    return np.ascontiguousarray(pixels)


def _has_varied_hues(rgb: np.ndarray) -> bool:
    """In a tinted scan, colour follows from brightness. In a photograph, much of it does not."""
    sample = rgb[:: max(1, rgb.shape[0] // 48), :: max(1, rgb.shape[1] // 48)].reshape(-1, 3)
    sample = np.nan_to_num(sample, posinf=0, neginf=0)
    if (sample == sample[:, :1]).all():
        return False
    sample = sample / max(sample.max(), 1)
    brightness = sample.mean(axis=1)
    chroma = sample - brightness[:, None]
    curve = np.vander(brightness, 3)
    typical = np.ones(len(sample), bool)
    for _ in range(3):  # Refitting without the worst fifth keeps marks from bending the curve.
        tint = curve @ np.linalg.lstsq(curve[typical], chroma[typical], rcond=None)[0]
        unexplained = np.linalg.norm(chroma - tint, axis=1)
        typical = unexplained <= np.quantile(unexplained, 0.8)
    return bool(np.mean(unexplained > 0.05) > 0.25)
