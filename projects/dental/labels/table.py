"""A user's CSV table of radiographs or of patients."""

import csv
import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from dental.errors import DentalError
from dental.labels.parsing import MAX_TEXT_MB, read_limited, reading

FILE_COLUMNS = {"file", "filename", "image", "imagename", "path", "radiograph"}
PATIENT_COLUMNS = {"patient", "patientid", "subject", "subjectid"}


def folded(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold()


def plain(heading: str) -> str:
    return re.sub(r"[\W_]", "", heading).lower()


@dataclass
class UserTable:
    header: list[str]
    rows: list[list[str]]  # Each as long as the header.
    separator: str

    def column(self, names: set[str]) -> int | None:
        return next((n for n, heading in enumerate(self.header) if plain(heading) in names), None)

    def values(self, row: Sequence[str], columns: Iterable[int]) -> list[str]:
        """Where semicolons part the cells, commas are decimal points."""
        cells = [row[n] for n in columns]
        return [re.sub(r"^(-?\d+),(\d+)$", r"\1.\2", c) for c in cells] if self.separator == ";" else cells

    def by_file(self, spellings: Iterable[Sequence[str]]) -> list[list[list[str]]]:
        """For each file, the rows under the first of its spellings that the table has."""
        column, index = self.column(FILE_COLUMNS), dict[str, list[list[str]]]()
        for row in self.rows if column is not None else ():
            parts = PurePosixPath(folded(row[column or 0]).replace("\\", "/")).parts
            for start in range(len(parts)):  # A longer path in the table still names the file.
                index.setdefault("/".join(parts[start:]), []).append(row)
        return [next((index[key] for s in own if (key := folded(s)) in index), []) for own in spellings]


def read_table(path: Path) -> UserTable:
    """The header is the first row that names a column of files or of patients. It shows the separator."""
    with reading(path):
        lines = read_limited(path, MAX_TEXT_MB).decode("utf-8-sig").splitlines(keepends=True)
    try:
        for start, line in enumerate(lines[:20]):
            headers = {
                mark: next(csv.reader([line], delimiter=mark, skipinitialspace=True), []) for mark in ",;\t|"
            }
            mark = max(
                headers,
                key=lambda mark: sum(plain(h) in FILE_COLUMNS | PATIENT_COLUMNS for h in headers[mark]),
            )
            header = [heading.strip() for heading in headers[mark]]
            if header[1:] and not (FILE_COLUMNS | PATIENT_COLUMNS).isdisjoint(map(plain, header)):
                rows = csv.reader(lines[start + 1 :], delimiter=mark, skipinitialspace=True)
                padded = ([cell.strip() for cell in row] + [""] * len(header) for row in rows)
                return UserTable(header, [row[: len(header)] for row in padded if any(row)], mark)
    except csv.Error as error:
        raise DentalError(f"{path}: is not valid CSV: {error}.") from error
    raise DentalError(f"{path}: needs a header row with the columns `file` and `patient`.")
