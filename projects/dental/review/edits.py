"""What a person can do to a chart. Each action works on the upright chart, and names things by their keys."""

import copy
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from dental.anatomy.arch import expected_boxes
from dental.anatomy.attachment import part_of
from dental.anatomy.chart import Chart, Doubt, Finding
from dental.anatomy.classes import (
    CARIES,
    COMMON_NAMES,
    DIRECT,
    IMPLANT,
    INDIRECT,
    PONTIC,
    ROOT_CANAL,
    Site,
    describe,
    fills_a_gap,
    is_tooth,
)
from dental.anatomy.notation import NUMBERS, PERMANENT, TOOTH, Notation, from_written, written
from dental.charting import doubts
from dental.charting.layout import pose_of
from dental.charting.tooth_crops import in_upper_jaw
from dental.errors import DentalError
from dental.imaging.masks import Patch
from dental.imaging.polygons import Polygon, mask_of
from dental.labels.parsing import reading
from dental.outputs.case import NOTATION_NAMES, checks_of, key_of
from dental.review import numbering
from dental.review.numbering import braced, decided, findings_on, holders, number_of

MOST_PARTS, MOST_POINTS, MOST_OBJECTS = 20, 300, 300
SET_ASIDE = "A person set this picture aside."
REOPENED = "A person took back its review. Check it again."
USUAL_KINDS = DIRECT, INDIRECT, ROOT_CANAL, IMPLANT, PONTIC, CARIES


class Done(NamedTuple):
    message: str
    selected: Finding | str | None = None  # What to select next: a finding, or the number of a gap.


def kinds_of(chart: Chart, classes: Sequence[str]) -> list[str]:
    """The findings that can be set: the usual ones under the model's own names, and its others."""
    own = [name for name in (*classes, *(f.name for f in chart.restorations)) if not is_tooth(name)]
    usual = [next((n for n in own if COMMON_NAMES.get(n, n) == kind), kind) for kind in USUAL_KINDS]
    return list(dict.fromkeys(usual + own))


def gap_boxes(chart: Chart) -> dict[str, np.ndarray]:
    """Where each permanent tooth that is not there would stand, if that is in the picture."""
    size, present = (chart.width, chart.height), {tooth.name for tooth in chart.teeth}
    boxes = expected_boxes(chart.teeth, np.array([0, 0, *size])).items()
    inside = ((number, np.rint(box).clip(0, size * 2)) for number, box in boxes if number not in present)
    return {number: box for number, box in inside if (box[2:] - box[:2]).min() >= 4}


def upper_teeth(chart: Chart) -> list[bool]:
    boxes = np.reshape([tooth.box for tooth in chart.teeth], (-1, 4))
    return in_upper_jaw([tooth.name for tooth in chart.teeth], boxes).tolist() if chart.teeth else []


def _without(items: list[Any], unwanted: object) -> list[Any]:
    return [item for item in items if item is not unwanted]


