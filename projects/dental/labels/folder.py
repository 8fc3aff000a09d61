"""The one set of labels in a folder. Whatever else looks like labels is reported, never passed over."""

import os
from collections import Counter
from pathlib import Path
from typing import Any, NamedTuple

from dental.errors import DentalError
from dental.imaging.formats import SUFFIXES
from dental.imaging.read import find_radiographs
from dental.labels import formats, leftovers
from dental.labels.chart_folder import CORRECTED, LISTING, PREDICTIONS, is_output
from dental.labels.dataset import Dataset
from dental.labels.mask_images import read_masks
from dental.labels.mask_pixels import find_masks
from dental.labels.pairing import Images, Wanted, absolute, numbered
from dental.labels.parsing import files_under, read_head, some
from dental.labels.reviewed import read_reviewed
from dental.labels.yolo import read_yolo_folder


class NoLabelsError(DentalError):
    """A folder holds nothing that looks like labels."""


class _Found(NamedTuple):
    format: str
    dataset: Dataset
    file: Path | None = None  # If one holds all the labels.
    own: bool = False  # `write_coco` wrote it.

    def __str__(self) -> str:
        if self.file:
            return f"{self.format}: {self.file}"
        suffix, count = Counter(file.suffix for file in self.dataset.files).most_common(1)[0]
        place = os.path.commonpath([file.parent for file in self.dataset.files if file.suffix == suffix])
        return f"{self.format}: {count} {suffix} files in {place or '.'}"


def _add_record(
    dataset: Dataset, kind: formats.ImageFormat, path: Path, content: Any, images: Images
) -> None:
    folder = Path(dataset.source)
    record = kind.read(path, content, folder, images)
    record.id, record.label_file = len(dataset.records) + 1, path.relative_to(folder).as_posix()
    dataset.records.append(record)
    dataset.files.append(path)


def read_file(path: Path, kind: formats.ImageFormat, content: Any) -> Dataset:
    """One image's label file."""
    beside = [file for file in path.parent.glob("*") if file.suffix.lower() in SUFFIXES]
    dataset = Dataset(str(path.parent), [], [])
    _add_record(dataset, kind, path, content, Images(path.parent, beside))
    return dataset


def _is_foreign_xml(path: Path) -> bool:
    head = read_head(path).strip().lower() if path.suffix.lower() == ".xml" else ""
    return bool(head) and "<annotation" not in head


def _read_files(folder: Path, files: list[Path], images: Images) -> tuple[list[_Found], dict[Path, str]]:
    """The sets that JSON, XML and CSV files make up, and a message for each file that cannot be read."""
    found: dict[str | Path, _Found] = {}
    broken = {}
    for path in files:
        try:
            kind, content = formats.identify(path)
            if isinstance(kind, formats.ImageFormat):
                known = found.get(kind.name) or _Found(kind.name, Dataset(str(folder), [], []))
                _add_record(known.dataset, kind, path, content, images)
                found[kind.name] = known
            elif kind:
                own = isinstance(content, dict) and "tooth_notation" in content
                found[path] = _Found(kind.name, kind.read(path, content), path, own)
        except DentalError as error:
            if not _is_foreign_xml(path):
                broken[path] = str(error)
    return list(found.values()), broken


def _without_repeats(sets: list[_Found]) -> list[_Found]:
    """Without the project's own predictions and copies, or a format that labels nothing."""
    sets = [s for s in sets if not s.file or s.file.name != PREDICTIONS] or sets
    sets = [s for s in sets if s.dataset.unreadable or any(r.annotations for r in s.dataset.records)] or sets
    if not any(s.own for s in sets):
        return sets
    known = {
        r.name if r.embedded else r.image.resolve() for s in sets if not s.own for r in s.dataset.records
    }
    return [
        s
        for s in sets
        if not s.own or any(known.isdisjoint((r.name, r.image.resolve())) for r in s.dataset.records)
    ] or sets


