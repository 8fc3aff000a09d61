"""Tables for a manuscript, as Markdown and as LaTeX."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from tabulate import tabulate

from dental.files import write_text


class Table(NamedTuple):
    title: str
    rows: list[list[str]]  # The header first.

    def text(self, form: str = "simple") -> str:
        return tabulate(self.rows, "firstrow", form, disable_numparse=True)


def _escaped(text: str) -> str:
    return re.sub(r"([\\|<>*_`\[\]&])", r"\\\1", " ".join(text.split()))


def write_tables(tables: Sequence[Table], notes: Sequence[str], out: Path) -> str:
    """Write results.md and results.tex, and return the Markdown."""
    markdown, latex = list(map(_escaped, notes)), [f"% {' '.join(note.split())}" for note in notes]
    for table in tables:
        escaped = table._replace(rows=[list(map(_escaped, row)) for row in table.rows])
        markdown += [f"## {_escaped(table.title)}"] * bool(table.title) + [escaped.text("github")]
        latex.append(f"\n% {' '.join(table.title.split())}\n" + table.text("latex_booktabs"))
    write_text(out / "results.md", text := "\n\n".join(markdown) + "\n")
    write_text(out / "results.tex", "\n".join(latex).replace("±", r"$\pm$") + "\n")
    return text