class Editor:
    """Its public methods are the actions."""

    def __init__(self, chart: Chart, notation: Notation, classes: Sequence[str]) -> None:
        self._chart, self._notation, self._kinds = chart, notation, kinds_of(chart, classes)

    def number(self, key: str, typed: str, exchange: bool = False) -> Done:
        found, number = self._find(key), from_written(typed, self._notation)
        if typed.strip() and not number:
            raise DentalError(f"“{typed[:20]}” is no tooth in {NOTATION_NAMES[self._notation]} notation.")
        numbering.renumber(self._chart, found, number, exchange)
        return Done(f"Numbered {braced([number])}." if number else "It has no number now.", found)

    def shift(self, keys: list[str], step: int) -> Done:
        """One key stands for that tooth and the run behind it."""
        numbers = [n for key in keys if (n := key if key in NUMBERS else number_of(self._find(key)))]
        held = holders(self._chart)
        if step not in (-1, 1) or not (numbers := [number for number in numbers if number in held]):
            raise DentalError("Select a numbered tooth first.")
        run = numbers if keys[1:] else numbering.run_behind(self._chart, numbers[0])
        return Done(_moves(numbering.shift(self._chart, run, step)), held[numbers[0]])

    def swap(self, jaws: bool = False) -> Done:
        numbering.reflect(self._chart, jaws)
        return Done(
            "Turned upside down." if jaws else "Right and left are swapped, and the picture with them."
        )

    def remove(self, key: str) -> Done:
        found, chart = self._find(key), self._chart
        for carried in findings_on(chart, found) if is_tooth(found.name) else ():
            self._take_off(carried, found.name)
        chart.doubts = [d for d in chart.doubts if not (d.left_out and found.name in d.left_out.teeth)]
        chart.teeth, chart.restorations = _without(chart.teeth, found), _without(chart.restorations, found)
        return Done("Removed.", number_of(found) or next(iter(found.teeth), None))

    def accept(self, key: str) -> Done:
        """Take the model's other reading: the suggested number, or what it left out."""
        subject = self._subject(key)
        if isinstance(subject, Doubt) and subject.left_out:
            self._chart.doubts = _without(self._chart.doubts, subject)
            return self._add(decided(subject.left_out))
        if isinstance(subject, Doubt) or not (number := subject.alternative):
            raise DentalError("Nothing is suggested here.")
        row = numbering.row_of(subject.name)
        if number in row and abs(step := row.index(number) - row.index(subject.name)) == 1:
            return Done(_moves(numbering.shift(self._chart, [subject.name], step)), subject)
        return self.number(key, written(number, self._notation))

    def dismiss(self, key: str) -> Done:
        if isinstance(subject := self._subject(key), Doubt):
            self._chart.doubts = _without(self._chart.doubts, subject)
        else:
            decided(subject)
        return Done("Left as charted.")

    def draw(self, polygons: list[Polygon], number: str | None = None) -> Done:
        mask = self._mask(polygons)
        return self._add(Finding(number if number in NUMBERS else TOOTH, 1.0, mask.box, mask))

    def outline(self, key: str, polygons: list[Polygon]) -> Done:
        found, mask = self._find(key), self._mask(polygons)
        found.mask, found.box, found.outlined, found.ticked = mask, mask.box, True, False
        return Done("Outline changed.", found)

    def toggle(self, key: str, kind: str) -> Done:
        """Set or clear a finding on a tooth, or at a number."""
        chart, kind = self._chart, self._kind(kind)
        found = holders(chart).get(key) if key in NUMBERS else self._find(key)
        if found and found.name == kind:
            chart.restorations = _without(chart.restorations, found)
            return Done(f"Cleared: {kind}.", next(iter(found.teeth), None))
        if found and not (is_tooth(found.name) or fills_a_gap(found.name)):  # It stands for its tooth.
            found = holders(chart).get(next(iter(found.teeth), ""))
        if fills_a_gap(kind):
            return self._replace(found, key, kind)
        if not (found and is_tooth(found.name)):
            raise DentalError(f"Select a natural tooth to give it: {kind}.")
        if there := [carried for carried in findings_on(chart, found) if carried.name == kind]:
            for carried in there:
                self._take_off(carried, found.name)
            return Done(f"Cleared: {kind}.", found)
        numbers = [found.name] * (found.name in NUMBERS)
        # The model may have seen it, and drawn it.
        seen = [
            d for d in chart.doubts if d.left_out and (d.left_out.name, d.left_out.teeth) == (kind, numbers)
        ]
        if numbers and seen and (left_out := seen[0].left_out):
            chart.doubts = _without(chart.doubts, seen[0])
            self._add(decided(left_out))
        else:
            mask = part_of(found, describe(kind).site, self._is_upper(found))
            self._add(Finding(kind, 1.0, mask.box, mask, teeth=numbers, outlined=False, ticked=True))
        return Done(f"Set: {kind}.", found)

    def missing(self, key: str) -> Done:
        """Switch an empty number between not found and not assessed."""
        chart = self._chart
        if key not in NUMBERS or key in holders(chart):
            raise DentalError("Select a number that has no tooth.")
        if key in chart.not_found:
            chart.not_found.remove(key)
            chart.not_assessed.append(key)
            return Done(f"{braced([key])} is not assessed.", key)
        chart.not_found.append(key)
        return Done(f"{braced([key])} is not found.", key)

    def assess(self, kind: str) -> Done:
        """Switch whether the chart rules this kind out where it is not charted."""
        assessed = self._chart.restorations_assessed = sorted(
            {*self._chart.restorations_assessed} ^ {self._kind(kind)}
        )
        return Done(f"{'Assessed' if kind in assessed else 'Not assessed'}: {kind}.")

    def scope(self, modality: str | None) -> Done:
        """Chart a declined picture as a panoramic or a bitewing; or with None, set a picture aside."""
        if modality not in (None, "panoramic", "bitewing"):
            raise ValueError("its modality is unknown")
        set_scope(self._chart, modality)
        self._chart.reviewed = not modality
        if modality:
            self._chart.doubts.append(self._about_all("The model declined this picture. Check every tooth."))
        return Done("Check every tooth." if modality else "Set aside, and counted as reviewed.")

    def review(self, reviewed: bool) -> Done:
        chart = self._chart
        if not reviewed and chart.reviewed and not chart.out_of_scope:
            chart.doubts.append(self._about_all(REOPENED))
        elif reviewed:
            chart.doubts = []
            for found in chart.findings:
                found.review, found.alternative = [], None
        chart.reviewed = bool(reviewed)
        return Done("Reviewed." if reviewed else "No longer reviewed.")

    def _find(self, key: str) -> Finding:
        for index, found in enumerate(self._chart.findings):
            if key_of(index, found) == key:
                return found
        if key in (held := holders(self._chart)):
            return held[key]
        raise DentalError("Select a tooth or a finding first.")

    def _subject(self, key: str) -> Doubt | Finding:
        checks = {check.key: check.subject for check in checks_of(self._chart, self._notation)}
        return checks.get(key) or self._find(key)

    def _kind(self, kind: str) -> str:
        if kind not in self._kinds:
            raise ValueError("its kind of finding is unknown")
        return kind

    def _about_all(self, text: str) -> Doubt:
        return Doubt(text, (0, 0, self._chart.width, self._chart.height), general=True)

    def _is_upper(self, tooth: Finding) -> bool:
        return next(
            up
            for other, up in zip(self._chart.teeth, upper_teeth(self._chart), strict=True)
            if other is tooth
        )

    def _mask(self, polygons: list[Polygon]) -> Patch:
        parts = [np.array(polygon, float) for polygon in polygons]
        sound = (p.shape[1:] == (2,) and 3 <= len(p) <= MOST_POINTS and np.isfinite(p).all() for p in parts)
        if not (0 < len(parts) <= MOST_PARTS and all(sound)):
            raise DentalError(f"An outline needs 3 to {MOST_POINTS} points, in at most {MOST_PARTS} parts.")
        if not (
            mask := mask_of([part.tolist() for part in parts], (self._chart.width, self._chart.height))
        ).area:
            raise DentalError("That outline encloses nothing in the picture.")
        return mask

    def _take_off(self, carried: Finding, number: str) -> None:
        """A bridge stays on its other teeth."""
        carried.teeth = [other for other in carried.teeth if other != number]
        if not carried.teeth:
            self._chart.restorations = _without(self._chart.restorations, carried)

    def _add(self, found: Finding) -> Done:
        chart, held = self._chart, holders(self._chart)
        if len(chart.findings) >= MOST_OBJECTS:
            raise DentalError(f"A chart holds at most {MOST_OBJECTS} teeth and findings.")
        if is_tooth(found.name):
            found.name = TOOTH if found.name in held else found.name
            chart.teeth.append(found)
        else:
            natural = {tooth.name for tooth in chart.teeth}
            found.teeth = [
                n for n in found.teeth if (n not in held if fills_a_gap(found.name) else n in natural)
            ]
            chart.restorations.append(found)
        return Done("Added. Give it its number." if found.name == TOOTH else "Added.", found)

    def _replace(self, found: Finding | None, key: str, kind: str) -> Done:
        """An implant or a pontic takes the place of a tooth, of the other of the two, or of a gap."""
        chart, crown = self._chart, COMMON_NAMES.get(kind, kind) == PONTIC
        if found and fills_a_gap(found.name):
            decided(found).name = kind
            return Done(f"Set: {kind}.", found)
        if found:
            mask = part_of(found, Site.CROWN, self._is_upper(found)) if crown else found.mask
            numbers, outlined = [found.name] * (found.name in NUMBERS), found.outlined and not crown
            self.remove(key_of(next(n for n, f in enumerate(chart.findings) if f is found), found))
        elif key in (gaps := gap_boxes(chart)):
            x0, y0, x1, y1 = gaps[key].astype(int).tolist()
            place = Finding(key, 1.0, (x0, y0, x1, y1), Patch(x0, y0, np.ones((y1 - y0, x1 - x0), bool)))
            mask, numbers, outlined = (
                part_of(place, Site.CROWN if crown else Site.ROOT, key < "3"),
                [key],
                False,
            )
        else:
            raise DentalError("Its place in the picture is not known. Draw it as a tooth, and then set it.")
        added = self._add(Finding(kind, 1.0, mask.box, mask, teeth=numbers, outlined=outlined))
        return Done(f"Set: {kind}.", added.selected)


