"""A fault, where it is, and how to mend it."""

import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass

from dental.labels.dataset import Dataset, Record
from dental.labels.problems import Kind, Problem

_NEW_SPLIT = "Remove it from one of the sets, or put all in one folder and divide that with `dental split`"
# The other kinds have remedies made for the set at hand.
REMEDIES = {
    Kind.BAD_LABEL_FILE: "Mend the file or export it again, or move it out of the set",
    Kind.MISSING_IMAGE: "Put the image there, or correct its name in the labels",
    Kind.BAD_IMAGE: "Export the image again, or remove it and its labels",
    Kind.SIZE: "Use the image that was labelled, or resize this one to the labels' size",
    Kind.ORIENTATION: "Save the image as the labelling tool showed it, without its orientation tag",
    Kind.NOTHING_READ: "Draw each object as a polygon, a box or a mask",
    Kind.SHARED_PICTURE: _NEW_SPLIT,
    Kind.SHARED_PATIENT: _NEW_SPLIT,
    Kind.UNCORRECTED: "Correct each, or tick `reviewed` in LabelMe. Or use them for training only, as "
    "`dental split` does",
    Kind.UNLABELLED: "What has no label there is not learned as absent. If it is absent, give `--unlabelled "
    "absent` (in training, `data.unlabelled=absent`); if that is unknown, `--unlabelled unknown` "
    "(`data.unlabelled=unknown`)",
    Kind.NAMESAKE: "If they come from one radiograph, remove one. The pictures do not show that they do",
    Kind.DUPLICATE: "Nothing is needed for training. In a validation set keep one, or it counts twice",
    Kind.BLANK: "Export the image again, or remove it and its labels",
    Kind.REPEATED: "Correct one number. If the shapes are parts of one tooth, give them one `group_id`",
    Kind.SIDES: "Quadrants 1 and 4 lie on the picture's left. Correct the numbers; for whole rows, `dental "
    "check PATH --renumber --write mended.json` does it",
    Kind.JAWS: "Quadrants 1 and 2 are the upper jaw. Correct the numbers",
    Kind.TURNED: "Turn the picture and its labels upright, or leave it out",
    Kind.ORDER: "Correct the numbers, unless the teeth are truly crowded or displaced",
    Kind.EMPTY: "Draw the shape again, or delete it",
    Kind.OUT_OF_FRAME: "The part inside is kept. If many shapes stick out, the labels are for another size",
    Kind.NO_AREA: "If it marks an object, draw that as a polygon",
    Kind.BOX_ONLY: "Draw its outline. Until then, only its box is learned",
    Kind.MODEL_LABELLED: "They can be trained on, except the declined ones, and cannot validate a model",
    Kind.NO_LABEL_FILE: "Label the images, or move them out of the folder",
    Kind.JOINED: "Give each tooth its own value in the mask, or leave a gap between neighbours",
    Kind.SHARES: "If the shapes do not lie on their objects, export the labels in pixels",
    Kind.CLASS: "Correct the labels, or merge or drop a class with `--rename` (in training, `data.rename`)",
}


@dataclass(slots=True)
class Finding:
    problem: Problem
    place: str  # The file or dataset, as the user is told.
    records: Sequence[Record] = ()  # What to show.
    remedy: str = ""  # If it has a more exact one than its kind.

    def __str__(self) -> str:
        return f"{self.place}: {self.problem.message}" if self.place else self.problem.message


def by_kind(findings: Sequence[Finding]) -> dict[Kind, list[Finding]]:
    """Gravest first."""
    kinds = sorted(Kind, key=lambda kind: (not kind.stops_training, not kind.misleads))
    return {kind: found for kind in kinds if (found := [f for f in findings if f.problem.kind is kind])}


def remedies(findings: Sequence[Finding]) -> list[str]:
    """Each said once."""
    found = (finding.remedy or REMEDIES.get(finding.problem.kind) for finding in findings)
    return list(dict.fromkeys(filter(None, found)))


def path_of(dataset: Dataset) -> str:
    """Its source, without the name of a YOLO part."""
    return re.sub(r" \((train|val|test|other)\)$", "", dataset.source)


def check_command(datasets: Sequence[Dataset], val: Sequence[Dataset] = ()) -> str:
    """`dental check` on these sets, with the options that they share, except their renaming."""
    words = ["dental", "check", *dict.fromkeys(map(path_of, datasets))]
    words += [word for path in map(path_of, val) if path not in words[2:] for word in ("--val", path)]
    for option in ("notation", "unlabelled"):
        values = {getattr(dataset, option) for dataset in (*datasets, *val)}
        words += [f"--{option}", *values] if len(values) == 1 and None not in values else []
    return shlex.join(words)
