"""The picture that a network sees. Training, pre-training and prediction all make it here."""

from collections.abc import Mapping
from typing import NamedTuple

import cv2
import numpy as np

from dental.imaging.enhance import enhance

Size = tuple[int, int]  # width, height


class PixelSpacing(NamedTuple):
    """Millimetres from one pixel to the next."""

    x: float
    y: float
    source: str  # The DICOM attribute that states it.


def native(pixels: np.ndarray) -> np.ndarray:
    """In this machine's byte order. OpenCV would read any other as noise, without an error."""
    return pixels.astype(pixels.dtype.newbyteorder("="), copy=False)


def resize(pixels: np.ndarray, size: Size) -> np.ndarray:
    """Resize to float32, averaging where a side shrinks."""
    height, width = pixels.shape
    pixels = pixels.astype(np.float32, copy=False)
    smaller = min(width, size[0]), min(height, size[1])
    return cv2.resize(cv2.resize(pixels, smaller, interpolation=cv2.INTER_AREA), size)


def stretch(pixels: np.ndarray, like: np.ndarray | None = None) -> np.ndarray:
    """Map grey levels of any depth to 0..1. The extreme half per cent, often lettering, saturates.

    With `like`, that picture gives the range.
    """
    low, high = np.percentile((pixels if like is None else like)[::2, ::2], (0.5, 99.5)).astype(np.float32)
    if high - low <= 1e-5 * abs(high):
        return np.zeros(pixels.shape, np.float32)
    return np.clip((pixels.astype(np.float32, copy=False) - low) / (high - low), 0, 1)


def to_view(pixels: np.ndarray, size: Size) -> np.ndarray:
    """A radiograph of any size and depth as float32 in 0..1, squeezed to `size`."""
    return stretch(resize(pixels, size))


def to_channels(view: np.ndarray, enhancement: Mapping[str, float] | None) -> np.ndarray:
    """A network's input, (channels, rows, columns): the view, then its enhancement if the model takes one."""
    return np.stack([view, enhance(view, **enhancement)]) if enhancement else view[None]


def working_size(size: Size) -> Size:
    """The resolution at which to hold a radiograph, so that a window on the teeth still fills `size`."""
    return size[0] * 3 // 2, size[1] * 3 // 2


def dentition_window(boxes: np.ndarray, size: Size) -> np.ndarray:
    """The part of a panoramic to look at closely, as x0, y0, x1, y1, given its teeth's boxes.

    It holds every tooth with a margin. Where teeth are few it stays large and near the middle.
    """
    frame = np.array(size, float)
    low, high = boxes[:, :2].min(0), boxes[:, 2:].max(0)
    side = np.clip((high - low) * (1.2, 1.3), frame * (0.68, 0.62), frame)
    margin = np.clip((side - (high - low)) / 2, 0, side * (0.1, 0.2))
    start = np.clip((frame - side) / 2, high + margin - side, low - margin)
    start = np.clip(start, 0, frame - side)
    return np.concatenate([start, start + side])
