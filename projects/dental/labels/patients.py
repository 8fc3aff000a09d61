"""Which radiographs show one patient: from DICOM headers, a table, or a pattern in the file names."""

import re
from collections.abc import Sequence
from contextlib import suppress
from itertools import chain
from pathlib import Path, PurePosixPath

from dental.errors import DentalError
from dental.imaging.read import dicom_patient
from dental.labels.dataset import Record
from dental.labels.groups import Groups, equal_pairs
from dental.labels.parsing import some
from dental.labels.table import FILE_COLUMNS, PATIENT_COLUMNS, folded, read_table


def spellings(name: str, *others: str) -> list[str]:
    """What a table may call a radiograph, the most exact first."""
    path = PurePosixPath(name)
    return [name, *others[:1], str(path.with_suffix("")), path.name, *others[1:], path.stem]


def _from_table(records: Sequence[Record], path: Path) -> list[str | None]:
    table = read_table(path)
    if (column := table.column(PATIENT_COLUMNS)) is None or table.column(FILE_COLUMNS) is None:
        raise DentalError(f"{path}: needs a header row with the columns `file` and `patient`.")
    table.rows = [row for row in table.rows if row[column]]
    patients = []
    named = table.by_file(spellings(record.name, record.title, record.image.name) for record in records)
    for record, rows in zip(records, named, strict=True):
        if len(found := {folded(row[column]) for row in rows}) > 1:
            raise DentalError(f"{path}: gives {record.name} more than one patient.")
        patients.append(min(found, default=None))
    return patients


def from_pattern(names: Sequence[str], pattern: str) -> list[str | None]:
    try:
        compiled = re.compile(pattern)
    except re.error as error:
        raise DentalError(f"The patient pattern {pattern} is not a regular expression: {error}.") from error
    matches = (compiled.search(PurePosixPath(name).name) or compiled.search(name) for name in names)
    group = 1 if compiled.groups else 0
    return [folded(match[group]) if match and match[group] else None for match in matches]


def from_header(path: Path) -> str | None:
    """The pseudonym of a DICOM file's patient. A bad file is reported where it is read."""
    with suppress(DentalError):
        return dicom_patient(path)
    return None


def stated_patients(
    records: Sequence[Record], table: Path | None, pattern: str | None
) -> list[list[str | None]]:
    """For the table and for the pattern, where given, each record's patient. Every record needs one."""
    stated = [_from_table(records, table)] if table else []
    stated += [from_pattern([record.name for record in records], pattern)] if pattern else []
    unknown = [record.name for n, record in enumerate(records) if not any(ids[n] for ids in stated)]
    if stated and unknown:
        raise DentalError(f"{table or 'The pattern ' + str(pattern)}: gives no patient for {some(unknown)}.")
    return stated


def same_patient(count: int, sources: Sequence[Sequence[str | None]]) -> list[list[int]]:
    """The positions of each patient who has more than one radiograph, by any of the sources."""
    return Groups(count, chain(*map(equal_pairs, sources))).lists(2)


def patient_numbers(count: int, sources: Sequence[Sequence[str | None]]) -> list[int]:
    """For each radiograph its patient, counted from 1 in the order in which they first appear."""
    groups, numbers = Groups(count, chain(*map(equal_pairs, sources))), dict[int, int]()
    return [numbers.setdefault(groups.root(n), len(numbers) + 1) for n in range(count)]


def patients_of(records: Sequence[Record], table: Path | None, pattern: str | None) -> list[int]:
    """By the table, the pattern and DICOM headers. One that none of them names is its own patient."""
    headers = [from_header(record.image) for record in records]
    return patient_numbers(len(records), [*stated_patients(records, table, pattern), headers])
