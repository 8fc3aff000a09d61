"""Every form in which a program may hand over a radiograph."""

import os
from functools import partial
from pathlib import Path
from typing import BinaryIO

import numpy as np
from PIL import Image

from dental.charting.layout import read_finely
from dental.errors import DentalError
from dental.imaging.in_memory import from_array, from_pil
from dental.imaging.read import Radiograph, read_radiograph
from dental.imaging.view import Size

Source = str | os.PathLike[str] | bytes | bytearray | memoryview | BinaryIO | np.ndarray | Image.Image


def _is_array(source: object) -> bool:
    """Of pixels. A column of paths is a list."""
    return hasattr(source, "__array__") and np.asarray(source).dtype.kind not in "OU"


def is_one(source: object) -> bool:
    """As against a folder or an iterable of several."""
    if isinstance(source, str | os.PathLike):
        return not os.path.isdir(source)  # noqa: PTH112  It takes any text.
    single = isinstance(source, bytes | bytearray | memoryview) or hasattr(source, "read")
    return single or _is_array(source) or not hasattr(source, "__iter__")


def read_source(source: object, at_least: Size | None = None) -> Radiograph:
    """With `at_least`, a file may be decoded at a lower resolution."""
    if isinstance(source, Image.Image):
        return from_pil(source)
    if _is_array(source):
        return from_array(source)
    content = source.read() if hasattr(source, "read") else source
    if isinstance(content, bytes | bytearray | memoryview):
        read = partial(read_radiograph, bytes(content))
    elif isinstance(source, str | os.PathLike):
        read = partial(read_radiograph, Path(source))
    else:
        raise DentalError(
            f"give a path, bytes, a binary file, an array or a PIL image, not {type(source).__name__}."
        )
    return read_finely(read, at_least) if at_least else read()
