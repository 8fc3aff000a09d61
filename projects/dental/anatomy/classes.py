"""The one table of classes: what kind of thing each is, its mirror twin, and where it belongs on a chart."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum

from dental.anatomy.notation import NUMBERS, ROWS, TOOTH

DIRECT, INDIRECT, ROOT_CANAL = "direct restoration", "indirect restoration", "root canal therapy"
RESTORATION = "restoration"  # A direct or an indirect one.
IMPLANT, PONTIC, CARIES = "implant", "pontic", "caries"


class Kind(StrEnum):
    TOOTH = "tooth"
    RESTORATION = "restoration"  # A treatment of a natural tooth.
    REPLACEMENT = "replacement"  # Stands where a tooth is missing.
    DISEASE = "disease"
    OTHER = "other"  # Any class that this table does not list.


class Site(StrEnum):
    """What a finding is charted on."""

    CROWN = "crown"
    ROOT = "root"
    TOOTH = "tooth"  # Any part of one.
    GAP = "gap"  # The number of the missing tooth.


@dataclass(frozen=True)
class ClassInfo:
    kind: Kind
    twin: str  # The class after a horizontal flip.
    site: Site | None = None  # None for teeth themselves.
    covers: frozenset[str] = frozenset()  # The more exact classes that this one stands for.


_FINDINGS = {
    DIRECT: (Kind.RESTORATION, Site.CROWN),
    INDIRECT: (Kind.RESTORATION, Site.CROWN),
    ROOT_CANAL: (Kind.RESTORATION, Site.ROOT),
    IMPLANT: (Kind.REPLACEMENT, Site.GAP),
    PONTIC: (Kind.REPLACEMENT, Site.GAP),
    CARIES: (Kind.DISEASE, Site.TOOTH),
}
CLASSES = {
    **{a: ClassInfo(Kind.TOOTH, b) for row in ROWS for a, b in zip(row, row[::-1], strict=True)},
    **{name: ClassInfo(kind, name, site) for name, (kind, site) in _FINDINGS.items()},
    TOOTH: ClassInfo(Kind.TOOTH, TOOTH, covers=NUMBERS),
    RESTORATION: ClassInfo(Kind.RESTORATION, RESTORATION, Site.CROWN, frozenset({DIRECT, INDIRECT})),
}
# What labellers commonly call the classes above, in lower case.
COMMON_NAMES = {
    **dict.fromkeys(("filling", "fillings", "dental filling", "amalgam", "composite"), DIRECT),
    **dict.fromkeys(("amalgam filling", "composite filling"), DIRECT),
    **dict.fromkeys(("crown", "crowns", "dental crown", "bridge", "bridges", "dental bridge"), INDIRECT),
    **dict.fromkeys(("crown bridge", "inlay", "onlay", "veneer"), INDIRECT),
    **dict.fromkeys(("implants", "dental implant"), IMPLANT),
    **dict.fromkeys(("cavity", "cavities", "decay", "dental caries"), CARIES),
    "pontics": PONTIC,
    "restorations": RESTORATION,
}
_SIDES = {"left": "right", "right": "left"}


def describe(name: str) -> ClassInfo:
    """A class's row. One of the user's own lies on whichever tooth is under it, and may name a side."""
    if name in CLASSES:
        return CLASSES[name]
    if name in COMMON_NAMES:  # Kept under the labeller's word for it.
        known = CLASSES[COMMON_NAMES[name]]
        return ClassInfo(known.kind, name, known.site)
    return ClassInfo(Kind.OTHER, re.sub(r"\b(left|right)\b", lambda side: _SIDES[side[0]], name), Site.TOOTH)


def is_tooth(name: str) -> bool:
    return name in NUMBERS or name == TOOTH


def is_treatment(name: str) -> bool:
    """Whether a class is a restoration or a replacement, which outputs keep apart from other findings."""
    return describe(name).kind in (Kind.RESTORATION, Kind.REPLACEMENT)


def fills_a_gap(name: str) -> bool:
    return describe(name).site is Site.GAP


def mirror(name: str) -> str:
    """The class after a horizontal flip: 16 becomes 26, and a filling stays a filling."""
    return describe(name).twin


def fits(name: str, general: str) -> bool:
    """Whether an object of class `name` is also a `general`: 16 is a 16, and a tooth."""
    return name == general or name in describe(general).covers


def class_order(names: Iterable[str]) -> list[str]:
    """Names in the order that models use: teeth first, then everything else."""
    return sorted(set(names), key=lambda name: (not is_tooth(name), name))
