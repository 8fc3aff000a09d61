"""What is checked once, before a job's processes start: `dataloader.check`."""

import hashlib
import json
import zlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np

from dental.anatomy.classes import fits, is_tooth
from dental.anatomy.notation import NUMBERS
from dental.charting.spec import Spec
from dental.data.catalog import LabelledSet, load_sets, read_source, training_sets
from dental.data.loader import pictures_to_decline
from dental.data.sources import Source, showings
from dental.errors import DentalError, did_you_mean
from dental.labels.audit.checks import check_before_training
from dental.labels.dataset import Record
from dental.labels.parsing import some
from dental.locations import shown


@dataclass
class CheckedData:
    epoch: int  # Pictures in one.
    train_digest: str  # These change whenever a picture or a label does.
    val_digest: str
    notes: list[str]  # For the log.
    warnings: list[str]
    pictures: Sequence[str] = ()  # One from each folder, which the warnings may name and the log must not.
    labels_by_tooth: bool = False  # Some source labels a finding that the model reads by tooth.


@lru_cache(maxsize=2**16)
def _checksum(path: Path, *_state: int) -> int:
    checksum = 0
    with open(path, "rb") as file:
        while block := file.read(2**22):
            checksum = zlib.crc32(block, checksum)
    return checksum


def file_digest(path: Path) -> tuple[int, int]:
    state = path.stat()
    return state.st_size, _checksum(path.absolute(), state.st_ctime_ns, state.st_size)


def digest(content: object) -> str:
    return hashlib.sha256(json.dumps(content, default=str).encode()).hexdigest()[:12]


def records_digest(records: Iterable[Record]) -> str:
    """Of the pictures and their labels, wherever they are kept."""
    total = hashlib.sha256()
    for record in records:
        total.update(repr((file_digest(record.image), record.complete)).encode())
        for a in record.annotations:
            total.update(repr((a.name, a.ignored, a.outlined, sorted(a.has), sorted(a.unsure))).encode())
            drawn = a.segmentation
            total.update(drawn["counts"].encode() if isinstance(drawn, dict) else np.concatenate(drawn).data)
    return total.hexdigest()[:12]


def sets_digest(sets: Sequence[LabelledSet]) -> str:
    return digest([(records_digest(s.dataset.records), s.labelled, float(s.source.weight)) for s in sets])


def describe_set(loaded: LabelledSet) -> str:
    """What the log says of a training source."""
    dataset, weight = loaded.dataset, loaded.source.weight
    teeth = [name for name in loaded.labelled if is_tooth(name)]
    classes = ["numbered teeth" if NUMBERS.intersection(teeth) else "teeth"] * bool(teeth)
    classes += [name for name in loaded.labelled if name not in teeth]
    outlined = any(a.outlined for record in dataset.records for a in record.annotations)
    parts = [
        f"{shown(dataset.source)}: {len(loaded)} radiographs{f', at weight {weight:g}' * (weight != 1)}",
        f"labels {', '.join(classes) or 'nothing'} with {'masks' if outlined else 'boxes'}",
    ]
    parts += [f"gives {', '.join(dataset.by_tooth)} by tooth"] * bool(dataset.by_tooth)
    return "; ".join(parts)


def check_source(loaded: LabelledSet, spec: Spec, crops_only: bool) -> None:
    name = loaded.dataset.source
    if not len(loaded):
        raise DentalError(f"{name}: holds no labelled object to learn from.")
    learned = (known for known in loaded.dataset.classes if not (crops_only and is_tooth(known)))
    if new := [known for known in learned if known not in spec.all_classes]:
        raise DentalError(
            f"{name}: the labels have changed since this run was started, and now hold {some(new)}. "
            "Put them back, or start a new run from its checkpoint with train.init_checkpoint."
        )
    for stated in (known for known in loaded.labelled if not is_tooth(known)) if loaded.source.labels else ():
        if not any(fits(known, stated) for known in spec.all_classes):
            hint = did_you_mean(stated, read_source(loaded.source).classes)
            raise DentalError(f"{name}: its `labels` name {stated}, which no training source holds.{hint}")


def check_labels(
    train: Sequence[Source],
    val: Sequence[Source],
    spec: Spec,
    out_of_scope: str = "",
    crops_only: bool = False,
) -> CheckedData:
    """Raises DentalError for what would spoil the model or its figures."""
    training, validation = training_sets(train, spec), load_sets(val, spec.all_classes)
    warnings = check_before_training([s.dataset for s in training], [s.dataset for s in validation])
    for loaded in training:
        check_source(loaded, spec, crops_only)
    if training and not spec.inherited and not any(r.complete for s in training for r in s.usable):
        raise DentalError(
            "no training radiograph is known to be fully labelled, so nothing shows the model what is not a "
            "tooth. Add a fully labelled source to data.train, start from a model (fast/finetune), or, if "
            "every object does have its label, say so with data.unlabelled=absent."
        )
    notes = list(map(describe_set, training))
    for name, known in {n: k for s in (*training, *validation) for n, k in s.common_names.items()}.items():
        notes.append(f"`{name}` is read as `{known}`; data.rename='{{{name}: {name}}}' keeps it apart")
    return CheckedData(
        sum(showings(loaded.source.weight, len(loaded)) for loaded in training),
        digest([sets_digest(training), records_digest(pictures_to_decline(out_of_scope if train else ""))]),
        sets_digest(validation),
        notes,
        warnings,
        list(
            {
                r.image.parent: str(r.image) for s in (*training, *validation) for r in s.dataset.records
            }.values()
        ),
        any(name in spec.by_tooth for s in training for name in (*s.dataset.classes, *s.dataset.by_tooth)),
    )
