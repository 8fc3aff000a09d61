"""When a model should not be trusted on a picture."""

from collections.abc import Sequence

import numpy as np

from dental.anatomy.chart import Finding
from dental.charting.detections import Detections
from dental.charting.spec import Spec
from dental.imaging.boxes import box_area
from dental.imaging.read import Radiograph

SIZE_RATIO = 3.5  # How far the area of a tooth may be from the training set's, either way.
MOST_UNPLACED = 4
CROWDED = 24  # With fewer teeth in all, those without a number are more likely roots than a second set.
LEAST_MEAN_SCORE = 0.45
FEWEST_TEETH = 3  # Fewer cannot be told from chance findings in some other kind of picture.


def reason_to_decline(
    picture: Radiograph,
    kind: str,
    detections: Detections,
    spec: Spec,
    teeth: Sequence[Finding],
    unplaced: int,
) -> str | None:
    """`kind` is what the picture surely is. A panoramic is charted however few or poor its teeth are."""
    if picture.pixels.min() == picture.pixels.max():
        return "The picture is blank."
    if picture.colour:
        return "The picture is in colour, like a photograph."
    if kind not in ("other", spec.modality):
        return f"The picture looks like a {kind}, and this model reads {spec.modality} radiographs."
    if not spec.num_teeth:
        return None
    doubted = f"The picture does not look like a {spec.modality} radiograph"
    if kind == "other":
        if len(teeth) < FEWEST_TEETH:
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