ACTIONS: dict[str, Callable[..., Done]] = {n: f for n, f in vars(Editor).items() if not n.startswith("_")}
ONLY_A_VERDICT = "dismiss", "review"  # These change nothing that the chart says.


def _moves(new: Mapping[str, str]) -> str:
    return f"{braced(new)} → {braced(new.values())}"


def set_scope(chart: Chart, modality: str | None) -> None:
    """As the model would have charted a picture of this kind, or declined it."""
    absent = sorted({*chart.not_found, *chart.not_assessed})
    missing = [number for number in absent if number in PERMANENT] if modality == "panoramic" else []
    chart.not_found, chart.not_assessed = missing, [number for number in absent if number not in missing]
    chart.modality, chart.out_of_scope = modality, None if modality else SET_ASIDE
    chart.restorations_assessed, chart.doubts = [], []
    for found in chart.findings:
        found.review = [reason for reason in found.review if reason != doubts.OUT_OF_SCOPE]


def edit(
    stored: Chart, request: Mapping[str, Any], notation: Notation, classes: Sequence[str]
) -> tuple[Chart, str, str | None]:
    """The chart after one action, what to tell the person, and the key to select. `stored` is not changed.

    `request` holds the `action`, and its arguments by name.
    """

    def in_notation(message: str) -> str:
        return re.sub(r"\{(\d\d)\}", lambda number: written(number[1], notation), message)

    pose, arguments = pose_of(stored), dict(request)
    chart = replace(copy.deepcopy(pose.upright_chart(stored)), turned=stored.turned, mirrored=stored.mirrored)
    try:
        with reading("The request"):
            action = arguments.pop("action")
            if chart.out_of_scope and action not in ("scope", "review"):
                raise DentalError("This picture has no chart. Chart it as a panoramic or a bitewing first.")
            message, selected = ACTIONS[action](Editor(chart, notation, classes), **arguments)
    except DentalError as error:
        raise type(error)(in_notation(str(error))) from error
    numbering.settle(chart, () if action == "swap" else [tooth.name for tooth in stored.teeth])
    chart.corrected |= action not in ONLY_A_VERDICT
    if isinstance(selected, Finding):
        index = next(n for n, found in enumerate(chart.findings) if found is selected)
        selected = number_of(selected) or key_of(index, selected)
    moved = pose.stored_chart(chart, (stored.width, stored.height))
    after = replace(moved, turned=chart.turned, mirrored=chart.mirrored, negative=stored.negative)
    return after, in_notation(message), selected
