"""What lies in a folder besides the labels that were read, and whether any of it matters."""

import re
from collections.abc import Container, Iterator, Sequence
from pathlib import Path

from dental.labels.chart_folder import CHARTS, CORRECTED, is_output
from dental.labels.dataset import Dataset
from dental.labels.formats import KNOWN
from dental.labels.label_map import is_class_list
from dental.labels.pairing import LABEL_WORDS, absolute, stem_of
from dental.labels.parsing import read_head, some
from dental.labels.problems import Kind, Problem
from dental.labels.subset import KEY_FILE
from dental.labels.supervisely import is_supervisely_extra

_TEXT = {".json", ".jsonl", ".ndjson", ".geojson", ".xml", ".txt", ".csv", ".tsv", ".yaml", ".yml", ".svg"}
_ARRAYS = {".npy", ".npz", ".nii", ".nrrd", ".mha", ".mhd", ".mat", ".h5", ".roi", ".tfrecord", ".gif"}
_OPAQUE = {".xlsx", ".xls", ".ods", ".pkl", ".parquet"}
_HARMLESS = re.compile(
    r"(readme|licen[cs]e|copying|citation|changelog|requirements).*|(meta|key_id_map|notes)\.json", re.I
)
_GEOMETRY = re.compile(
    r"\b(x_?min|x_?center|b_?box\w*|bndbox|bounding_?box\w*|box(es)?|polygons?|points|segmentations?|vertices"
    r"|contours?|coordinates|xy|x1|rle|all_points_x|region_\w+|encodedpixels|masks?)[\"']?\s*[:>,;=\t]"
    r"|\bx\W+y\W+w(idth)?\W+h(eight)?\b",
    re.I,
)
_NUMBER = re.compile(r"(?<![\w.\-/])(?<!\d:)\d+(?:\.\d+)?(?![\w\-/:])")  # Not part of a name, date or time.
_IMAGE_NAME = re.compile(r"\.(jpe?g|png|bmp|tiff?|dcm)\b", re.I)
_PATIENTS = re.compile(r"patient|subject", re.I)
_MARKERS = KEY_FILE, "last_checkpoint", "metrics.json", "args.yaml"  # Of a split or a run, YOLO's too.


def without_outputs(folder: Path, files: Sequence[Path]) -> list[Path]:
    """Without what `dental` wrote there, and what a labelling tool exported only to be looked at."""
    unwanted: dict[Path, bool] = {}
    for parent in sorted({folder, *(above for f in {f.parent for f in files} for above in (f, *f.parents))}):
        if parent.is_relative_to(folder):
            written = any((parent / marker).is_file() for marker in _MARKERS)
            beside = parent != folder and is_output(parent.parent)
            unwanted[parent] = parent != folder and (
                unwanted[parent.parent]
                or written
                or (beside and parent.name in (CHARTS, CORRECTED, "overlays", "previews"))
                or bool(re.fullmatch(r"ImageSets|\w*Visualization|Segmentation\w+Npy", parent.name))
                or is_supervisely_extra(parent / "file")
            )
    return [file for file in files if not unwanted[file.parent]]


def is_harmless(path: Path) -> bool:
    return bool(_HARMLESS.fullmatch(path.name))


def _text_looks_like_labels(path: Path, paired: bool, said: bool) -> bool:
    head, suffix = read_head(path), path.suffix.lower()
    own = '"format_version"' in head[:200] or (path.name.endswith("teeth.csv") and "status" in head[:200])
    if own or is_harmless(path):
        return False
    numeric = len(_NUMBER.findall(head)) >= 4
    if numeric and _GEOMETRY.search(head):
        return True
    rows = [line for line in head.splitlines()[:50] if _IMAGE_NAME.search(line)]
    if (is_class_list(path) and not rows) or (
        suffix not in (".json", ".xml") and _PATIENTS.search(head[:500])
    ):
        return False
    if paired and said and head.strip():
        return True
    return numeric and (paired or said or any(len(_NUMBER.findall(row)) > 4 for row in rows))


def looks_like_labels(path: Path, folder: Path, stems: Container[str]) -> bool:
    """By its name and place, and for text, by what it holds. `stems` are those of the folder's images."""
    stem, suffix = (
        (path.name[:-7], ".nii") if path.name.endswith(".nii.gz") else (path.stem, path.suffix.lower())
    )
    paired, said = (
        stem_of(stem) in stems,
        bool(LABEL_WORDS.search(f"{path.parent.relative_to(folder)}/{stem}")),
    )
    if suffix in _TEXT:
        return _text_looks_like_labels(path, paired, said)
    return suffix == ".tfrecord" or (suffix in _ARRAYS and paired) or (suffix in _ARRAYS | _OPAQUE and said)


def not_understood(files: Sequence[Path], folder: Path, images: Sequence[Path]) -> Iterator[str]:
    """A message for each kind of file that looks like labels."""
    stems, found = {stem_of(image.name) for image in images}, dict[str, list[Path]]()
    for file in files:
        if looks_like_labels(file, folder, stems):
            found.setdefault(file.suffix.lower(), []).append(file)
    for first, *rest in found.values():
        more = f", like {len(rest)} more {first.suffix} files" if rest else ""
        yield (
            f"{first}: looks like labels{more}, in a format that is not read. "
            f"Export as {KNOWN}; or move out of the folder what is not needed."
        )


def note_unlabelled(dataset: Dataset, folder: Path, images: Sequence[Path]) -> None:
    """Count the images that no label file speaks of."""
    known = {absolute(record.image).with_suffix("") for record in dataset.records}
    known |= {absolute(file).with_suffix("") for file in dataset.files}
    left = [i.relative_to(folder).as_posix() for i in images if absolute(i).with_suffix("") not in known]
    if left and not dataset.unreadable:
        message = (
            f"{len(left)} of its {len(left) + len(dataset.records)} images have no label file, "
            f"and are left out: {some(left)}. Label them, or move them out of the folder"
        )
        dataset.problems.append(Problem(Kind.NO_LABEL_FILE, message))
