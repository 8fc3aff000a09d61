"""Which radiographs a run takes, and what their outputs are called."""

import itertools
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from dental.errors import DentalError
from dental.imaging.formats import SUFFIXES
from dental.imaging.read import find_pictures
from dental.labels.chart_folder import CHARTS, CORRECTED, LISTING, MARKER, PREDICTIONS
from dental.labels.parsing import read_head
from dental.labels.table import read_table
from dental.outputs.roots import Root, roots_of

REPORT, COCO, TABLE = "report.html", PREDICTIONS, "teeth.csv"
COHORT, PREVALENCE = "radiographs.csv", "prevalence.csv"
SUMMARIES = REPORT, COCO, TABLE, COHORT, PREVALENCE, LISTING
# A heading of each table that a user may have made by hand, in a folder from a release that wrote none.
HEADINGS = {COHORT: "teeth_present_of_32", PREVALENCE: "assessed_but_not_reviewed"}
IDENTIFIED = "dicom-identified"  # The only outputs that name a patient.
# The files of one radiograph: a folder and a suffix for each.
FILES = {
    "chart": (CHARTS, ".json"),
    "corrected": (CORRECTED, ".json"),
    "overlay": ("overlays", ".jpg"),
    "preview": ("previews", ".jpg"),
    "labelme_picture": ("labelme", ".png"),
    "labelme": ("labelme", ".json"),
    "segmentation": (IDENTIFIED, ".seg.dcm"),
    "capture": (IDENTIFIED, ".sc.dcm"),
}
NONE_FOUND = "no radiograph (PNG, JPEG, TIFF, BMP or DICOM)."
OWN_NAMES = frozenset({*SUMMARIES, *(folder for folder, _ in FILES.values())})


@dataclass(slots=True)
class Job:
    source: Path
    name: str  # Its path below `root`, which is all that outputs show of it.
    stem: str  # The path of its outputs within their folders, without a suffix.
    root: Root
    skipped: str | None = None  # Why it is not read, though it may hold a radiograph.

    def file(self, kind: str) -> str:
        return file_of(self.stem, kind)


def file_of(stem: str, kind: str) -> str:
    """The path of one of `FILES`, relative to the output folder."""
    folder, suffix = FILES[kind]
    return f"{folder}/{stem}{suffix}"


def plan(inputs: Sequence[Path], out: Path) -> list[Job]:
    """One job for each radiograph or skipped file. Writes nothing, and `OutputFolder` may change a stem."""
    _check_output_folder(out, inputs)
    folders, skipped = _gather(inputs)
    if len(folders) == len(skipped):
        others = "".join(f"\n  skipped: {file}: {cause}" for file, cause in skipped.items())
        raise DentalError(f"{', '.join(map(str, inputs))}: {NONE_FOUND}{others}")
    roots = roots_of(folders, inputs)
    names = {file: roots[file].name(file) for file in folders}
    shared = Counter(_without_suffix(name).casefold() for name in names.values())
    jobs = []
    for file, name in names.items():
        stem = _without_suffix(name)
        jobs.append(
            Job(file, name, stem if shared[stem.casefold()] == 1 else name, roots[file], skipped.get(file))
        )
    return jobs


def radiographs_in(folder: Path) -> dict[Path, str]:
    """Those that a run would chart, each with its name."""
    found, skipped = _gather([folder])
    if len(found) == len(skipped):
        raise DentalError(f"{folder}: {NONE_FOUND}")
    return {file: file.relative_to(root).as_posix() for file, root in found.items() if file not in skipped}


def _check_output_folder(out: Path, inputs: Sequence[Path]) -> None:
    if out.exists() and not out.is_dir():
        raise DentalError(f"{out}: is a file. --out takes a folder.")
    own = [out / name for name in sorted(OWN_NAMES) if (out / name).exists()]
    others = [path for path in own if path.name in HEADINGS and HEADINGS[path.name] not in read_head(path)]
    if foreign := others if (out / MARKER).exists() else own:
        raise DentalError(f"{foreign[0]}: was not written by `dental predict`. Choose another --out.")
    if (out / COHORT).is_file():
        read_table(out / COHORT)  # Its columns are kept, so a fault must show before the run.
    for path, folder in itertools.product(inputs, own):
        if path.resolve().is_relative_to(folder.resolve()):
            raise DentalError(f"{path}: lies among the outputs in {out}. Choose another --out.")


def _gather(inputs: Sequence[Path]) -> tuple[dict[Path, Path], dict[Path, str]]:
    """Each file once, with its input's folder; and why some are skipped. A missing one stays in, to fail."""

    @cache
    def holds_outputs(folder: Path) -> bool:
        own = folder.name in OWN_NAMES and (folder.parent / MARKER).exists()
        return own or (folder != folder.parent and holds_outputs(folder.parent))

    folders: dict[Path, Path] = {}
    skipped: dict[Path, str] = {}
    for given in inputs:
        folder = (given if given.is_dir() else given.parent).resolve()
        found = find_pictures(folder) if given.is_dir() else {folder / given.name: None}
        for file, cause in found.items():
            # Naming an output itself, such as another run's labelme/, is a choice.
            if holds_outputs(folder) or not holds_outputs(file.parent):
                if given.is_dir():  # The outermost input that holds it.
                    folders[file] = min(folders.get(file, folder), folder)
                folders.setdefault(file, folder)
                skipped |= {file: cause} if cause else {}
    return folders, skipped


def _without_suffix(name: str) -> str:
    suffix = Path(name).suffix
    return name.removesuffix(suffix) if suffix.lower() in SUFFIXES else name
