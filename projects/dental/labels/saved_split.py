"""A split that its folder already holds. Asking for it again checks it, and never deals it anew."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from dental.errors import DentalError
from dental.files import check_version, write_json
from dental.labels import subset
from dental.labels.dataset import Dataset
from dental.labels.parsing import listed, read_json, reading, some

MANIFEST = "split.json"


def different_split(folder: Path, why: str = "") -> DentalError:
    return DentalError(
        f"{folder}: already holds a different split, which is kept. {why}Choose another folder."
    )


@dataclass
class SavedSplit:
    folder: Path
    settings: dict[str, Any]  # The seed, the number of folds and the test set's share.
    options: dict[str, Any]  # As from `subset.options`.
    sources: list[str]
    source: Path | None  # None if its labels cannot be found.
    members: dict[str, set[str]]  # By part.

    @classmethod
    def read(cls, folder: Path) -> "SavedSplit | None":
        """None unless the folder holds a whole split."""
        if not (folder / MANIFEST).is_file():
            return None
        manifest = read_json(folder / MANIFEST)
        with reading(folder / MANIFEST):
            check_version(manifest, subset.FORMAT_VERSION, folder / MANIFEST)
            names = [
                *["test"] * bool(manifest["test_fraction"]),
                *(
                    f"fold{n}-{kind}"
                    for n in range(min(manifest["folds"], 10_000))
                    for kind in ("train", "val")
                ),
            ]
            if not all((folder / f"{name}.json").is_file() for name in names):
                return None
            parts = {name: read_json(folder / f"{name}.json") for name in names}
            last = parts[names[-1]]  # The last to be linked.
            return cls(
                folder,
                {name: manifest[name] for name in ("seed", "folds", "test_fraction")},
                subset.options(last["notation"], dict(last["rename"]), last.get("unlabelled")),
                subset.stored_sources(last),
                subset.find_source(last, folder),
                {name: set(listed(content, "members")) for name, content in parts.items()},
            )

    def keep(self, dataset: Dataset, groups: list[list[int]], link: str) -> list[str]:
        """Link the labels if they were lost, and refuse if the parts no longer suit them. Returns notes."""
        key, records = subset.read_key(self.folder), dataset.records
        names = [subset.pseudonym(key, record.title) for record in records]
        everyone = set().union(*self.members.values())
        if lost := len(everyone.difference(names)):
            raise different_split(self.folder, f"{lost} of its radiographs are not in {dataset.source}. ")
        added = len(set(names) - everyone)
        if added and self.source:
            raise different_split(self.folder, f"It lacks {added} radiographs of {dataset.source}. ")
        notes = []
        if not self.source:
            for name, members in self.members.items():
                content = subset.describe(
                    [link, *(s for s in self.sources if s != link)], self.options, members
                )
                write_json(self.folder / f"{name}.json", content, indent=1)
            notes.append("Linked to its labels again. No part has changed.")
            notes += [f"{added} radiographs that were added since are in no part."] * bool(added)

        held_out = {n: part for part, members in self.members.items() if "train" not in part for n in members}
        parts = [{held_out.get(names[n]) for n in group if names[n] in everyone} for group in groups]
        torn = [records[group[0]].title for group, found in zip(groups, parts, strict=True) if len(found) > 1]
        predicted = [
            r.title for r, name in zip(records, names, strict=True) if r.model_labelled and name in held_out
        ]
        faults = [f"It separates the copies, or the patient, of {some(torn)}. "] * bool(torn)
        faults += [f"It validates or tests on the model-labelled {some(predicted)}. "] * bool(predicted)
        if faults:
            raise different_split(self.folder, "".join([*(f"{note} " for note in notes), *faults]))
        return notes
