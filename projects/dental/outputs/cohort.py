"""radiographs.csv: a row for each radiograph, with the user's own columns after its counts."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from dental.anatomy.chart import Chart
from dental.files import BYTE_ORDER_MARK, csv_text, spreadsheet_safe
from dental.labels.table import read_table
from dental.outputs.counts import columns, counts_row
from dental.outputs.listing import Entry
from dental.outputs.patients import Joined
from dental.outputs.spool import Spool, write_pieces

PATIENT = "patient_number"


class CohortTable:
    def __init__(self, folder: Path, findings: Sequence[str], cleanup: ExitStack) -> None:
        self._findings, self._rows = findings, Spool(folder, cleanup)
        self._columns, self._names = [*columns(findings), PATIENT], dict[int, str]()

    def put(self, number: int, entry: Entry, chart: Chart) -> None:
        self._put(number, entry, counts_row(entry.name, chart, self._findings))

    def put_failure(self, number: int, entry: Entry) -> None:
        row = {
            "file": entry.name,
            "status": "failed",
            "needs_review": "yes",
            "reviewed": "no",
            "corrected": "no",
        }
        self._put(number, entry, row)

    def _put(self, number: int, entry: Entry, row: Mapping[str, Any]) -> None:
        cells = [*map(row.get, self._columns[:-1]), entry.patient or None]
        self._rows.put(number, csv_text([cells]).removesuffix("\r\n"))
        self._names[number] = entry.name

    def joined_in(self, path: Path) -> Joined:
        """The user's columns in an earlier copy. No other file holds them, so they go when it does."""
        if not path.is_file():
            return Joined()
        table = read_table(path)
        own = [n for n, heading in enumerate(table.header) if heading not in self._columns]
        file = table.header.index("file") if "file" in table.header else 0
        rows = {row[file]: table.values(row, own) for row in table.rows}
        written = {name: str(spreadsheet_safe(name)).strip() for name in self._names.values()}
        return Joined([table.header[n] for n in own], {n: rows[w] for n, w in written.items() if w in rows})

    def write(self, path: Path, joined: Joined) -> None:
        headings = [f"your_{heading}" if heading in self._columns else heading for heading in joined.columns]
        blank = [""] * len(headings)
        rows = (
            self._rows[number] + "," * bool(headings) + csv_text([joined.cells.get(name, blank)])
            for number, name in sorted(self._names.items())
        )
        write_pieces(path, [BYTE_ORDER_MARK, csv_text([self._columns + headings])], rows)
