"""Reading a radiograph."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from dental.imaging.view import Size


@dataclass
class Radiograph:
    """Grey pixels in which metal is bright, and the size of the upright original."""

    pixels: np.ndarray  # (rows, columns); uint8, uint16 or float32. Smaller than the original if reduced.
    width: int
    height: int


def read_radiograph(source: Path | bytes, at_least: Size | None = None) -> Radiograph:
    """Read any supported file. With `at_least`, it may be decoded smaller, but no smaller than that."""
    assert isinstance(source, Path)
    image = Image.open(source)
    width, height = image.size
    if at_least:
        image.draft("L", at_least)
    return Radiograph(np.asarray(image.convert("L")), width, height)


def find_radiographs(folder: Path) -> list[Path]:
    """Every radiograph under a folder, in sorted order."""
    return sorted(folder.rglob("*.jpg"))
