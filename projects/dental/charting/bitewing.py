"""Numbering in a bitewing, which shows a few teeth of one side and no midline to count from."""

from collections.abc import Sequence

import numpy as np

from dental.anatomy.classes import mirror
from dental.anatomy.notation import NUMBERS
from dental.charting.candidates import Candidate
from dental.charting.spec import Spec

RIGHT = "1458"  # The quadrants of the patient's right.
GUESS = 0.7  # A number less probable than this is not charted.
STRONGEST = 20  # The odds that one tooth can give for its side, as all of a picture's teeth may err together.
LEAST_KNOWN = 0.5  # The share of a picture's teeth whose numbers the model must be proven on.


def on_one_side(found: Sequence[Candidate], spec: Spec) -> None:
    """Pool the teeth's evidence for the side, and move each tooth's scores to the numbers of that side."""
    numbers = [name for name in spec.classes if name in NUMBERS and mirror(name) in spec.classes]
    right = [spec.classes.index(name) for name in numbers if name[0] in RIGHT]
    left = [spec.classes.index(mirror(spec.classes[index])) for index in right]
    odds = [(c.scores[right].sum() + 1 / STRONGEST) / (c.scores[left].sum() + 1 / STRONGEST) for c in found]
    chance = 1 / (1 + np.exp(-np.log(odds).sum().clip(-30, 30)))
    for candidate in found:
        either, candidate.scores = candidate.scores[right] + candidate.scores[left], candidate.scores.copy()
        candidate.scores[right], candidate.scores[left] = either * chance, either * (1 - chance)


def numbers_to_chart(readings: Sequence[str], spec: Spec) -> set[str]:
    """A model proven on children alone numbers no tooth of an adult, not even those that the two share."""
    proven = set(spec.numbers or NUMBERS)
    return proven if sum(name in proven for name in readings) >= LEAST_KNOWN * len(readings) else set()
