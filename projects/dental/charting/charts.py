"""From detections to a chart."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from dental.anatomy.arch import expected_boxes, out_of_view
from dental.anatomy.attachment import gaps_of, teeth_under
from dental.anatomy.chart import Chart, Doubt, Finding
from dental.anatomy.classes import describe, fills_a_gap, is_tooth
from dental.anatomy.notation import NUMBERS, PERMANENT, ROWS, TOOTH
from dental.charting import doubts
from dental.charting.candidates import (
    SAME_OBJECT,
    Candidate,
    candidates,
    natural_or_replaced,
    without_repeats,
)
from dental.charting.detections import Detections
from dental.charting.findings import add_findings_by_tooth
from dental.charting.quality import doubts_about_teeth
from dental.charting.runtime import Runner
from dental.charting.scope import reason_to_decline
from dental.charting.spec import Spec
from dental.charting.teeth import numbered_teeth
from dental.imaging.read import Radiograph


class Prediction(NamedTuple):
    chart: Chart
    runners_up: list[Finding]  # Less likely numbers and objects, which average precision also ranks.
    raw: Sequence[Finding] = ()  # One pass's detections, before any rule of the chart.


def unnumbered_objects(
    found: list[Candidate], spec: Spec
) -> tuple[list[Finding], list[Finding], list[Doubt]]:
    """Those to chart, the runners-up, and the near misses among them.

    One that is surely there is charted even if its kind is unsure.
    """
    charted, runners_up, near_misses = [], [], []
    for index, name in enumerate(spec.classes):
        rivals = slice(index, index + 1) if is_tooth(name) else slice(spec.num_teeth, None)
        for candidate in (
            [] if name in NUMBERS else without_repeats([c for c in found if c.likeliest == name])
        ):
            finding = candidate.finding(name, candidate.scores[index])
            if (present := candidate.scores[rivals].sum()) < spec.threshold:
                runners_up.append(finding)
                if present >= spec.threshold - doubts.NEAR and name not in spec.weak:
                    near_misses.append(doubts.left_out(finding))
                continue
            if candidate.scores[index] < spec.threshold and not describe(name).covers:
                finding.review.append(doubts.KIND)
            elif present < spec.threshold + doubts.NEAR and not is_tooth(name):
                finding.review.append(doubts.FAINT)
            charted.append(finding)
    return charted, runners_up, near_misses


def attach(findings: Sequence[Finding], teeth: Sequence[Finding], expected: dict[str, np.ndarray]) -> None:
    """Give each finding the numbered teeth that it lies on, or the gap that it fills."""
    replacements = [found for found in findings if fills_a_gap(found.name)]
    for found, gap in zip(replacements, gaps_of(replacements, teeth, expected), strict=True):
        found.teeth = [gap] if gap else []
        found.review += [doubts.NO_GAP] * bool(expected and not gap)
    for found in (found for found in findings if not fills_a_gap(found.name)):
        found.teeth = [teeth[index].name for index in teeth_under(found.mask, [t.mask for t in teeth])]


def unseen_numbers(teeth: Sequence[Finding], spec: Spec, hidden: set[str]) -> tuple[list[str], list[str]]:
    """The numbers that were not found, and those that could not be judged."""
    found = {tooth.name for tooth in teeth}
    judged = NUMBERS.intersection(spec.classes).difference(spec.weak)
    if spec.modality == "bitewing":  # Only a gap between two teeth is surely within the field.
        judged &= set() if TOOTH in found else set(spec.numbers or judged)  # It may stand in that gap.
        places = [[n for n, number in enumerate(row) if number in found] for row in ROWS]
        judged &= {
            number for row, at in zip(ROWS, places, strict=True) if at for number in row[at[0] : at[-1]]
        }
    else:
        judged -= hidden.union(f"{int(number[0]) + 4}{number[1]}" for number in hidden)  # And primary teeth.
    listed = NUMBERS.intersection(spec.classes).union(PERMANENT)
    return sorted(judged - found), sorted(listed - judged - found)


def chart_detections(
    detections: Detections,
    spec: Spec,
    picture: Radiograph,
    run_crops: Runner | None = None,
    kind: str = "other",
) -> Prediction:
    """The chart of an upright picture, which is surely of this `kind`.

    Without `run_crops`, which runs the finding head, the findings by tooth are left out.
    """
    size = picture.width, picture.height
    found = natural_or_replaced(candidates(detections, spec, size))
    arch = numbered_teeth(found, spec)
    others, runners_up, near_misses = unnumbered_objects(found, spec)
    read = [(tooth, tooth.name) for tooth in arch.numbered] + arch.unnumbered
    read += [
        (other, TOOTH)
        for other in others
        if other.name == TOOTH
        and not any(other.mask.overlap(tooth.mask) > SAME_OBJECT * other.mask.area for tooth, _ in read)
    ]
    teeth, readings = [tooth for tooth, _ in read], [name for _, name in read]
    findings = [other for other in others if other.name != TOOTH]
    expected = expected_boxes(teeth, picture.frame) if NUMBERS.intersection(spec.classes) else {}
    attach(findings, arch.numbered, expected)
    unsure = arch.doubts + near_misses
    if run_crops:
        unsure += add_findings_by_tooth(findings, teeth, readings, run_crops, spec, picture)
    findings.sort(key=lambda finding: (finding.name, finding.teeth))
    unfit = any(doubt.general for doubt in unsure)
    assessed = [
        name for name in spec.all_classes[spec.num_teeth :] if name not in spec.weak + spec.by_tooth * unfit
    ]
    # A gap that something fills is in view.
    hidden = out_of_view(expected, picture.field).difference(*(finding.teeth for finding in findings))
    chart = Chart(*size, teeth, findings, *unseen_numbers(teeth, spec, hidden), assessed, doubts=unsure)
    for finding in chart.findings:
        if finding.name in spec.weak:
            finding.review.append(doubts.WEAK)
    if reason := reason_to_decline(picture, kind, detections, spec, teeth, readings, len(arch.doubts)):
        unjudged = sorted(chart.not_assessed + chart.not_found)
        chart = replace(
            chart,
            out_of_scope=reason,
            not_found=[],
            not_assessed=unjudged,
            restorations_assessed=[],
            doubts=[],
        )
        for finding in chart.findings:
            finding.review.append(doubts.OUT_OF_SCOPE)
    else:
        chart.doubts[:0] = [doubts.whole(text, picture) for text in doubts_about_teeth(teeth, spec)]
    return Prediction(chart, arch.runners_up + runners_up)
