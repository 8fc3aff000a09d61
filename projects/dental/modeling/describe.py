"""The values of a config that follow from its data and its initial weights."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from dental.anatomy.classes import DIRECT, INDIRECT, ROOT_CANAL, Site, class_order, describe, is_tooth, mirror
from dental.anatomy.notation import NUMBERS, PRIMARY
from dental.charting.layout import find_layout
from dental.charting.spec import Spec
from dental.data.catalog import FEWEST_LABELS, LabelledSet, load_sets, thing_classes
from dental.data.mapper import input_size
from dental.data.sampler import spread
from dental.data.sources import Source
from dental.errors import DentalError, did_you_mean
from dental.imaging.boxes import box_area
from dental.labels.dataset import Record
from dental.labels.names import standard_name
from dental.labels.parsing import some
from dental.modeling.weights import read_weights, spec_in, stored_spec


@lru_cache(maxsize=256)
def _glance(image: Path, embedded: bool, spec: Spec, *_state: int) -> tuple[float, str]:
    picture = Record(0, image.name, image, 0, 0, [], embedded).read(spec.size)
    layout = find_layout(picture, spec)
    return float(box_area(layout.upright(picture).frame)) / (picture.width * picture.height), layout.kind


def _glances(sets: Sequence[LabelledSet], spec: Spec) -> list[tuple[Record, float, str]]:
    """A few radiographs, each with the share of its file that the network is shown, and its kind."""
    return [
        (record, *_glance(record.image, record.embedded, spec, record.image.stat().st_ctime_ns))
        for loaded in sets
        for record in spread([record for record in loaded.usable if record.image.is_file()], 12)
    ]


def kinds_in(sets: Sequence[LabelledSet], spec: Spec) -> Counter[str]:
    return Counter(kind for _, _, kind in _glances(sets, spec))


def _tooth_area(sets: Sequence[LabelledSet], spec: Spec) -> float | None:
    areas = [
        box_area(a.box) / (record.width * record.height) / share
        for record, share, _ in _glances(sets, spec)
        for a in record.annotations
        if is_tooth(a.name)
    ]
    return float(np.median(areas)) if areas else None


def _other_kinds(sets: Sequence[LabelledSet], spec: Spec) -> tuple[str, ...]:
    """A model must not decline the kind of picture that it was trained on, whatever its config calls that."""
    kinds = kinds_in(sets, spec)
    return tuple(
        sorted(k for k, n in kinds.items() if 3 * n >= kinds.total() and k not in ("other", spec.modality))
    )


def _with_twins(names: set[str]) -> set[str]:
    """A flip turns each class into its twin, which the labels may happen to lack."""
    return names.union(map(mirror, names))


def _boxed(classes: Sequence[str], sets: Sequence[LabelledSet], known: set[str]) -> tuple[str, ...]:
    drawn = {a.name for s in sets for record in s.usable for a in record.annotations if a.outlined}
    drawn = _with_twins(drawn).union(known)
    teeth_drawn = any(map(is_tooth, drawn))
    return tuple(name for name in classes if not (teeth_drawn if is_tooth(name) else name in drawn))


def _proven_numbers(start: Spec, sets: Sequence[LabelledSet]) -> tuple[str, ...]:
    """A model that withholds numbers goes on doing so, except for those that these labels teach it."""
    labels = (a.name for s in sets for r in s.usable for a in r.annotations if not a.ignored)
    counts = Counter(min(name, mirror(name)) for name in labels)
    taught = _with_twins({name for name in NUMBERS if counts[name] >= FEWEST_LABELS})
    return tuple(sorted(taught.union(start.numbers))) if start.numbers else ()


def _split_classes(
    sets: Sequence[LabelledSet], start: Spec, asked: Sequence[str]
) -> tuple[list[str], list[str]]:
    """The classes to detect, and those to read by tooth. Labels without teeth can only be detected."""
    by_tooth = _with_twins({name for s in sets for name in s.dataset.by_tooth}.union(asked, start.by_tooth))
    detected = {
        name
        for classes in (s.dataset.classes for s in sets)
        for name in classes
        if name not in by_tooth or not any(map(is_tooth, classes))
    }
    return class_order(_with_twins(detected).union(start.classes)), class_order(by_tooth)


def _asked_by_tooth(names: Sequence[str] | str, sets: Sequence[LabelledSet]) -> list[str]:
    held = [name for s in sets for name in (*s.dataset.classes, *s.dataset.by_tooth)]
    if names == "auto":
        return [name for name in (DIRECT, INDIRECT, ROOT_CANAL) if name in held and any(map(is_tooth, held))]
    common = {name: known for s in sets for name, known in s.common_names.items()}
    asked = [common.get(name, name) for name in map(standard_name, map(str, names))]
    for name in asked:
        if name not in held:
            raise DentalError(f"data.by_tooth: no training source holds {name}.{did_you_mean(name, held)}")
        if describe(name).site in (None, Site.GAP):
            raise DentalError(f"data.by_tooth: {name} is not something that lies on a tooth.")
    return asked


def _check_only_findings_are_new(classes: Sequence[str], kinds: Sequence[str], start: Spec) -> None:
    if not start.classes:
        raise DentalError("train.freeze_detector needs a detector in train.init_checkpoint, and its classes.")
    if new := [name for name in classes if name not in start.classes and not is_tooth(name)]:
        raise DentalError(
            f"a frozen detector cannot learn {some(new)}. List what lies on a tooth in data.by_tooth, drop "
            "the rest with the source's `labels`, or set train.freeze_detector=false."
        )
    if not kinds:
        raise DentalError("with train.freeze_detector nothing would learn: name findings in data.by_tooth.")


def _with_settings(spec: Spec, test: Mapping[str, Any]) -> Spec:
    settings = {key: value for key, value in test.items() if value is not None}
    for key in settings.keys() & {"numbers", "weak"}:
        if isinstance(settings[key], str | int | float):
            raise DentalError(f"test.{key} is {settings[key]}; it must be a list of classes, in brackets.")
        settings[key] = tuple(map(str, settings[key]))
        if unknown := [name for name in settings[key] if name not in spec.all_classes]:
            raise DentalError(f"test.{key}: the model has no class {some(unknown)}.")
    return replace(spec, **settings)


def model_spec(
    sources: Sequence[Source],
    *,
    size: Sequence[int],
    modality: str,
    enhancement: Mapping[str, float] | None,
    test: Mapping[str, Any],
    out_of_scope: str = "",
    init_checkpoint: str = "",
    keep_classes: bool = True,
    keep_declining: bool = True,
    by_tooth: Sequence[str] | str = (),
    freeze_detector: bool = False,
    checkpoint: str | None = None,
) -> Spec:
    """The model that these sources train, with what it keeps from `init_checkpoint`.

    With a `checkpoint`, as when resuming or evaluating, it is that model instead. Without sources, it is the
    model in `init_checkpoint`.
    """
    if trained := checkpoint or (not sources and stored_spec(init_checkpoint) and init_checkpoint):
        if not (stored := stored_spec(trained) or spec_in(read_weights(trained), trained)):
            raise DentalError(f"{trained}: these weights are not those of a whole detector of this project.")
        return _with_settings(stored, test)
    if not sources:
        raise DentalError("name the labels with data.train=PATH: a label file, or a labelled folder.")
    blank = Spec((), input_size(size), modality, dict(enhancement) if enhancement else None, trims=True)
    known = stored_spec(init_checkpoint) or blank
    alike = known if known.modality == modality else blank
    start = alike if keep_classes else blank
    sets = load_sets(sources, known.all_classes)
    labelled = _with_twins({name for loaded in sets for name in loaded.dataset.classes})
    if not labelled:
        raise DentalError(f"{sources[0].path}: holds no labelled object to learn from.")
    classes, kinds = _split_classes(sets, start, _asked_by_tooth(by_tooth, sets))
    if freeze_detector:
        _check_only_findings_are_new(classes, kinds, start)
        classes = list(start.classes)
    # A model that learns primary teeth must not go on declining children.
    new_primary = labelled.intersection(PRIMARY).difference(known.classes)
    declines_still = keep_declining and alike.declines and not (out_of_scope or new_primary)
    proven, drawn = (set(start.all_classes) - set(others) for others in (start.weak, start.boxed))
    every, plain = class_order(classes + kinds), replace(blank, enhancement=None)
    spec = replace(
        blank,
        classes=tuple(classes),
        by_tooth=tuple(kinds),
        boxed=_boxed(every, sets, drawn),
        inherited=start.all_classes,
        weak=tuple(name for name in every if name not in proven and (name in PRIMARY or not is_tooth(name))),
        numbers=_proven_numbers(start, sets),
        also_reads=_other_kinds(sets, plain),
        tooth_area=_tooth_area(sets, plain) or start.tooth_area,
        declines=declines_still or bool(out_of_scope),
        decline_above=(alike if declines_still else blank).decline_above,
    )
    return _with_settings(spec, test)


def count_classes(spec: Spec) -> int:
    return len(spec.classes)


def count_teeth(spec: Spec) -> int:
    return spec.num_teeth


def dataset_classes(train: Sequence[Source], val: Sequence[Source], spec: Spec) -> list[str | None] | None:
    """What Detectron2's class ids mean: the `thing_classes` of the first source."""
    sources = train or val
    return thing_classes(load_sets(sources, spec.all_classes)[0]) if sources else None
