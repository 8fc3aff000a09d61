"""From candidates to numbered teeth, each with the reasons to doubt it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from dental.anatomy.arch import ARCH
from dental.anatomy.chart import Doubt, Finding
from dental.anatomy.notation import LOWER, NUMBERS, TOOTH, UPPER
from dental.anatomy.numbering import FLOOR, Numbered, number_teeth
from dental.anatomy.spacing import chain, links, mouth_width
from dental.charting import bitewing, doubts
from dental.charting.candidates import FAINT, Candidate, without_repeats
from dental.charting.spec import Spec

POSSIBLE = 0.25  # From this probability, a tooth left off the chart is worth a person's look.


class Teeth(NamedTuple):
    numbered: list[Finding]
    runners_up: list[Finding]
    doubts: list[Doubt]  # Possible teeth that got no number.
    unnumbered: list[tuple[Finding, str]]  # A bitewing's sure teeth without a sure number, and the likeliest.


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


def with_spacing(verdicts: Sequence[Numbered], found: Sequence[Candidate], spec: Spec) -> None:
    """Number the permanent teeth again, weighing their spacing too. Which are teeth stays as it is."""
    placed = [n for n, verdict in enumerate(verdicts) if verdict.number in ARCH and not verdict.out_of_order]
    if len(placed) < 2 or not set(ARCH) <= set(spec.classes):
        return
    unit = mouth_width([str(verdicts[n].number) for n in placed], np.array([found[n].box for n in placed]))
    x = np.array([candidate.box[0] + candidate.box[2] for candidate in found]) / 2 / max(unit, 1)
    for row in (UPPER, LOWER):
        members = sorted(
            (n for n, verdict in enumerate(verdicts) if verdict.number in row), key=x.__getitem__
        )
        if len(members) < 2 or not set(members) <= set(placed):
            continue
        beliefs = np.array([found[n].scores for n in members], float)[:, [spec.classes.index(n) for n in row]]
        beliefs = beliefs / beliefs.sum(1, keepdims=True) + FLOOR
        for n, place, chances in zip(
            members, *chain(beliefs, links(x[members], row) ** spec.spacing), strict=True
        ):
            odds = chances * sum(verdicts[n].odds.values())
            verdicts[n].number, verdicts[n].odds = row[place], dict(zip(row, odds.tolist(), strict=True))


def numbered_teeth(found: list[Candidate], spec: Spec) -> Teeth:
    numbers = [name for name in spec.classes if name in NUMBERS]
    found = without_repeats([candidate for candidate in found if candidate.likeliest in NUMBERS])
    if not found:
        return Teeth([], [], [], [])
    if spec.modality == "bitewing":
        bitewing.on_one_side(found, spec)
    scores = np.stack([candidate.scores for candidate in found])[:, np.isin(spec.classes, numbers)]
    x = np.array([candidate.box[0] + candidate.box[2] for candidate in found])
    verdicts = number_teeth(scores, x, numbers, spec.threshold)
    if spec.spacing:
        with_spacing(verdicts, found, spec)
    teeth, taken = Teeth([], [], [], []), {verdict.number for verdict in verdicts}
    proven = bitewing.numbers_to_chart([verdict.number for verdict in verdicts if verdict.number], spec)
    for candidate, presence, verdict in zip(found, scores.sum(1), verdicts, strict=True):
        sure = verdict.number in proven and verdict.odds[str(verdict.number)] >= bitewing.GUESS * min(
            presence, 1
        )
        if spec.modality == "bitewing" and not sure and (verdict.number or presence >= spec.threshold):
            tooth = candidate.finding(TOOTH, presence)
            tooth.review += [doubts.PRESENCE] * bool(presence < 1 - POSSIBLE)
            tooth.review += [doubts.NO_NUMBER] * (candidate.likeliest in proven)
            teeth.unnumbered.append((tooth, candidate.likeliest))
            verdict.number = None
        elif verdict.number:
            teeth.numbered.append(flagged(candidate, verdict, spec))
        elif presence >= POSSIBLE:
            name = TOOTH if candidate.likeliest in taken else candidate.likeliest
            teeth.doubts.append(doubts.left_out(candidate.finding(name, presence)))
        others = [(n, p) for n, p in verdict.odds.items() if n != verdict.number and p >= FAINT]
        teeth.runners_up.extend(candidate.finding(*other) for other in others)
    teeth.numbered.sort(key=lambda tooth: tooth.name)
    return teeth
