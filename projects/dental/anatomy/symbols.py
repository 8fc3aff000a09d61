"""The colour and the symbol of each class, which the overlay and the odontogram share."""

import colorsys
import zlib
from typing import Literal

from dental.anatomy.classes import (
    CARIES,
    COMMON_NAMES,
    DIRECT,
    IMPLANT,
    INDIRECT,
    PONTIC,
    RESTORATION,
    ROOT_CANAL,
    is_tooth,
    is_treatment,
)
from dental.anatomy.notation import NUMBERS

Colour = tuple[int, int, int]  # Blue, green, red.
Symbol = Literal["spot", "cap", "canal", "screw", "pontic", "mark"]

# In degrees, far apart, and clear of the amber of doubts. Any other class gets a hue from its name.
HUES = {CARIES: 0, DIRECT: 212, RESTORATION: 212, INDIRECT: 62, ROOT_CANAL: 318, IMPLANT: 178, PONTIC: 115}
SYMBOLS: dict[str, Symbol] = {INDIRECT: "cap", ROOT_CANAL: "canal", IMPLANT: "screw", PONTIC: "pontic"}


def class_colour(name: str) -> Colour:
    """The same colour for a class in every picture. Neighbouring teeth get distant hues."""
    if name in NUMBERS:
        hue = 0.382 * int(name[1]) + 0.21 * int(name[0])
    else:
        hue = HUES.get(name, zlib.crc32(name.encode(errors="replace")) % 360) / 360
    red, green, blue = colorsys.hsv_to_rgb(hue % 1, 0.35 if is_tooth(name) else 0.6, 1)
    return round(255 * blue), round(255 * green), round(255 * red)


def symbol(name: str) -> Symbol:
    """How a class is drawn: by `SYMBOLS`, as a `spot` for a filling, or a `mark` for any other finding."""
    return SYMBOLS.get(COMMON_NAMES.get(name, name), "spot") if is_treatment(name) else "mark"
