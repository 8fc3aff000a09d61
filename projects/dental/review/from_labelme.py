"""Corrections that were made in LabelMe, in the folder's labelme/, as reviewed charts."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from dental.anatomy.arch import expected_boxes
from dental.anatomy.chart import Chart, Finding
from dental.anatomy.classes import COMMON_NAMES, fills_a_gap, is_tooth
from dental.anatomy.notation import NUMBERS
from dental.charting.charts import attach
from dental.charting.layout import pose_of
from dental.errors import DentalError
from dental.imaging.masks import Patch
from dental.imaging.polygons import mask_of, polygons_of
from dental.labels import provenance
from dental.labels.audit.classes import misspellings
from dental.labels.chart_folder import stems_in
from dental.labels.dataset import Dataset, Record
from dental.labels.labelme import read_labelme
from dental.labels.load import load_dataset
from dental.labels.pairing import Images
from dental.labels.parsing import read_json, reading, some
from dental.labels.problems import Kind
from dental.outputs.labelme import ORIGIN
from dental.outputs.plan import FILES, file_of
from dental.review.cases import Case, Cases
from dental.review.edits import set_scope
from dental.review.numbering import settle

TAKEN, UNTOUCHED, KNOWN, REFUSED = "taken", "as the model wrote them", "taken before", "refused"
PANORAMIC_TEETH = 16  # A declined picture with more teeth than this is taken for a panoramic.


class Import(NamedTuple):
    outcome: str
    message: str = ""


def _read(path: Path, content: Any) -> Record:
    """Under standard names. Anything that would be dropped or guessed is refused."""
    record = read_labelme(path, content, path.parent, Images(path.parent, []))
    dataset = load_dataset(Dataset(str(path), [record], []), notation="fdi")
    faults = [p.message for p in record.problems if p.kind in (Kind.NUMBER, Kind.NO_AREA, Kind.EMPTY)]
    faults += [f"{name} may be a misspelling of {near}" for name, near in misspellings(dataset).items()]
    counts = Counter(annotation.name for annotation in record.annotations)
    faults += [f"{name} is used twice" for name in sorted(NUMBERS) if counts[name] > 1]
    if faults:
        raise DentalError(f"{path}: {some(faults, separator='; ')}.")
    return record


def _findings(record: Record, earlier: Chart, classes: Sequence[str]) -> Iterator[Finding]:
    """A shape whose points were not moved keeps its exact mask, and its score if it also keeps its name."""
    size = record.width, record.height
    known = {}
    for found in (found for found in earlier.findings if found.outlined and found.mask.area):
        known[mask_of(polygons_of(found.mask), size).to_rle(*size)["counts"]] = found
    known |= {found.mask.box: found for found in earlier.findings if not found.outlined}
    for annotation in record.annotations:
        name = (
            annotation.name
            if annotation.name in classes
            else COMMON_NAMES.get(annotation.name, annotation.name)
        )
        mask = Patch.from_rle(rle := record.rle(annotation))
        if same := known.get(rle["counts"] if annotation.outlined else mask.box):
            score = same.score if same.name == name else 1.0
            yield Finding(name, score, same.box, same.mask, outlined=same.outlined, ticked=same.ticked)
        else:
            yield Finding(name, 1.0, mask.box, mask, outlined=annotation.outlined)


def _attach(chart: Chart, earlier: Chart) -> None:
    """By position. But while no tooth's number has changed, a finding that was not touched keeps its own."""
    numbered = [tooth for tooth in chart.teeth if tooth.name in NUMBERS]
    frame = np.array([0, 0, chart.width, chart.height])
    attach(chart.restorations, numbered, expected_boxes(numbered, frame) if numbered else {})
    before = {tooth.name: tooth.mask for tooth in earlier.teeth if tooth.name in NUMBERS}
    kept = len(before) == len(numbered) and all(
        tooth.name in before and 2 * tooth.mask.overlap(before[tooth.name]) > tooth.mask.area
        for tooth in numbered
    )
    places = {(id(found.mask), found.name): found.teeth for found in earlier.restorations if kept}
    gaps_kept = all((id(f.mask), f.name) in places for f in chart.restorations if fills_a_gap(f.name))
    for found in chart.restorations:
        found.review = []
        if gaps_kept or not fills_a_gap(found.name):
            found.teeth = places.get((id(found.mask), found.name), found.teeth)


def _said(chart: Chart) -> Sequence[object]:
    return sorted((f.name, f.mask.box, f.mask.pixels.tobytes()) for f in chart.findings)


def chart_from_labelme(case: Case, path: Path, content: Any) -> Chart:
    record, stored = _read(path, content), case.chart
    with reading(path):
        origin = content.get(ORIGIN) or {"turned": 0, "mirrored": False}
        pose = pose_of(replace(stored, turned=int(origin["turned"]), mirrored=bool(origin["mirrored"])))
    if pose.size != (record.width, record.height):
        raise DentalError(f"{path}: its picture has another size than the radiograph that was charted.")
    earlier = pose.upright_chart(stored)
    found = list(_findings(record, earlier, case.listing.classes))
    teeth, others = ([f for f in found if is_tooth(f.name) == wanted] for wanted in (True, False))
    chart = replace(earlier, teeth=teeth, restorations=others, doubts=[], reviewed=True)
    changed = _said(chart) != _said(earlier)
    if chart.out_of_scope and (changed or not (content.get("flags") or {}).get("out_of_scope")):
        set_scope(chart, "panoramic" if len(teeth) > PANORAMIC_TEETH else "bitewing")
    _attach(chart, earlier)
    settle(chart, [tooth.name for tooth in earlier.teeth])
    chart.corrected |= changed
    return replace(pose.stored_chart(chart, (stored.width, stored.height)), negative=stored.negative)


def _take(cases: Cases, stem: str) -> str:
    content = read_json(path := cases.out / file_of(stem, "labelme"))
    with reading(path):
        if provenance.is_uncorrected(content):
            return UNTOUCHED
        digest, based_on = provenance.digest(content["shapes"]), (content.get(ORIGIN) or {}).get("revision")
    if not (cases.out / file_of(stem, "chart")).is_file():
        raise DentalError(f"{path}: belongs to no chart. Give it back the name that it had.")
    if correction := (case := cases.open(stem)).correction:
        unchanged = based_on and digest == content.get(provenance.DIGEST)
        if digest == correction.content.get("labelme") or (unchanged and correction.chart.reviewed):
            return KNOWN
        if correction.content.get("edited_in") != "labelme" and based_on != correction.revision:
            raise DentalError(
                f"{path}: this chart was also corrected in the browser, and stays as it is there. To take "
                "the LabelMe file instead, go back to the model's chart in the browser first."
            )
    cases.save(case, chart_from_labelme(case, path, content), edited_in="labelme", labelme=digest)
    return TAKEN


def take_corrections(cases: Cases) -> Iterator[Import]:
    """One result for each LabelMe file."""
    if not (stems := stems_in(cases.out / FILES["labelme"][0])):
        raise DentalError(f"{cases.out}: has no LabelMe files. `dental predict --labelme` writes them.")
    for stem in stems:
        try:
            yield Import(_take(cases, stem))
        except DentalError as error:
            yield Import(REFUSED, str(error))
