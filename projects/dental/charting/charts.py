"""From detections to a chart."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from dental.anatomy.attachment import attach
from dental.anatomy.chart import Chart, Finding
from dental.anatomy.classes import describe, is_tooth
from dental.anatomy.notation import NUMBERS, PERMANENT, ROWS, TOOTH
from dental.anatomy.numbering import Numbered, number_teeth
from dental.charting.candidates import FAINT, SAME_OBJECT, Candidate, candidates, without_repeats
from dental.charting.detections import Detections, Runner, detect_in_window, with_second_look
from dental.charting.findings import add_findings_by_tooth
from dental.charting.scope import reason_to_decline
from dental.charting.spec import Spec
from dental.imaging.read import Radiograph

POSSIBLE = 0.25  # From this probability, a tooth left off the chart is worth a person's look.


class Prediction(NamedTuple):
    chart: Chart
    runners_up: list[Finding]  # Less likely numbers and objects, which average precision also ranks.


class Teeth(NamedTuple):
    numbered: list[tuple[Finding, Candidate]]
    runners_up: list[Finding]
    unplaced: int  # Possible teeth that got no number.


def flagged(candidate: Candidate, verdict: Numbered, spec: Spec) -> Finding:
    """A numbered tooth, with the reasons to doubt it."""
    assert verdict.number is not None
    chance, present = verdict.odds[verdict.number], sum(verdict.odds.values())
    tooth = candidate.finding(verdict.number, chance)
    if verdict.out_of_order:
        tooth.review.append("It is out of order along the arch.")
    elif chance < spec.review_below * present:
        tooth.review.append("Its number is uncertain.")
        tooth.alternative = max(
            (n for n in verdict.odds if n != verdict.number), key=verdict.odds.__getitem__
        )
    elif present < 1 - POSSIBLE:
        tooth.review.append("It may not be a tooth of this row.")
    return tooth


def numbered_teeth(found: list[Candidate], spec: Spec) -> Teeth:
    numbers = [name for name in spec.classes if name in NUMBERS]
    found = without_repeats([candidate for candidate in found if candidate.likeliest in NUMBERS])
    if not found:
        return Teeth([], [], 0)
    scores = np.stack([candidate.scores for candidate in found])[:, np.isin(spec.classes, numbers)]
    x = np.array([candidate.box[0] + candidate.box[2] for candidate in found])
    numbered, runners_up, unplaced = [], [], 0
    verdicts = number_teeth(scores, x, numbers, spec.threshold)
    for candidate, presence, verdict in zip(found, scores.sum(1), verdicts, strict=True):
        if verdict.number:
            numbered.append((flagged(candidate, verdict, spec), candidate))
        elif presence >= POSSIBLE:
            unplaced += 1
        others = [(n, p) for n, p in verdict.odds.items() if n != verdict.number and p >= FAINT]
        runners_up += [candidate.finding(*other) for other in others]
    return Teeth(sorted(numbered, key=lambda pair: pair[0].name), runners_up, unplaced)


def unnumbered_objects(found: list[Candidate], spec: Spec) -> tuple[list[Finding], list[Finding]]:
    """Those to chart, and the runners-up. One that is surely there is charted even if its kind is unsure."""
    charted, runners_up = [], []
    for index, name in enumerate(spec.classes):
        rivals = slice(index, index + 1) if is_tooth(name) else slice(spec.num_teeth, None)
        for candidate in (
            [] if name in NUMBERS else without_repeats([c for c in found if c.likeliest == name])
        ):
            finding = candidate.finding(name, candidate.scores[index])
            if candidate.scores[rivals].sum() < spec.threshold:
                runners_up.append(finding)
                continue
            if candidate.scores[index] < spec.threshold and not describe(name).covers:
                finding.review.append("Its kind is uncertain.")
            charted.append(finding)
    return charted, runners_up


def unseen_numbers(teeth: Sequence[Finding], spec: Spec) -> tuple[list[str], list[str]]:
    """The numbers that were not found, and those that could not be judged."""
    found = {tooth.name for tooth in teeth}
    judged = NUMBERS.intersection(spec.classes).difference(spec.weak)
    if spec.modality == "bitewing":  # Only a gap between two teeth is surely within the field.
        places = [[n for n, number in enumerate(row) if number in found] for row in ROWS]
        judged &= {
            number for row, at in zip(ROWS, places, strict=True) if at for number in row[at[0] : at[-1]]
        }
    listed = NUMBERS.intersection(spec.classes).union(PERMANENT)
    return sorted(judged - found), sorted(listed - judged - found)


def chart_detections(
    detections: Detections, spec: Spec, picture: Radiograph, run_crops: Runner | None = None
) -> Prediction:
    """Without `run_crops`, which runs the finding head, the findings by tooth are left out."""
    size = picture.width, picture.height
    found = candidates(detections, spec, size)
    arch = numbered_teeth(found, spec)
    others, runners_up = unnumbered_objects(found, spec)
    numbered = [tooth for tooth, _ in arch.numbered]
    teeth, findings = list(numbered), []
    for other in others:
        if other.name != TOOTH:
            findings.append(replace(other, teeth=attach(other, numbered)))
        elif not any(other.mask.overlap(tooth.mask) > SAME_OBJECT * other.mask.area for tooth in numbered):
            teeth.append(other)
    doubts = add_findings_by_tooth(findings, teeth, run_crops, spec, picture) if run_crops else []
    findings.sort(key=lambda finding: (finding.name, finding.teeth))
    assessed = [name for name in spec.all_classes[spec.num_teeth :] if name not in spec.weak]
    chart = Chart(*size, teeth, findings, *unseen_numbers(teeth, spec), assessed, doubts=doubts)
    for finding in chart.findings:
        if finding.name in spec.weak:
            finding.review.append("The model is unreliable for this class.")
    if reason := reason_to_decline(picture, detections, spec, teeth, arch.unplaced):
        unjudged = sorted(chart.not_assessed + chart.not_found)
        chart = replace(
            chart, out_of_scope=reason, not_found=[], not_assessed=unjudged, restorations_assessed=[]
        )
        for finding in chart.findings:
            finding.review.append("The radiograph is outside the model's scope.")
    return Prediction(chart, arch.runners_up + runners_up)


def predict_chart(run: Runner, spec: Spec, picture: Radiograph, run_crops: Runner | None = None) -> Chart:
    """The whole path from pixels to a chart, on any runtime."""
    detections = with_second_look(detect_in_window(run, spec, picture), run, spec, picture)
    return chart_detections(detections, spec, picture, run_crops).chart
