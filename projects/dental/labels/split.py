"""Saved folds that keep a patient, and the copies of a picture, together."""

import secrets
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from dental.errors import DentalError
from dental.files import check_version, write_json, write_text
from dental.labels import subset
from dental.labels.audit.origins import named_alike
from dental.labels.audit.pictures import copies, inspect_all
from dental.labels.dataset import Dataset
from dental.labels.folds import deal
from dental.labels.groups import Groups, pairs_within
from dental.labels.load import load_dataset, locate
from dental.labels.names import Rename
from dental.labels.parsing import read_json, reading, some, whole
from dental.labels.patients import same_patient, stated_patients
from dental.labels.problems import Kind
from dental.labels.saved_split import MANIFEST, SavedSplit, different_split
from dental.locations import is_private, reference

# The test set's share, and the number of folds in the rest.
PROTOCOLS = {"nine-to-one": (0.1, 5), "five-fold": (0.2, 4), "cross-validation": (0.0, 5)}
DEFAULTS = {"seed": 0, "folds": 5, "test_fraction": 0.1}


@dataclass(frozen=True)
class Fold:
    """Paths for `load_dataset`. All the folds of a split have the same test set, or none."""

    train: Path
    val: Path
    test: Path | None


@dataclass(frozen=True)
class Split:
    folder: Path
    folds: list[Fold]
    sizes: dict[str, int]  # Radiographs, by the part's name: `test`, `fold0-train`, `fold0-val`, ...
    notes: list[str]  # What held radiographs together, and what could not be balanced or checked.


def load_split(folder: str | Path) -> Split:
    folder = Path(folder)
    if not (folder / MANIFEST).is_file():
        raise DentalError(f"{folder}: holds no {MANIFEST}. Make one with `dental split`.")
    manifest = read_json(folder / MANIFEST)
    with reading(folder / MANIFEST):
        check_version(manifest, subset.FORMAT_VERSION, folder / MANIFEST)
        folds = []
        for n in range(whole(manifest["folds"])):
            train, val = (folder / f"fold{n}-{part}.json" for part in ("train", "val"))
            test = folder / "test.json" if manifest["test_fraction"] else None
            if missing := [str(path) for path in (train, val, test) if path and not path.is_file()]:
                raise DentalError(f"{folder}: the split is incomplete, without {some(missing)}.")
            folds.append(Fold(train, val, test))
        return Split(folder, folds, manifest["sizes"], manifest["notes"])


def _groups(dataset: Dataset, table: Path | None, pattern: str | None) -> tuple[list[list[int]], list[str]]:
    """The positions of records that must stay together, and notes on why."""
    count = len(dataset.records)
    sources = stated_patients(dataset.records, table, pattern)
    pictures = inspect_all(dataset.records)
    sources.append([picture.patient for picture in pictures])
    repeated = Groups(count, pairs_within([*copies(pictures), *named_alike(dataset.records)])).lists(2)
    patients = same_patient(count, sources)
    notes = [f"Kept together: {len(patients)} patients seen more than once, {len(repeated)} copied pictures."]
    if unknown := sum(not any(ids) for ids in zip(*sources, strict=True)):
        notes.append(
            f"{unknown} radiographs name no patient, so each counts as its own. "
            "If a patient has several, give --patients or --patient-pattern."
        )
    unread = sum(
        any(p.kind in (Kind.MISSING_IMAGE, Kind.BAD_IMAGE) for p in pic.problems) for pic in pictures
    )
    if unread:
        notes.append(f"{unread} images are missing or unreadable, so copies among them were not looked for.")
    return Groups(count, pairs_within([*repeated, *patients])).lists(), notes


def _class_counts(dataset: Dataset, groups: list[list[int]]) -> np.ndarray:
    columns = {name: n for n, name in enumerate(dataset.classes, 1)}
    counts = np.zeros((len(groups), 1 + len(columns)))
    for row, group in zip(counts, groups, strict=True):
        for n in group:
            row[[0, *{columns[annotation.name] for annotation in dataset.records[n].annotations}]] += 1
    return counts


def _deal(
    dataset: Dataset, groups: list[list[int]], settings: dict[str, Any], notes: list[str]
) -> dict[str, list[str]]:
    """The titles in each part."""
    folds, share, records = settings["folds"], settings["test_fraction"], dataset.records
    # A model's own labels cannot judge a model, and a patient must not be on both sides.
    trained = [n for group in groups if any(records[m].model_labelled for m in group) for n in group]
    groups = [group for group in groups if not any(records[n].model_labelled for n in group)]
    if trained:
        predicted = sum(record.model_labelled for record in records)
        notes.append(
            f"{predicted} model-labelled radiographs, and {len(trained) - predicted} others of the same "
            "patients or pictures, are in every training part and in no other."
        )
    shares, and_test = [(1 - share) / folds] * folds + [share] * bool(share), " and a test set" * bool(share)
    if len(groups) < len(shares):
        raise DentalError(
            f"{dataset.source}: {folds} folds{and_test} need {len(shares)} different patients and pictures"
            f"{' that are not model-labelled' * bool(trained)}, and it has {len(groups)}."
        )
    counts = _class_counts(dataset, groups)
    dealt = counts[:, counts.any(axis=0)]
    parts = np.array(deal(dealt, shares, settings["seed"]))
    everywhere = np.all([counts[parts == part, 1:].any(axis=0) for part in range(len(shares))], axis=0)
    if rare := [name for name, found in zip(dataset.classes, everywhere, strict=True) if not found]:
        notes.append(f"Too rare to be in every fold{' and the test set' * bool(share)}: {some(rare, 10)}.")

    def titles(within: np.ndarray, *more: int) -> list[str]:
        return [records[n].title for n in (*more, *(n for g in np.flatnonzero(within) for n in groups[g]))]

    chosen = {"test": titles(parts == folds)} if share else {}
    for n in range(folds):
        chosen[f"fold{n}-train"] = titles((parts != n) & (parts != folds), *trained)
        chosen[f"fold{n}-val"] = titles(parts == n)
    return chosen