def _choose(folder: Path, sets: list[_Found], wanted: Wanted) -> _Found | None:
    sets = _without_repeats(sets)
    if wanted:  # The split has settled which labels are meant.
        return max(
            sets, key=lambda s: sum(wanted(record.title) for record in s.dataset.records), default=None
        )
    if len(sets) > 1:
        places = some([f"  {found}" for found in sets], 8, "\n")
        raise DentalError(
            f"{folder}: holds several sets of labels. Name one's file or folder, or move the others out:"
            f"\n{places}"
        )
    return sets[0] if sets else None


def read_folder(folder: Path, part: str | None = None, wanted: Wanted = None) -> Dataset:
    """`part` picks a part of a YOLO set, and `wanted` the records of a split."""
    if folder.resolve().name == CORRECTED and is_output(folder.resolve().parent):
        return read_reviewed(folder.resolve().parent, wanted)
    if not is_output(folder):
        return _read_labels(folder, files_under(folder), find_radiographs(folder), part, wanted)
    reviewed = read_reviewed(folder, wanted)
    if wanted and reviewed.records:
        return reviewed
    # The user's own labels may lie beside the outputs. An older split may be of the model's.
    files, pictures = (
        [file for file in found if wanted or not _is_predicted(file.relative_to(folder))]
        for found in (files_under(folder), find_radiographs(folder))
    )
    try:
        others = _read_labels(folder, files, pictures, part, wanted)
    except NoLabelsError:
        if reviewed.records or reviewed.unreadable:
            return reviewed
        raise NoLabelsError(
            f"{folder}: none of its charts has been reviewed. Go over them with `dental review`, or with "
            f"`dental review --from-labelme`. To use the model's charts as they are, name its {PREDICTIONS}."
        ) from None
    if reviewed.records:
        raise DentalError(
            f"{folder}: holds reviewed charts and other labels. Name {folder / CORRECTED} or the others."
        )
    return others


def _is_predicted(path: Path) -> bool:
    return path.parts[0] == "labelme" or path.parts[0].endswith((PREDICTIONS, LISTING))


def _read_labels(
    folder: Path, files: list[Path], pictures: list[Path], part: str | None, wanted: Wanted
) -> Dataset:
    files, pictures = leftovers.without_outputs(folder, files), leftovers.without_outputs(folder, pictures)
    masks = find_masks(folder, pictures)
    images = sorted(set(pictures) - set(masks))
    parsed = [f for f in files if f.suffix.lower() in formats.SUFFIXES and not leftovers.is_harmless(f)]
    index = Images(folder, images, [*masks, *(file for file in parsed if file.parent != folder)])
    members = [file for file in parsed if wanted and wanted(file.relative_to(folder).as_posix())]
    sets, broken = _read_files(folder, members or parsed, index)
    if not members and (yolo := read_yolo_folder(folder, files, images, part, wanted)):
        sets.append(_Found("YOLO", yolo))
    labelled = {absolute(record.image) for found in sets for record in found.dataset.records}
    if not members and (masks := [mask for mask in masks if absolute(mask) not in labelled]):
        try:
            sets.append(_Found("masks", read_masks(folder, masks, index, wanted)))
        except DentalError as error:
            broken[masks[0]] = str(error)

    chosen = _choose(folder, sets, wanted)
    dataset = chosen.dataset if chosen else Dataset(str(folder), [], [])
    if not wanted or members or not chosen:
        dataset.unreadable += broken.values()
    if chosen and not chosen.file:
        numbered(dataset.records)
    if not wanted:
        seen = {
            absolute(f) for f in (*broken, *(f for s in sets for f in (*s.dataset.files, *s.dataset.skipped)))
        }
        dataset.unreadable += leftovers.not_understood(
            [f for f in files if absolute(f) not in seen], folder, images
        )
        if chosen and chosen.format != "YOLO":  # YOLO's images without a file are records.
            copies = {r.image for s in sets if s.own for r in s.dataset.records}
            leftovers.note_unlabelled(dataset, folder, [image for image in images if image not in copies])
    if not chosen and not dataset.unreadable:
        raise NoLabelsError(f"{folder}: holds no labels.")
    return dataset
