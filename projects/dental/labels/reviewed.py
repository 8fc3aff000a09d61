"""The charts that a person accepted in `dental review`, as labels."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from dental.anatomy.attachment import teeth_under
from dental.anatomy.classes import DIRECT, INDIRECT, ROOT_CANAL, is_tooth
from dental.anatomy.notation import TOOTH
from dental.errors import DentalError
from dental.files import write_bytes
from dental.imaging.masks import Patch
from dental.imaging.read import read_radiograph
from dental.labels import shapes
from dental.labels.chart_folder import (
    CHARTS,
    CORRECTED,
    png_copy,
    radiograph_of,
    read_chart_file,
    reading_chart,
    stems_in,
)
from dental.labels.dataset import Dataset, Record
from dental.labels.pairing import Wanted, numbered
from dental.labels.parsing import image_size, text

BY_TOOTH = frozenset({DIRECT, INDIRECT, ROOT_CANAL})  # So is any other kind that a reviewer ticks.


def _upright(pixels: np.ndarray, chart: Mapping[str, Any]) -> np.ndarray:
    return np.rot90(pixels, -chart["turned"] // 90)[:, :: -1 if chart["mirrored"] else 1]


def _picture(out: Path, stem: str, chart: Mapping[str, Any]) -> Path:
    """The radiograph, or an upright copy that is made on first use."""
    upright = chart["orientation"] == 1 and not (chart["turned"] or chart["mirrored"])
    copy = out / CORRECTED / f"{stem}.{chart['turned']:d}{'m' * chart['mirrored']}.png"
    if not upright and copy.is_file():
        return copy
    latest = out / CHARTS / f"{stem}.json"  # Each run says anew where the radiograph is.
    source = radiograph_of(
        {**(read_chart_file(latest) if latest.is_file() else chart), "sha256": chart["sha256"]}, out
    )
    if not source:
        raise DentalError(
            f"{out / CORRECTED / stem}.json: its radiograph {chart['file']} has moved or changed. Run "
            "`dental predict` on it into this folder again, which keeps the corrections."
        )
    if not upright:
        write_bytes(copy, png_copy(_upright(read_radiograph(source).pixels, chart), source))
    return source if upright else copy


def _record(out: Path, stem: str, chart: Mapping[str, Any]) -> Record:
    width, height = image_size(chart["width"], chart["height"])
    size = (height, width) if chart["turned"] % 180 else (width, height)
    record = Record(0, text(chart["file"]), _picture(out, stem, chart), *size, [], exif_applied=True)
    record.label_file, record.complete_stated = f"{CORRECTED}/{stem}.json", True
    added = []
    for found in chart["teeth"] + chart["restorations"]:
        name, rle, outlined = text(found["name"]), found["mask"], found["outlined"]
        if chart["turned"] or chart["mirrored"]:
            rle = Patch.tight(_upright(Patch.from_rle(rle).within((0, 0, width, height)), chart)).to_rle(
                *size
            )
        guessed = found.get("ticked", False) or (name in BY_TOOTH and not outlined)  # Its place is unknown.
        rle = shapes.run_lengths(rle, record)
        if annotation := shapes.add_instance(record, name, [rle], guessed, outlined):
            added.append((annotation, found["teeth"], rle))
    teeth = [annotation for annotation, _, _ in added if is_tooth(annotation.name)]
    unnumbered = [
        (annotation, Patch.from_rle(rle)) for annotation, _, rle in added if annotation.name == TOOTH
    ]
    for kind, numbers, rle in (entry for entry in added if not is_tooth(entry[0].name)):
        under = [] if numbers else teeth_under(Patch.from_rle(rle), [mask for _, mask in unnumbered])
        for tooth in [tooth for tooth in teeth if tooth.name in numbers] + [unnumbered[n][0] for n in under]:
            tooth.has |= {kind.name}
    return record


def read_reviewed(out: Path, wanted: Wanted = None) -> Dataset:
    """Charts that are corrected but not yet accepted, and pictures that were set aside, are left out."""
    dataset, assessed = Dataset(str(out), [], [], notation="fdi"), []
    for stem in stems_in(out / CORRECTED):
        if wanted and not wanted(f"{CORRECTED}/{stem}.json"):
            continue
        dataset.files.append(path := out / CORRECTED / f"{stem}.json")
        try:
            with reading_chart(path):
                chart = read_chart_file(path)
                if chart["reviewed"] and not chart["out_of_scope"]:
                    dataset.records.append(_record(out, stem, chart))
                    assessed.append(chart["restorations_assessed"])
        except DentalError as error:
            dataset.unreadable.append(str(error))
    findings = [a for record in dataset.records for a in record.annotations if not is_tooth(a.name)]
    by_tooth = {found.name for found in findings if found.ignored or found.name in BY_TOOTH}
    dataset.by_tooth, kinds = sorted(by_tooth), frozenset(found.name for found in findings)
    for record, looked_for in zip(dataset.records, assessed, strict=True):
        record.unassessed = kinds.difference(looked_for)
        for tooth in (annotation for annotation in record.annotations if is_tooth(annotation.name)):
            tooth.has &= by_tooth
            tooth.unsure = (record.unassessed & by_tooth) - tooth.has
    numbered(dataset.records)
    return dataset
