"""Each tooth cut from a finer picture than the detector sees, crown up. Training and prediction share it."""

from collections.abc import Sequence

import cv2
import numpy as np

from dental.anatomy.notation import NUMBERS, UPPER, UPPER_PRIMARY
from dental.imaging.read import Radiograph
from dental.imaging.view import Size, native, stretch

CROP_SIZE = 64, 112
CROP_MARGIN = np.array([1.4, 1.2])  # The crop's width and height, in those of the tooth's box.


def in_upper_jaw(names: Sequence[str], boxes: np.ndarray) -> np.ndarray:
    """By a tooth's number. One without is taken to be upper if it lies above the teeth around it."""
    centres, widths = (boxes[:, :2] + boxes[:, 2:]) / 2, boxes[:, 2] - boxes[:, 0]
    near = np.abs(centres[:, None, 0] - centres[:, 0]) <= 2.5 * widths[:, None]
    top, bottom = np.where(near, boxes[:, 1], np.inf).min(1), np.where(near, boxes[:, 3], -np.inf).max(1)
    above = centres[:, 1] < (top + bottom) / 2
    by_number = [name in UPPER + UPPER_PRIMARY for name in names]
    return np.where([name in NUMBERS for name in names], by_number, above)


def crop_matrix(box: np.ndarray, upper: bool) -> np.ndarray:
    """The 2×3 map from a crop's pixels to the picture's."""
    step = (box[2:] - box[:2]) * CROP_MARGIN / CROP_SIZE * (1, -1 if upper else 1)
    start = (box[:2] + box[2:]) / 2 - 0.5 - step * (np.array(CROP_SIZE) - 1) / 2
    return np.column_stack([np.diag(step), start])


def cut(picture: np.ndarray, matrix: np.ndarray, border: int = cv2.BORDER_REPLICATE) -> np.ndarray:
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(picture, matrix, CROP_SIZE, flags=flags, borderMode=border)


def pasted(crop: np.ndarray, matrix: np.ndarray, corner: Sequence[int], size: Size) -> np.ndarray:
    """The inverse of `cut`, within a window of the picture."""
    return cv2.warpAffine(crop, matrix - np.column_stack([np.zeros((2, 2)), corner]), size)


def crops_of(picture: Radiograph, boxes: np.ndarray, upper: np.ndarray, detail: Size) -> np.ndarray:
    """(teeth, 1, rows, columns) in 0..1. It cuts before it scales the greys, which spares most pixels."""
    pixels = native(picture.pixels)
    pixels = pixels if pixels.dtype == np.uint8 else pixels.astype(np.float32)
    needed = detail * np.divide((picture.width, picture.height), picture.frame[2:] - picture.frame[:2])
    while (halved := np.where(pixels.shape[::-1] > 1.6 * needed, 0.5, 1)).min() < 1:
        pixels = cv2.resize(pixels, None, fx=halved[0], fy=halved[1], interpolation=cv2.INTER_AREA)
    scale = np.tile(np.divide(pixels.shape[::-1], (picture.width, picture.height)), 2)
    crops = np.stack([cut(pixels, crop_matrix(*place)) for place in zip(boxes * scale, upper, strict=True)])
    return stretch(crops, like=pixels[::4, ::4])[:, None]
