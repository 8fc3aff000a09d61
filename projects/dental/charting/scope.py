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
LEAST_MEAN_SCORE = 0.45
FEWEST_TEETH = 3  # Fewer cannot be told from chance findings in some other kind of picture.


def reason_to_decline(
    picture: Radiograph, detections: Detections, spec: Spec, teeth: Sequence[Finding], unplaced: int
) -> str | None:
    if picture.pixels.min() == picture.pixels.max():
        return "The picture is blank."
    if picture.colour:
        return "The picture is in colour, like a photograph."
    if not spec.num_teeth:
        return None
    if len(teeth) < FEWEST_TEETH:
        found = "Almost no teeth were found" if teeth else "No teeth were found"
        return f"{found}: the jaws are toothless, or this is not a {spec.modality} radiograph."
    area = np.median(box_area([tooth.box for tooth in teeth])) / box_area(picture.frame)
    if spec.tooth_area and not 1 / SIZE_RATIO < area / spec.tooth_area < SIZE_RATIO:
        return f"The teeth are not of the size they have in a {spec.modality} radiograph."
    if detections.decline > spec.decline_above:
        return "It resembles the radiographs that this model was taught to decline, such as children's."
    if unplaced > MOST_UNPLACED:
        return "There are more teeth than the model can number, as in a mixed dentition."
    if np.mean([tooth.score for tooth in teeth]) < LEAST_MEAN_SCORE:
        return f"The model is unsure of most teeth. This is unlike the {spec.modality}s it was trained on."
    return None
