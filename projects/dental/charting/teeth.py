"""From candidates to numbered teeth, each with the reasons to doubt it."""

from typing import NamedTuple

import numpy as np

from dental.anatomy.chart import Doubt, Finding
from dental.anatomy.notation import NUMBERS, TOOTH
from dental.anatomy.numbering import Numbered, number_teeth
from dental.charting import doubts
from dental.charting.candidates import FAINT, Candidate, without_repeats
from dental.charting.spec import Spec

POSSIBLE = 0.25  # From this probability, a tooth left off the chart is worth a person's look.


class Teeth(NamedTuple):
    numbered: list[Finding]
    runners_up: list[Finding]
    doubts: list[Doubt]  # Possible teeth that got no number.


def flagged(candidate: Candidate, verdict: Numbered, spec: Spec) -> Finding:
    assert verdict.number is not None
    chance, present = verdict.odds[verdict.number], sum(verdict.odds.values())
    tooth = candidate.finding(verdict.number, chance)
    if verdict.out_of_order:
        tooth.review.append(doubts.OUT_OF_ORDER)
    elif chance < spec.review_below * present:
        tooth.review.append(doubts.NUMBER)
        tooth.alternative = max(
            (n for n in verdict.odds if n != verdict.number), key=verdict.odds.__getitem__
        )
    elif present < 1 - POSSIBLE:
        tooth.review.append(doubts.PRESENCE)
    return tooth


def numbered_teeth(found: list[Candidate], spec: Spec) -> Teeth:
    numbers = [name for name in spec.classes if name in NUMBERS]
    found = without_repeats([candidate for candidate in found if candidate.likeliest in NUMBERS])
    if not found:
        return Teeth([], [], [])
    scores = np.stack([candidate.scores for candidate in found])[:, np.isin(spec.classes, numbers)]
    x = np.array([candidate.box[0] + candidate.box[2] for candidate in found])
    verdicts = number_teeth(scores, x, numbers, spec.threshold)
    teeth, taken = Teeth([], [], []), {verdict.number for verdict in verdicts}
    for candidate, presence, verdict in zip(found, scores.sum(1), verdicts, strict=True):
        if verdict.number:
            teeth.numbered.append(flagged(candidate, verdict, spec))
        elif presence >= POSSIBLE:
            name = TOOTH if candidate.likeliest in taken else candidate.likeliest
            teeth.doubts.append(doubts.left_out(candidate.finding(name, presence)))
        others = [(n, p) for n, p in verdict.odds.items() if n != verdict.number and p >= FAINT]
        teeth.runners_up.extend(candidate.finding(*other) for other in others)
    teeth.numbered.sort(key=lambda tooth: tooth.name)
    return teeth
