"""The eight ways in which a picture can be stored, numbered as in EXIF. 1 is upright."""

import numpy as np

from dental.imaging.view import Size

# What makes each upright: whether to transpose, and then the step down the picture and the step across it.
TURNS = {
    1: (False, 1, 1),
    2: (False, 1, -1),
    3: (False, -1, -1),
    4: (False, -1, 1),
    5: (True, 1, 1),
    6: (True, 1, -1),
    7: (True, -1, -1),
    8: (True, -1, 1),
}


def turned_size(size: Size, orientation: int) -> Size:
    """The upright size of a stored one, or the reverse."""
    return (size[1], size[0]) if TURNS[orientation][0] else size


def to_upright(pixels: np.ndarray, orientation: int) -> np.ndarray:
    transposed, down, across = TURNS[orientation]
    return np.ascontiguousarray((pixels.swapaxes(0, 1) if transposed else pixels)[::down, ::across])


def to_stored(pixels: np.ndarray, orientation: int) -> np.ndarray:
    """An upright picture or full-size mask, laid out like the pixels in its file."""
    return to_upright(pixels, {6: 8, 8: 6}.get(orientation, orientation))


def as_turns(orientation: int) -> tuple[int, bool]:
    """What makes it upright: quarter turns anticlockwise, and then whether to mirror."""
    transposed, down, across = TURNS[orientation]
    turns = (3 if down > 0 else 1) if transposed else (0 if down > 0 else 2)
    return turns, (down == across) == transposed
