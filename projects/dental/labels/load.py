"""From what a user types to a dataset."""

import os
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from dental.anatomy.classes import class_order
from dental.errors import DentalError, did_you_mean
from dental.imaging.formats import SUFFIXES
from dental.imaging.read import find_radiographs, read_header
from dental.labels import formats, yolo_yaml
from dental.labels.attributes import number_teeth
from dental.labels.completeness import mark_incomplete
from dental.labels.dataset import Dataset, Record
from dental.labels.folder import NoLabelsError, read_file, read_folder
from dental.labels.mask_objects import separate
from dental.labels.names import Rename, standardise, unclear_names
from dental.labels.pairing import Wanted
from dental.labels.parsing import some
from dental.labels.problems import Kind
from dental.labels.subset import KEY_FILE, Subset, is_subset, read_subset
from dental.labels.unnamed import name_unnamed
from dental.labels.yolo import read_yolo_yaml

__all__ = [
    "NoLabelsError",
    "datasets_root",
    "load_dataset",
    "locate",
    "narrowed",
    "read_dataset",
    "read_datasets",
    "read_unlabelled",
]


def datasets_root() -> Path:
    return Path(os.environ.get("DETECTRON2_DATASETS", "datasets")).expanduser()


def locate(source: str | Path) -> Path:
    """The path itself, or for a registered NAME_SPLIT, $DETECTRON2_DATASETS/NAME/SPLIT.json."""
    path = Path(source).expanduser()
    if str(source) and path.exists():
        return path
    root = datasets_root()
    registered = {f"{file.parent.name}_{file.stem}": file for file in sorted(root.glob("*/*.json"))}
    if str(source) in registered:
        return registered[str(source)]
    if len(path.parts) > 1:
        hint = did_you_mean(path.name, (near.name for near in path.parent.glob("*")))
        raise DentalError(f"{source}: no such file or folder.{hint}")
    hint = did_you_mean(str(source), [*registered, *(near.name for near in Path().glob("*"))])
    raise DentalError(f"{source}: is neither a path nor a dataset in {root} ($DETECTRON2_DATASETS).{hint}")


def _read(path: Path, part: str | None, wanted: Wanted = None) -> Dataset | Subset:
    """Labels with their class names as written."""
    if (path / KEY_FILE).is_file():
        raise DentalError(f"{path}: is a split. Name one of its parts, such as {path / 'fold0-train.json'}.")
    if path.is_dir():
        return read_folder(path, part, wanted)
    if path.suffix.lower() in yolo_yaml.SUFFIXES:
        return read_yolo_yaml(path, part, wanted)
    if path.suffix.lower() in {".txt", *SUFFIXES}:
        raise DentalError(f"{path}: cannot be read alone. Name its folder.")
    kind, content = formats.identify(path)
    if is_subset(content):
        return read_subset(path, content)
    if not kind:
        raise DentalError(f"{path}: is in none of the formats that are read: {formats.KNOWN}.")
    return kind.read(path, content) if isinstance(kind, formats.SetFormat) else read_file(path, kind, content)


def _name_classes(dataset: Dataset, notation: str | None, rename: Rename) -> None:
    given = {str(old): None if new is None else str(new) for old, new in rename.items()}
    if dataset.unnamed:
        rename = name_unnamed(dataset, notation, rename)
    used = number_teeth(dataset, rename)
    try:
        standardise(dataset, notation, rename)
    except DentalError as error:  # What is unclear may be so only for want of the files that were not read.
        raise DentalError("\n".join([*dataset.unreadable[:3], str(error)])) from error
    dataset.rename = given
    dataset.idle_renames = [rule for rule in dataset.idle_renames if rule not in used]
    if dataset.from_masks:
        separate(dataset)


def narrowed(dataset: Dataset, records: list[Record]) -> Dataset:
    """With these of its records, and only their classes."""
    classes = class_order(annotation.name for record in records for annotation in record.annotations)
    return replace(dataset, records=records, classes=classes, parts={})