def _reference(source: str | Path, out: Path) -> str:
    """A relative path, which survives moving both, wherever it shows no more folders than the user typed."""
    path, folder, here = locate(source).resolve(), out.resolve(), Path.cwd().resolve()
    if (
        is_private(locate(source))
        or is_private(out)
        or not (path.is_relative_to(here) and folder.is_relative_to(here))
    ):
        return reference(path, folder)
    steps, above = next((n, f) for n, f in enumerate((folder, *folder.parents)) if path.is_relative_to(f))
    return Path(*[".."] * steps, path.relative_to(above)).as_posix()


def _save(out: Path, key: bytes, parts: dict[str, Any], manifest: dict[str, Any]) -> None:
    """Write what is not there yet, unless a part that is there differs."""
    files = {out / f"{name}.json": content for name, content in parts.items()}
    for file, content in files.items():
        if file.exists() and not (
            subset.is_subset(old := read_json(file)) and old.get("members") == content["members"]
        ):
            raise different_split(out)
    if not (out / subset.KEY_FILE).exists():
        write_text(out / subset.KEY_FILE, key.hex() + "\n")
    for file, content in (files | {out / MANIFEST: manifest}).items():  # The last marks a whole split.
        if not file.exists():
            write_json(file, content, indent=1)


def make_split(
    source: str | Path,
    out: str | Path,
    *,
    protocol: str = "nine-to-one",
    folds: int | None = None,
    test_fraction: float | None = None,
    seed: int = 0,
    patients: str | Path | None = None,
    patient_pattern: str | None = None,
    notation: str | None = None,
    rename: Rename | None = None,
    unlabelled: str | None = None,
) -> Split:
    """Set any test set aside and divide the rest into folds. `folds` and `test_fraction` override `protocol`.

    Asking again for the split that `out` already holds changes nothing; a different one is refused.
    If that split has lost its labels, it is linked to `source`, and keeps its parts.
    """
    if protocol not in PROTOCOLS:
        raise DentalError(f"The protocol is {' or '.join(PROTOCOLS)}, not {protocol!r}.")
    share = PROTOCOLS[protocol][0] if test_fraction is None else test_fraction
    folds = PROTOCOLS[protocol][1] if folds is None else folds
    if folds < 2 or not 0 <= share < 1:
        raise DentalError("A split needs 2 folds or more, and a test fraction from 0 to below 1.")
    out, path = Path(out), locate(source).resolve()
    if out.resolve() == path or (
        (path.parent / MANIFEST).exists() and path.suffix == ".json" and subset.is_subset(read_json(path))
    ):
        raise DentalError(f"{source}: is the output folder, or already part of a split.")
    settings = {"seed": seed, "folds": folds, "test_fraction": share}
    how = subset.options(notation, rename or {}, unlabelled)
    saved = SavedSplit.read(out)
    if saved and not saved.source:  # Linking needs no option to be repeated.
        how = {name: value or saved.options[name] for name, value in how.items()}
        settings = saved.settings if settings == DEFAULTS else settings
    dataset = load_dataset(source, how["notation"], how["rename"], unlabelled=how["unlabelled"])
    how["notation"] = dataset.notation
    groups, notes = _groups(dataset, Path(patients) if patients else None, patient_pattern)
    if saved:
        how["notation"] = saved.options["notation"] and dataset.notation  # None: it had no numbers then.
        if (settings, how) != (saved.settings, saved.options) or saved.source not in (None, path):
            raise different_split(out)
        notes = saved.keep(dataset, groups, _reference(source, out))
        split = load_split(out)
        return replace(split, notes=[*split.notes, *notes])

    titles = _deal(dataset, groups, settings, notes)
    notes += [f"There is no class {rule!r} to rename." for rule in dataset.idle_renames]
    key = subset.read_key(out) if (out / subset.KEY_FILE).exists() else secrets.token_bytes(32)
    sources = [_reference(source, out)]
    parts = {
        name: subset.describe(sources, how, (subset.pseudonym(key, title) for title in members))
        for name, members in titles.items()
    }
    sizes = {name: len(members) for name, members in titles.items()}
    _save(
        out, key, parts, {"format_version": subset.FORMAT_VERSION, **settings, "sizes": sizes, "notes": notes}
    )
    return load_split(out)
