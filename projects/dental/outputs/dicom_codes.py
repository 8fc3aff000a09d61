"""The codes by which DICOM viewers know teeth and findings."""

import hashlib
import re
from functools import cache

from pydicom.sr.codedict import codes
from pydicom.sr.coding import Code

from dental.anatomy.classes import COMMON_NAMES, IMPLANT, PONTIC, Kind, describe
from dental.anatomy.notation import PRIMARY, TOOTH

OWN_SCHEME = "99DENTAL"  # For what DICOM's vocabulary has no term for.
QUADRANTS = ("MaxillaryRight", "MaxillaryLeft", "MandibularLeft", "MandibularRight")
FRONT = ("CentralIncisor", "Lateral", "Canine")
BACK = ("FirstPremolar", "SecondPremolar", "FirstMolar", "SecondMolar", "ThirdMolar")
STANDARD = {TOOTH: codes.SCT.Tooth, IMPLANT: codes.SCT.Implant, PONTIC: codes.SCT.DentalProsthesis}


@cache
def _tooth_code(number: str) -> Code:
    """From the context groups of permanent and of deciduous teeth, whose wording is not uniform."""
    group, kinds = (codes.cid4019, FRONT + BACK[2:4]) if number in PRIMARY else (codes.cid4018, FRONT + BACK)
    wording = re.compile(QUADRANTS[(int(number[0]) - 1) % 4] + kinds[int(number[1]) - 1])
    (code,) = {code for keyword, code in group.concepts.items() if wording.search(keyword)}
    return code


def type_code(name: str) -> Code:
    name = COMMON_NAMES.get(name, name)
    if name in STANDARD:
        return STANDARD[name]
    if describe(name).kind is Kind.TOOTH:
        return _tooth_code(name)
    return Code(hashlib.sha256(name.encode()).hexdigest()[:12].upper(), OWN_SCHEME, as_text(name))


def category_code(name: str) -> Code:
    kind = describe(name).kind
    if kind is Kind.TOOTH:
        return codes.SCT.AnatomicalStructure
    treatment = kind in (Kind.RESTORATION, Kind.REPLACEMENT)
    return codes.SCT.PhysicalObject if treatment else codes.SCT.MorphologicallyAbnormalStructure


def as_text(text: str) -> str:
    """As a long string, which holds 64 bytes and no backslash."""
    return re.sub(r"[\\\x00-\x1f]", " ", text).encode()[:64].decode(errors="ignore")
