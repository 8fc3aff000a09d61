"""Detections as distinct objects with full-resolution masks."""

from dataclasses import dataclass

import numpy as np

from dental.anatomy.chart import Finding
from dental.anatomy.classes import fills_a_gap, is_tooth
from dental.charting.detections import Detections
from dental.charting.spec import Spec
from dental.imaging.masks import Patch
from dental.imaging.view import Size

SAME_OBJECT = 0.6  # Two masks that share this much of the smaller one show one object.
FAINT = 0.02  # Below this probability a reading is not even a runner-up.


@dataclass
class Candidate:
    likeliest: str
    scores: np.ndarray  # For every class of the model.
    box: tuple[float, float, float, float]
    mask: Patch
    crispness: float
    outlined: bool

    def finding(self, name: str, probability: float) -> Finding:
        score = min(1.0, float(probability)) * self.crispness
        return Finding(name, score, self.box, self.mask, outlined=self.outlined)

    def repeats(self, other: "Candidate") -> bool:
        # The boxes of leaning neighbours may share most of the smaller one.
        whole = min if self.outlined else max
        shared = self.mask.overlap(other.mask)
        return bool(shared) and shared > SAME_OBJECT * whole(self.mask.area, other.mask.area)


def candidates(detections: Detections, spec: Spec, size: Size) -> list[Candidate]:
    """Every detection that covers a pixel of the picture."""
    names = [spec.classes[index] for index in detections.scores.argmax(1)]
    boxed = np.array([name in spec.boxed for name in names], bool)
    detections = detections.boxes_as_masks(boxed) if boxed.any() else detections
    crispness, found = detections.crispness(), []
    for n in np.flatnonzero(detections.scores.sum(1) >= FAINT).tolist():
        if (mask := detections.patch(n, size)).pixels.size:
            x0, y0, x1, y1 = np.clip(detections.boxes[n], 0, size * 2).tolist()
            box = x0, y0, x1, y1
            found.append(
                Candidate(names[n], detections.scores[n], box, mask, float(crispness[n]), not boxed[n])
            )
    return found


def without_repeats(found: list[Candidate]) -> list[Candidate]:
    """Strongest first. A repeat's scores go to the candidate that it repeats."""
    kept: list[Candidate] = []
    for candidate in sorted(found, key=lambda candidate: -candidate.scores.sum()):
        if first := next((other for other in kept if candidate.repeats(other)), None):
            both = first.scores + candidate.scores
            first.scores = both / max(1.0, both.sum())
        else:
            kept.append(candidate)
    return kept


def natural_or_replaced(found: list[Candidate]) -> list[Candidate]:
    """Where a tooth and an implant or a pontic claim one place, share the probability out between them."""
    teeth = [candidate for candidate in found if is_tooth(candidate.likeliest)]
    for other in (candidate for candidate in found if fills_a_gap(candidate.likeliest)):
        for tooth in (t for t in teeth if t.mask.overlap(other.mask) > SAME_OBJECT * other.mask.area):
            natural, replaced = (min(float(c.scores.sum()), 0.99) for c in (tooth, other))
            tooth.scores = tooth.scores * (1 - replaced) / (1 - natural * replaced)
            other.scores = other.scores * (1 - natural) / (1 - natural * replaced)
    return found


def raw_findings(detections: Detections, spec: Spec, size: Size) -> list[Finding]:
    """What the network detected, each under its likeliest class, before any rule of the chart."""
    return [
        Finding(c.likeliest, float(c.scores.max()), c.box, c.mask, outlined=c.outlined)
        for c in candidates(detections, spec, size)
    ]