def _read_part(path: Path, subset: Subset, notation: str | None, rename: Rename) -> Dataset:
    whole = _read(subset.source, None, subset.holds)
    if isinstance(whole, Subset):
        raise DentalError(f"{path}: its source {subset.source} is itself part of a split.")
    _name_classes(whole, subset.notation or notation, {**subset.rename, **rename})
    records = [record for record in whole.records if subset.holds(record.title)]
    if (lost := len(subset.members) - len(records)) and not whole.unreadable:
        raise DentalError(
            f"{path}: {lost} of its radiographs are no longer in {subset.source} under the same name. "
            "Put them back, or make a new split."
        )
    whole.files.insert(0, path)
    return narrowed(whole, records)


def _note_lone_boxes(dataset: Dataset) -> None:
    if any(annotation.outlined for record in dataset.records for annotation in record.annotations):
        for record in dataset.records:
            for box in (a for a in record.annotations if not a.outlined and not a.ignored):
                message = f"{box.name} has only a box, while other objects have outlines"
                record.note(Kind.BOX_ONLY, message, box.box)


def read_dataset(
    source: str | Path | Dataset,
    notation: str | None = None,
    rename: Rename | None = None,
    *,
    part: str | None = None,
    unlabelled: str | None = None,
) -> Dataset:
    """Like `load_dataset`, but lists the label files that cannot be read in `unreadable`."""
    if unlabelled not in (None, "absent", "unknown"):
        raise DentalError(f"What is unlabelled is either absent or unknown, not {unlabelled!r}.")
    if part not in (None, *yolo_yaml.PARTS):
        raise DentalError(f"The part is train, val or test, not {part!r}.")
    found = source if isinstance(source, Dataset) else _read(path := locate(source), part)
    typed = source.source if isinstance(source, Dataset) else str(source)
    if isinstance(found, Subset):
        unlabelled = unlabelled or found.unlabelled
        found = replace(_read_part(path, found, notation, rename or {}), source=typed)
    else:
        found.source = typed
        _name_classes(found, notation, rename or {})
    mark_incomplete(found, unlabelled)
    _note_lone_boxes(found)
    return found


def read_datasets(
    source: str | Path,
    notation: str | None = None,
    rename: Rename | None = None,
    *,
    unlabelled: str | None = None,
) -> list[Dataset]:
    """Like `read_dataset`, but gives a YOLO dataset's parts as separate sets, the training part first."""
    whole = read_dataset(source, notation, rename, unlabelled=unlabelled)
    if len(whole.parts) < 2:
        return [whole]
    rest = {record.name for record in whole.records}.difference(*whole.parts.values())
    datasets: list[Dataset] = []
    for part, names in (whole.parts | ({"other": rest} if rest else {})).items():
        dataset = narrowed(whole, [record for record in whole.records if record.name in names])
        dataset.source = f"{source} ({part})"
        if datasets:  # What concerns the whole is said once.
            dataset.unreadable, dataset.problems = [], []
        datasets.append(dataset)
    return datasets


def load_dataset(
    source: str | Path | Dataset,
    notation: str | None = None,
    rename: Rename | None = None,
    *,
    part: str | None = None,
    unlabelled: str | None = None,
) -> Dataset:
    """Read a label file, a labelled folder, a split's part, a registered name, or a reader's raw result.

    `notation` is "fdi" or "universal", and needed only where the numbers fit both. `rename` maps a
    class to its new name, or to None to drop it. `part` picks "train", "val" or "test" of a YOLO dataset.
    `unlabelled` says whether an object without a label is "absent" or "unknown".
    Images are not decoded: see `audit` for that.
    """
    dataset = read_dataset(source, notation, rename, part=part, unlabelled=unlabelled)
    if dataset.unreadable:
        raise DentalError(some(dataset.unreadable, separator="\n"))
    if dataset.unclear:
        raise DentalError(f"{dataset.source}: {unclear_names(dataset)}.")
    if not dataset.records:
        raise DentalError(f"{dataset.source}: lists no radiographs.")
    return dataset


def read_unlabelled(folder: Path) -> Dataset:
    """A folder of radiographs as a dataset without labels, whose pictures can be audited."""
    dataset = Dataset(str(folder), [], [])
    for number, image in enumerate(find_radiographs(folder), 1):
        record = Record(number, image.relative_to(folder).as_posix(), image, 1, 1, [], exif_applied=True)
        with suppress(DentalError):  # The audit reports it.
            record.width, record.height, _ = read_header(image)
        dataset.records.append(record)
    return dataset
