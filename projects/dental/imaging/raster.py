"""PNG, JPEG, TIFF and the other ordinary picture formats."""

import itertools
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, BinaryIO

import cv2
import numpy as np
from PIL import ExifTags, Image, ImageSequence, TiffImagePlugin, UnidentifiedImageError

from dental.imaging.formats import HEAD, unread_by_content
from dental.imaging.limits import TOO_LARGE, Unreadable, check_extent
from dental.imaging.orientation import TURNS, to_upright, turned_size
from dental.imaging.view import Size

FORMATS = ("JPEG", "PNG", "BMP", "TIFF", "WEBP", "JPEG2000", "PPM")
UNKNOWN = "is not a PNG, JPEG, TIFF, BMP or DICOM picture, or is a damaged one"
GREY_MODES = {"L": np.uint8, "I;16": np.uint16, "I;16B": np.uint16, "I": np.float32, "F": np.float32}
DEEP_SAMPLES = ((1, 16), (2, 16), (1, 32), (2, 32), (3, 32), (3, 64))  # Unsigned, signed or float; and bits.

# Pillow opens only the layouts of TIFF that it lists. These are decoded by `_deep_tiff`, whatever their mode.
for _order, _white, (_sample, _bits) in itertools.product((b"II", b"MM"), (0, 1), DEEP_SAMPLES):
    TiffImagePlugin.OPEN_INFO.setdefault((_order, _white, (_sample,), 1, (_bits,), ()), ("F", "F"))
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)  # `check_extent` decides.


@contextmanager
def _opened(file: BinaryIO) -> Iterator[Image.Image]:
    try:
        with Image.open(file, formats=FORMATS) as image:
            check_extent(*image.size, _frames(image))
            yield image
    except Image.DecompressionBombError as error:
        raise Unreadable(TOO_LARGE) from error
    except UnidentifiedImageError as error:
        file.seek(0)
        raise Unreadable(unread_by_content(file.read(HEAD)) or UNKNOWN) from error
    except Unreadable:
        raise
    except Exception as error:  # Pillow's decoders raise many kinds.
        raise Unreadable(f"is truncated or damaged ({error})") from error


def _frames(image: Image.Image) -> int:
    """The pages of a TIFF stack. Smaller ones are previews."""
    if image.format != "TIFF" or not getattr(image, "is_animated", False):
        return 1
    sizes = [page.size for page in ImageSequence.Iterator(image)]
    image.seek(0)
    return sizes.count(sizes[0])


def _geometry(image: Image.Image) -> tuple[Size, int]:
    # The base method reads the header only; PNG's own would decode the picture to look behind it.
    tag = Image.Image.getexif(image).get(ExifTags.Base.Orientation, 1)
    orientation = int(tag) if tag in TURNS else 1
    width, height = image.size
    if isinstance(image, TiffImagePlugin.TiffImageFile):  # Newer Pillows report these upright already.
        width, height = image.tag_v2[ExifTags.Base.ImageWidth], image.tag_v2[ExifTags.Base.ImageLength]
    return turned_size((width, height), orientation), orientation


def read_geometry(file: BinaryIO) -> tuple[Size, int]:
    """The upright size and the EXIF orientation."""
    with _opened(file) as image:
        return _geometry(image)


def read_pixels(file: BinaryIO, at_least: Size | None) -> tuple[np.ndarray, Size, int]:
    """Upright grey (rows, columns) or RGB (rows, columns, 3) pixels, and the original's geometry."""
    with _opened(file) as image:
        size, orientation = _geometry(image)
        if at_least:
            image.draft(None, turned_size(at_least, orientation))
        if getattr(image, "tag_v2", {}).get(ExifTags.Base.BitsPerSample, (1,))[0] >= 16:
            return to_upright(_deep_tiff(file, image), orientation), size, orientation
        pixels = _deep_colour(file) if _is_deep_colour(image) else decode(image)
        # Pillow turns a TIFF as it decodes it.
        return to_upright(pixels, 1 if image.format == "TIFF" else orientation), size, orientation


def decode(image: Image.Image) -> np.ndarray:
    if image.mode not in GREY_MODES:
        image.info.pop("transparency", None)
        return np.asarray(image if image.mode == "RGB" else image.convert("RGB"))
    return np.asarray(image).astype(GREY_MODES[image.mode], copy=False)


def _deep_tiff(file: BinaryIO, image: Any) -> np.ndarray:
    """Pillow swaps the bytes of some big-endian ones twice, and keeps only the top byte of colours."""
    import imagecodecs

    file.seek(0)
    pixels = imagecodecs.tiff_decode(file.read())
    if pixels.ndim == 3:
        planar = image.tag_v2.get(ExifTags.Base.PlanarConfiguration) == 2
        pixels = (np.moveaxis(pixels, 0, -1) if planar else pixels)[..., :3]
    pixels = pixels if pixels.dtype == np.uint16 else pixels.astype(np.float32)
    white_is_zero = image.tag_v2.get(ExifTags.Base.PhotometricInterpretation) == 0
    return pixels[np.isfinite(pixels)].max() - pixels if white_is_zero else pixels


def _is_deep_colour(image: Image.Image) -> bool:
    """Pillow keeps only the top byte of these, which would leave 16 levels of a 12-bit radiograph."""
    tiles = getattr(image, "tile", None)
    layout = str(tiles[0][3]) if tiles and image.format == "PNG" else ""
    return image.mode not in GREY_MODES and ";16" in layout


def _deep_colour(file: BinaryIO) -> np.ndarray:
    file.seek(0)
    pixels = cv2.imdecode(np.frombuffer(file.read(), np.uint8), cv2.IMREAD_UNCHANGED)
    if pixels is None:
        raise Unreadable("is truncated or damaged")
    return pixels if pixels.ndim == 2 else pixels[..., 2::-1]
