"""Every source as an entry of Detectron2's `DatasetCatalog`, read again only when its files change."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from detectron2.data import DatasetCatalog, MetadataCatalog

from dental.anatomy.classes import COMMON_NAMES, class_order, fits, is_tooth, mirror
from dental.anatomy.notation import NUMBERS, PERMANENT, PRIMARY, TOOTH
from dental.charting.spec import Spec
from dental.data.dicts import DatasetDict, read_registered, to_dict
from dental.data.sources import Source
from dental.errors import DentalError
from dental.labels.dataset import Dataset
from dental.labels.load import load_dataset, locate
from dental.labels.names import standard_name
from dental.labels.relabel import relabelled

FEWEST_LABELS = 10  # Of a class, to conclude anything from them.


@dataclass
class LabelledSet:
    """A source, read. As a sequence, it holds the dataset dicts of the radiographs to train on."""

    source: Source
    dataset: Dataset
    labelled: list[str]  # The classes whose absence from a complete picture means that they are not there.
    common_names: dict[str, str]  # The labeller's words that stand for a class of the project's.

    def __post_init__(self) -> None:
        self.usable = [r for r in self.dataset.records if (r.complete or r.annotations) and not r.declined]

    def __len__(self) -> int:
        return len(self.usable)

    def __getitem__(self, index: int) -> DatasetDict:
        return to_dict(self.usable[index], self.dataset, self.labelled)

    def dicts(self) -> list[DatasetDict]:
        return [self[index] for index in range(len(self))]


_read: dict[Source, tuple[Any, Dataset]] = {}  # With the state of its files at the time.
_shared: dict[Source, Dataset] = {}
_derived: dict[Any, tuple[Dataset, LabelledSet]] = {}  # With the reading that each came from.


def is_registered(name: str) -> bool:
    """By the user, and not as a path that was loaded here."""
    return name in DatasetCatalog and not isinstance(
        getattr(DatasetCatalog[name], "__self__", 0), LabelledSet
    )


def _state(source: Source, dataset: Dataset) -> list[Any]:
    """Changes when the name leads elsewhere, or a label file is edited, added or removed."""
    registered = is_registered(source.path)
    origin = DatasetCatalog[source.path] if registered else locate(source.path).absolute()
    folders = {file.parent for file in dataset.files} if dataset.files[1:] else ()
    paths = [*([] if registered else [origin]), *dataset.files, *sorted(folders)]
    states = (path.stat() for path in paths if path.exists())
    return [origin, *((state.st_ino, state.st_size, state.st_ctime_ns) for state in states)]


def read_source(source: Source) -> Dataset:
    """The source's labels under their standard names. Callers share it, and must not change it."""
    if source in _shared:
        return _shared[source]
    state, dataset = _read.get(source, (None, None))
    if dataset is None or state != _state(source, dataset):
        given = read_registered(source.path) if is_registered(source.path) else source.path
        how = source.notation, dict(source.rename)
        dataset = load_dataset(given, *how, part=source.part, unlabelled=source.unlabelled)
        _read[source] = _state(source, dataset), dataset
    return dataset


def datasets_read() -> dict[Source, Dataset]:
    return {source: dataset for source, (_, dataset) in _read.items()}


def share(datasets: dict[Source, Dataset]) -> None:
    """In a job's other processes: use the labels that its first process read and checked."""
    _shared.update(datasets)


def _implied(classes: Collection[str]) -> set[str]:
    """A set that labels one tooth of a dentition labels them all, and one that labels a side labels both."""
    dentitions = (row for row in (PERMANENT, PRIMARY) if set(row) & set(classes))
    return {*classes, *map(mirror, classes)}.union(*dentitions)


def _load_set(source: Source, own_names: Collection[str]) -> LabelledSet:
    """A config asks for each set many times over, so it is derived once from each reading."""
    dataset, key = read_source(source), (source, frozenset(COMMON_NAMES.keys() & own_names))
    if key not in _derived or _derived[key][0] is not dataset:
        _derived[key] = dataset, _derive(source, dataset, key[1])
    if not is_registered(source.path):
        register(source.path, _derived[key][1])
    return _derived[key][1]


def _derive(source: Source, dataset: Dataset, own_names: Collection[str]) -> LabelledSet:
    common = {name: known for name, known in COMMON_NAMES.items() if name not in own_names}
    used = [*dataset.classes, *dataset.by_tooth]
    names = {name: common[name] for name in used if name in common}
    found = {names.get(name, name) for name in used}
    stated = {common.get(name, name) for name in map(standard_name, source.labels or ())}
    wanted = found if source.labels is None else {n for n in found if any(fits(n, s) for s in stated)}
    if names or wanted != found:
        dataset = relabelled(dataset, names, wanted)
    if TOOTH in stated and NUMBERS & wanted:  # `teeth` stands for whichever it has.
        stated.remove(TOOTH)
    by_object = (stated - set(dataset.by_tooth)).union(dataset.classes)
    labelled = by_object if stated & NUMBERS else _implied(by_object)
    whole = LabelledSet(source, dataset, class_order(labelled), names)
    return _drawn(whole, source.count) if source.count else whole


def _drawn(whole: LabelledSet, count: int) -> LabelledSet:
    """It keeps the whole set's classes, so that models of every count have the same ones."""
    if count > len(whole):
        raise DentalError(f"{whole.source.path}: has {len(whole)} labelled radiographs, fewer than {count}.")
    chosen = sorted(np.random.default_rng(whole.source.seed).permutation(len(whole))[:count])
    return replace(whole, dataset=replace(whole.dataset, records=[whole.usable[n] for n in chosen]))


def load_sets(sources: Sequence[Source], own_names: Collection[str] = ()) -> list[LabelledSet]:
    """Read the sources, and register each under its path.

    Common names such as `filling` become the project's, unless they are in `own_names` or a renaming asks
    for them.
    """
    asked = {standard_name(new) for source in sources for new in read_source(source).rename.values() if new}
    return [_load_set(source, asked.union(own_names)) for source in sources]


def training_sets(sources: Sequence[Source], spec: Spec) -> list[LabelledSet]:
    """A few labels of a finding that the model inherits do not show that a source labels it throughout.

    Taken so, one stray label would teach the model to miss all the rest.
    """

    def labelled(loaded: LabelledSet) -> list[str]:
        counts = Counter(a.name for record in loaded.usable for a in record.annotations)
        rare = (name for name in loaded.labelled if not is_tooth(name) and counts[name] < FEWEST_LABELS)
        strays = {name for name in rare if any(fits(name, inherited) for inherited in spec.inherited)}
        return [name for name in loaded.labelled if loaded.source.labels or name not in strays]

    return [replace(loaded, labelled=labelled(loaded)) for loaded in load_sets(sources, spec.all_classes)]


def register(name: str, labels: LabelledSet) -> None:
    for catalog in (DatasetCatalog, MetadataCatalog):
        catalog.pop(name, None)
    DatasetCatalog.register(name, labels.dicts)
    MetadataCatalog.get(name).set(thing_classes=list(labels.dataset.classes), evaluator_type="coco")


def thing_classes(loaded: LabelledSet) -> list[str | None]:
    """The class that each of its `category_id`s stands for; None for one that was dropped."""
    if not is_registered(loaded.source.path):
        return list(loaded.dataset.classes)
    names = map(loaded.dataset.renamed.get, MetadataCatalog.get(loaded.source.path).get("thing_classes", ()))
    return [name and loaded.common_names.get(name, name) for name in names]
