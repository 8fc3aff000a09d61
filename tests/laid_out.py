"""Charts from detections that a test lays out itself."""

import numpy as np

from dental.anatomy.classes import INDIRECT
from dental.anatomy.notation import LOWER, PERMANENT
from dental.charting.charts import chart_detections
from dental.charting.detections import Detections
from dental.charting.spec import Spec
from dental.imaging.read import Radiograph

PICTURE = Radiograph(np.arange(400 * 1000, dtype=np.float32).reshape(400, 1000), 1000, 400)
ADULT = Spec((*PERMANENT, INDIRECT), (448, 256))


def at(slot, scores, top=200, height=120, width=40):
    return [100 + 45 * slot, top, 100 + 45 * slot + width, top + height], scores


def detections(objects, spec=ADULT):
    boxes = np.array([box for box, _ in objects], float).reshape(-1, 4)
    scores = np.array([[given.get(name, 0) for name in spec.classes] for _, given in objects], np.float32)
    masks = np.ones((len(boxes), 8, 8), np.float32)
    return Detections(boxes, scores.reshape(-1, len(spec.classes)), masks, boxes)


def chart(objects, spec=ADULT, picture=PICTURE, **more):
    return chart_detections(detections(objects, spec), spec, picture, **more).chart


def left_to_right(found):
    return [tooth.name for tooth in sorted(found.teeth, key=lambda tooth: tooth.box[0])]


def clear(*numbers):
    return [at(LOWER.index(number), {number: 0.99}) for number in numbers]
