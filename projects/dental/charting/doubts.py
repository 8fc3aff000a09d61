"""What a chart asks a person to check, in a dentist's words. No text holds a number, as notations differ."""

from dental.anatomy.chart import Doubt, Finding
from dental.anatomy.classes import is_tooth
from dental.imaging.read import Radiograph

NEAR = 0.03  # A finding this near the chart's threshold, on either side, is worth a look.

OUT_OF_ORDER = "It is out of order along the arch. Check whether it is displaced, or misnumbered."
NUMBER = "Its number is uncertain. Count along the arch, and look for a gap that has closed."
NO_NUMBER = "Its number is too uncertain to give. Number it by its shape and its neighbours."
PRESENCE = "It may not be a natural tooth of this jaw. Check for a root remnant, an implant or bone."
KIND = "Its kind is uncertain. Check which it is."
FAINT = "It is not clear. Check that it is there, and its kind."
NO_GAP = "No number is free for it. Check the numbers of the teeth on both sides."
WEAK = "The model is unreliable for this class. Check it, and look for others."
OUT_OF_SCOPE = "The radiograph is outside the model's scope."

UPSIDE_DOWN = (
    "The picture was upside down, so it may also be mirrored. Check right and left against its side marker."
)
JAWS = "The picture may be upside down. Check that the teeth charted as upper ones are so."
TOOTHLESS = "No natural tooth was found. Check that the jaws are toothless, and look for root remnants."
UNSURE = "The model is unsure of most teeth. Check every tooth."
UNPROVEN = "The model is not proven on such a dentition, so it gives no numbers. Check every tooth."
SMALL = "The picture is too small to show fine restorations. Check them on the original."
ALTERED = (
    "The picture is too bright, harsh, grainy or coarse to judge restorations. Check them on the original."
)


def left_out(found: Finding) -> Doubt:
    if is_tooth(found.name):
        return Doubt(
            "Possibly a tooth or a root, which is not charted. Check what is here.", found.box, found
        )
    return Doubt(f"Possible {found.name}, which is not charted. Check whether it is there.", found.box, found)


def whole(text: str, picture: Radiograph) -> Doubt:
    return Doubt(text, (0, 0, picture.width, picture.height), general=True)
