"""Radiographs that a program already holds: arrays and PIL images."""

import numpy as np
from PIL import Image, ImageOps

from dental.errors import DentalError
from dental.imaging import raster
from dental.imaging.limits import Unreadable, check_extent
from dental.imaging.read import Radiograph, from_pixels

SHAPES = "(rows, columns), or (rows, columns, channels) with 1, 3 or 4 channels"


def from_array(given: object) -> Radiograph:
    """Grey, or BGR as OpenCV reads it, at any depth, with metal bright. The array is copied."""
    pixels = np.asarray(given)
    if pixels.dtype.kind not in "uif":
        raise DentalError(f"the array holds {pixels.dtype}, and a radiograph holds whole or real numbers.")
    if not pixels.size or pixels.ndim not in (2, 3) or pixels.shape[2:] not in ((), (1,), (3,), (4,)):
        raise DentalError(f"the array has the shape {pixels.shape}, and must be {SHAPES}.")
    try:
        check_extent(pixels.shape[1], pixels.shape[0], 1)
    except Unreadable as cause:
        raise DentalError(f"the array {cause}.") from None
    if pixels.ndim == 3:
        pixels = pixels[..., 0] if pixels.shape[2] == 1 else pixels[..., 2::-1]
    unsigned = pixels.dtype.kind == "u" and pixels.dtype.itemsize <= 2
    return from_pixels(pixels.astype(pixels.dtype.name if unsigned else np.float32, order="C"))


def from_pil(image: Image.Image) -> Radiograph:
    """Turned as its EXIF tag says, like its file."""
    try:
        check_extent(*image.size, 1)
        return from_pixels(raster.decode(ImageOps.exif_transpose(image)))
    except Unreadable as cause:
        raise DentalError(f"the image {cause}.") from None
    except Exception as error:  # Pillow decodes only now, and its decoders raise many kinds.
        raise DentalError(f"the image is closed, truncated or damaged ({error}).") from error
