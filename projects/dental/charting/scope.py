"""When a model should not be trusted on a picture."""

from collections.abc import Sequence

import numpy as np

from dental.anatomy.chart import Finding
from dental.anatomy.notation import LOWER, UPPER
from dental.charting.detections import Detections
from dental.charting.spec import Spec
from dental.imaging.boxes import box_area
from dental.imaging.read import Radiograph

SIZE_RATIO = 3.5  # How far the area of a tooth may be from the training set's, either way.
MOST_UNPLACED = 4
CROWDED = 24  # With fewer teeth in all, those without a number are more likely roots than a second set.
LEAST_MEAN_SCORE = 0.45
EDGE = 0.03  # A root that ends within this share of the height from an edge is cut off by it.
FEWEST_TEETH = 3  # Fewer cannot be told from chance findings in some other kind of picture.


def shows_whole_teeth_of_one_jaw(
    readings: Sequence[str], teeth: Sequence[Finding], picture: Radiograph
) -> bool:
    """As an adult's periapical does. A bitewing cuts off the roots of permanent teeth."""
    whole = [
        tooth.box[1] / picture.height > EDGE and tooth.box[3] / picture.height < 1 - EDGE for tooth in teeth
    ]
    return any(set(readings) <= set(jaw) for jaw in (UPPER, LOWER)) and 2 * sum(whole) > len(teeth)


def reason_to_decline(
    picture: Radiograph,
    kind: str,
    detections: Detections,
    spec: Spec,
    teeth: Sequence[Finding],
    readings: Sequence[str],
    unplaced: int,
) -> str | None:
    """`kind` is what the picture is taken for, and `readings` are the teeth's likeliest numbers.

    A panoramic is charted however few or poor its teeth are.
    """
    if picture.pixels.min() == picture.pixels.max():
        return "The picture is blank."
    if picture.colour:
        return "The picture is in colour, like a photograph."
    if (
        spec.modality == "bitewing"
        and spec.numbers
        and shows_whole_teeth_of_one_jaw(readings, teeth, picture)
    ):
        kind = "periapical"
    reads = " or ".join((spec.modality, *spec.also_reads))
    # Models of release 0.1.0, which do not trim, kept no note of the kinds that they learned from.
    if spec.trims and kind not in ("other", spec.modality, *spec.also_reads):
        return f"The picture looks like a {kind}, and this model reads {reads} radiographs."
    if not spec.num_teeth:
        return None
    doubted = f"The picture does not look like a {reads} radiograph"
    if kind != "panoramic":
        if len(teeth) < (FEWEST_TEETH if kind == "other" else 1):
            return f"{doubted}: {'almost no' if teeth else 'no'} teeth were found."
        area = np.median(box_area([tooth.box for tooth in teeth])) / box_area(picture.frame)
        if spec.tooth_area and not 1 / SIZE_RATIO < area / spec.tooth_area < SIZE_RATIO:
            return f"{doubted}: the teeth are of another size."
        if np.mean([tooth.score for tooth in teeth]) < LEAST_MEAN_SCORE:
            return f"{doubted}: the model is unsure of most teeth."
    if detections.decline > spec.decline_above and len(teeth) >= FEWEST_TEETH:
        return "It resembles the radiographs that this model was taught to decline, such as children's."
    if unplaced > MOST_UNPLACED and len(teeth) + unplaced > CROWDED:
        return "There are more teeth than the model can number, as in a mixed dentition."
    return None
