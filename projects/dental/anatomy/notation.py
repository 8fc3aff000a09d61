"""Tooth notations. Inside the project a numbered tooth is its FDI number as text."""

from typing import Literal

Notation = Literal["fdi", "universal", "palmer"]

TOOTH = "tooth"  # A tooth without a number.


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


def reading_order(name: str, notation: Notation) -> tuple[int, str]:
    """A sort key that counts upwards in this notation. Other classes follow the numbers."""
    if name not in NUMBERS:
        return 2, name
    return int(name in PRIMARY), UNIVERSAL[name].zfill(2) if notation == "universal" else name


def written(name: str, notation: Notation) -> str:
    """A class name for a reader: 36 is `19` in Universal and `LL6` in Palmer."""
    if name not in NUMBERS or notation == "fdi":
        return name
    if notation == "universal":
        return UNIVERSAL[name]
    quadrant = ("UR", "UL", "LL", "LR")[(int(name[0]) - 1) % 4]
    return quadrant + ("ABCDE"[int(name[1]) - 1] if name in PRIMARY else name[1])


def from_written(typed: str, notation: Notation) -> str | None:
    """The FDI number of a tooth as a person types it, in any case and with any separators."""
    plain = "".join(filter(str.isalnum, typed)).upper()
    return next((number for number in NUMBERS if written(number, notation) == plain), None)
