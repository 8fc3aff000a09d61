"""The charts that a person has changed or accepted. `dental predict` reads them, and never writes there."""

import hashlib
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from dental.anatomy.chart import Chart
from dental.errors import DentalError
from dental.labels.chart_folder import CORRECTED, read_chart_file, reading_chart, stems_in
from dental.outputs.chart_file import chart_from_dict
from dental.outputs.listing import Group
from dental.outputs.plan import file_of


class Correction(NamedTuple):
    chart: Chart
    content: dict[str, Any]  # Its file.

    @property
    def revision(self) -> str:
        return self.content["revision"]


class Brief(NamedTuple):
    """What a list of thousands needs to know of a correction."""

    sha256: str  # Of its radiograph.
    revision: str
    group: Group

    @classmethod
    def of(cls, content: Mapping[str, Any]) -> "Brief":
        group: Group = (
            "outside" if content["out_of_scope"] else "flagged" if content["needs_review"] else "clear"
        )
        return cls(content["sha256"], content["revision"], "reviewed" if content["reviewed"] else group)


def revision_of(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


def read_correction(out: Path, stem: str, sha256: str) -> Correction | None:
    """`sha256` is that of the radiograph that has this stem."""
    if not (path := out / file_of(stem, "corrected")).exists():
        return None
    content = read_chart_file(path)
    with reading_chart(path):
        if Brief.of(content).sha256 != sha256:
            raise DentalError(f"{path}: is the correction of another radiograph. Move it out of the folder.")
    return Correction(chart_from_dict(content, path), content)


def read_briefs(out: Path) -> dict[str, Brief]:
    """By stem. A damaged file counts as flagged, and is reported when it is opened."""
    briefs = {}
    for stem in stems_in(out / CORRECTED):
        briefs[stem] = Brief("", "damaged", "flagged")
        with suppress(DentalError, KeyError):
            briefs[stem] = Brief.of(read_chart_file(out / file_of(stem, "corrected")))
    return briefs
