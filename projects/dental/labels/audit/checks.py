"""The checks behind `dental check`, which training also runs first."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from dental.errors import DentalError
from dental.labels.audit.arch import numbering_problems
from dental.labels.audit.classes import class_findings, misspellings, number_remedy
from dental.labels.audit.findings import Finding, by_kind, check_command, remedies
from dental.labels.audit.pictures import Picture, inspect_all
from dental.labels.audit.quadrants import scrambled_numbers, swapped_quadrants
from dental.labels.audit.sharing import shared_findings
from dental.labels.dataset import Dataset, Record
from dental.labels.parsing import some
from dental.labels.patients import stated_patients
from dental.labels.problems import Kind, Problem
from dental.labels.renaming import as_options, both_forms


def _about_all(dataset: Dataset, kind: Kind, records: Sequence[Record], what: str) -> Iterator[Finding]:
    if records:
        titles = some([record.title for record in records])
        message = f"{len(records)} of its {len(dataset.records)} radiographs {what}: {titles}"
        yield Finding(Problem(kind, message), dataset.source, records[:2])


def _set_findings(dataset: Dataset, held_out: bool) -> Iterator[Finding]:
    records = dataset.records
    for message in dataset.unreadable:
        yield Finding(Problem(Kind.BAD_LABEL_FILE, message.rstrip(".")), "")
    for problem in dataset.problems:
        yield Finding(problem, dataset.source)
    if not any(record.annotations or record.complete_stated for record in records):
        lost = [r for r in records if any(p.kind in (Kind.EMPTY, Kind.NO_AREA) for p in r.problems)]
        yield from _about_all(dataset, Kind.NOTHING_READ, lost, "have shapes, and not one has an area")
    if held_out:
        predicted = [record for record in records if record.model_labelled]
        yield from _about_all(dataset, Kind.UNCORRECTED, predicted, "are model-labelled and uncorrected")
    if not dataset.unlabelled:
        guessed = [r for r in records if not (r.complete or r.complete_stated or r.declined)]
        empty, partial = [r for r in guessed if not r.annotations], [r for r in guessed if r.annotations]
        yield from _about_all(dataset, Kind.UNLABELLED, empty, "have no label, and are left out of training")
        yield from _about_all(dataset, Kind.UNLABELLED, partial, "seem to have only some teeth labelled")


def _is_swap(problem: Problem) -> bool:
    return problem.kind in (Kind.SIDES, Kind.TURNED) or (problem.kind is Kind.JAWS and len(problem.boxes) > 2)


def _label_findings(dataset: Dataset, places: Sequence[str]) -> Iterator[Finding]:
    swap, swapped = swapped_quadrants(dataset)
    said = set(map(id, swapped))
    numbering = [
        [problem for problem in numbering_problems(record) if id(record) not in said or not _is_swap(problem)]
        for record in dataset.records
    ]
    scrambled = scrambled_numbers(dataset, numbering)
    yield from filter(None, [scrambled or swap])
    misspelt = misspellings(dataset)
    remedy = {
        Kind.NUMBER: number_remedy(dataset),
        Kind.CLASS: f"Correct the label, or give {both_forms({**dataset.rename, **misspelt})}"
        * bool(misspelt),
    }
    for record, place, problems in zip(dataset.records, places, numbering, strict=True):
        for shape in (annotation for annotation in record.annotations if annotation.name in misspelt):
            message = f"{shape.name} may be a misspelling of {misspelt[shape.name]}"
            problems.append(Problem(Kind.CLASS, message, (shape.box,)))
        for problem in (*record.problems, *problems):
            yield Finding(problem, place, [record], remedy.get(problem.kind, ""))


def _image_findings(
    dataset: Dataset, places: Sequence[str], pictures: Sequence[Picture]
) -> Iterator[Finding]:
    records = dataset.records
    if len(records) > 1 and not any(record.image.is_file() for record in records):
        first = records[0]
        message = (
            f"none of its {len(records)} images was found. That of {first.title} should be {first.image}"
        )
        yield Finding(Problem(Kind.MISSING_IMAGE, message), dataset.source)
        return
    for record, place, picture in zip(records, places, pictures, strict=True):
        yield from (Finding(problem, place, [record]) for problem in picture.problems)


def audit(
    datasets: Sequence[Dataset],
    *,
    sides: Sequence[int] | None = None,
    images: bool = True,
    patients: Path | None = None,
    patient_pattern: str | None = None,
) -> list[Finding]:
    """Everything doubtful in some sets. By default the first is for training, and no two share a patient.

    `sides` gives each set a number, 0 for training. Sets of one number may share pictures and patients.
    """
    sides = sides or range(len(datasets))
    records = [record for dataset in datasets for record in dataset.records]
    sets = [n for n, dataset in enumerate(datasets) for _ in dataset.records]
    places = [
        f"{r.title} ({d.source})" if len(datasets) > 1 else r.title for d in datasets for r in d.records
    ]
    stated = stated_patients(records, patients, patient_pattern)
    pictures = inspect_all(records) if images else []

    findings, start = list(class_findings(datasets, sides)), 0
    for dataset, side in zip(datasets, sides, strict=True):
        own = slice(start, start := start + len(dataset.records))
        findings += _set_findings(dataset, held_out=side > 0)
        findings += _image_findings(dataset, places[own], pictures[own]) if images else ()
        findings += _label_findings(dataset, places[own])
    return [*findings, *shared_findings(records, pictures, stated, places, sets, [sides[n] for n in sets])]


def _command(train: Sequence[Dataset], val: Sequence[Dataset]) -> str:
    first, *rest = *train, *val
    shared = first.rename if all(dataset.rename == first.rename for dataset in rest) else {}
    return f"{check_command(train, val)} {as_options(shared)}".strip()


def check_before_training(train: Sequence[Dataset], val: Sequence[Dataset], images: bool = True) -> list[str]:
    """Short warnings. Raises DentalError for what would spoil a model or its evaluation."""
    if not train and not val:
        return []
    kinds = by_kind(audit([*train, *val], sides=[0] * len(train) + [1] * len(val), images=images))
    command = _command(train, val)
    lines = []
    for kind, found in kinds.items():
        if kind.stops_training:
            lines.append("  " + some([f"{kind.value}: {finding}" for finding in found], 10, "\n  "))
            lines += [f"    To mend: {remedy}." for remedy in remedies(found)]
    if lines:
        raise DentalError(
            "\n".join(["The data cannot be used as it is:", *lines, f"`{command}` shows it all."])
        )
    warnings = [
        ". ".join([f"{kind.value} ({len(found)}), such as {found[0]}".rstrip("."), *remedies(found[:1])])
        for kind, found in kinds.items()
    ]
    return warnings and [*warnings, f"`{command}` shows each of these"]
