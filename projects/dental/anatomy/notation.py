"""Class names and tooth notations. Inside the project a numbered tooth is its FDI number as text."""

from collections.abc import Iterable
from typing import Literal

Notation = Literal["fdi", "universal", "palmer"]

TOOTH = "tooth"  # A tooth without a number.
DIRECT, INDIRECT, ROOT_CANAL = "direct restoration", "indirect restoration", "root canal therapy"


def _row(right: int, left: int, count: int) -> tuple[str, ...]:
    return (*(f"{right}{n}" for n in range(count, 0, -1)), *(f"{left}{n}" for n in range(1, count + 1)))


# Each row as a radiograph shows it, left to right: the patient's right comes first.
UPPER, LOWER = _row(1, 2, 8), _row(4, 3, 8)
UPPER_PRIMARY, LOWER_PRIMARY = _row(5, 6, 5), _row(8, 7, 5)
ROWS = (UPPER, LOWER, UPPER_PRIMARY, LOWER_PRIMARY)
PERMANENT, PRIMARY = tuple(sorted(UPPER + LOWER)), tuple(sorted(UPPER_PRIMARY + LOWER_PRIMARY))
NUMBERS = frozenset(PERMANENT + PRIMARY)

UNIVERSAL = {fdi: str(n) for n, fdi in enumerate(UPPER + LOWER[::-1], 1)} | {
    fdi: chr(n) for n, fdi in enumerate(UPPER_PRIMARY + LOWER_PRIMARY[::-1], ord("A"))
}
FROM_UNIVERSAL = {universal: fdi for fdi, universal in UNIVERSAL.items()}
_MIRRORED = {a: b for row in ROWS for a, b in zip(row, row[::-1], strict=True)}


def is_tooth(name: str) -> bool:
    return name in NUMBERS or name == TOOTH


def mirror(name: str) -> str:
    """The class after a horizontal flip: 16 becomes 26, and a filling stays a filling."""
    return _MIRRORED.get(name, name)


def class_order(names: Iterable[str]) -> list[str]:
    """Names in the order that models use: teeth first, then everything else."""
    return sorted(set(names), key=lambda name: (not is_tooth(name), name))


def written(name: str, notation: Notation) -> str:
    """A class name for a reader: 36 is `19` in Universal and `LL6` in Palmer."""
    if name not in NUMBERS or notation == "fdi":
        return name
    if notation == "universal":
        return UNIVERSAL[name]
    quadrant = ("UR", "UL", "LL", "LR")[(int(name[0]) - 1) % 4]
    return quadrant + ("ABCDE"[int(name[1]) - 1] if name in PRIMARY else name[1])
