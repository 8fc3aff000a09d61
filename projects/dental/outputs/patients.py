"""Whose each radiograph of a run is, and what the user's table says of it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from dental.errors import DentalError
from dental.imaging.pseudonyms import pseudonym
from dental.labels.parsing import some
from dental.labels.patients import from_header, from_pattern, patient_numbers, spellings
from dental.labels.table import FILE_COLUMNS, PATIENT_COLUMNS, UserTable, folded, plain, read_table
from dental.outputs.plan import Job

# Headings, without case or spaces, of columns that must not reach a folder that is made to be shared.
IDENTIFYING = re.compile(
    r"(patients?|subject|first|last|middle|given|family|full|sur|fore)?name|initials"
    r"|.*(dateofbirth|birthdate|birthday|address|phone|email|postcode|zipcode|socialsecurity|medicalrecord).*"
    r"|dob|mrn|ssn|zip|(nhs|hospital|insurance|accession)(number|no|id)"
)


@dataclass
class Joined:
    columns: list[str] = field(default_factory=list)
    cells: dict[str, list[str]] = field(default_factory=dict)  # By the radiograph's name.


@dataclass
class Patients:
    numbers: dict[str, int]  # By the radiograph's name.
    joined: Joined = field(default_factory=Joined)
    notes: list[str] = field(default_factory=list)  # For the terminal.


def _rows_of(
    table: UserTable, jobs: Sequence[Job], named: Sequence[str | None], headers: Sequence[str | None]
) -> list[list[list[str]]]:
    """By the table's files or, if it lists patients, by the pattern's match or else by DICOM's PatientID."""
    if table.column(FILE_COLUMNS) is not None:
        return table.by_file(spellings(job.name) for job in jobs)
    column, index = table.column(PATIENT_COLUMNS) or 0, dict[str | None, list[list[str]]]()
    for row in (row for row in table.rows if row[column]):
        for key in (_unpadded(folded(row[column])), pseudonym(row[column])):
            index.setdefault(key, []).append(row)
    return [index.get(_unpadded(name) if name else own, []) for name, own in zip(named, headers, strict=True)]


def _unpadded(patient: str) -> str:
    """A spreadsheet saves 0412 as 412."""
    return (patient.lstrip("0") or "0") if patient.isdigit() else patient


def find_patients(jobs: Sequence[Job], path: Path | None = None, pattern: str | None = None) -> Patients:
    jobs = [job for job in jobs if not job.skipped]
    names, headers = [job.name for job in jobs], [from_header(job.source) for job in jobs]
    named = from_pattern(names, pattern) if pattern else [None] * len(jobs)
    sources, joined, notes = [headers, named], Joined(), []
    if pattern and not any(named):
        raise DentalError(f"--patient-pattern {pattern} matches none of {some(names)}.")
    if path:
        table = read_table(path)
        found = dict(zip(names, _rows_of(table, jobs, named, headers), strict=True))
        if not any(found.values()):
            raise DentalError(
                f"{path}: has no row for any radiograph, such as {names[0]}. It needs their names in a "
                "column `file`; or a column `patient`, with DICOM's PatientID or --patient-pattern's match."
            )
        if clash := [name for name, rows in found.items() if len(set(map(tuple, rows))) > 1]:
            raise DentalError(f"{path}: has several different rows for {some(clash)}.")
        if (column := table.column(PATIENT_COLUMNS)) is not None:
            sources.append([(folded(rows[0][column]) or None) if rows else None for rows in found.values()])
        hidden = [n for n, heading in enumerate(table.header) if IDENTIFYING.fullmatch(plain(heading))]
        # So is a column that repeats the identity in the DICOM headers.
        pairs = [(rows[0], own) for rows, own in zip(found.values(), headers, strict=True) if rows and own]
        hidden += [n for n in range(len(table.header)) if pairs and _repeats(pairs, n) and n not in hidden]
        hidden = [n for n in hidden if n != table.column(FILE_COLUMNS)]
        kept = [
            n
            for n, name in enumerate(table.header)
            if name and n not in (*hidden, table.column(FILE_COLUMNS))
        ]
        joined.columns = [table.header[n] for n in kept]
        joined.cells = {name: table.values(rows[0], kept) for name, rows in found.items() if rows}
        if hidden:
            left_out = ", ".join(table.header[n] for n in hidden)
            notes.append(f"Columns of {path} that identify a patient, and are left out: {left_out}.")
        if lacking := [name for name, rows in found.items() if not rows]:
            notes.append(f"Radiographs without a row in {path}: {len(lacking)}, such as {lacking[0]}.")
    return Patients(dict(zip(names, patient_numbers(len(jobs), sources), strict=True)), joined, notes)


def _repeats(pairs: Sequence[tuple[list[str], str]], column: int) -> bool:
    """An age may happen to equal a short id, but not in most rows."""
    return 2 * sum(pseudonym(row[column]) == own for row, own in pairs) > len(pairs)
