"""A chart as Python programs get it: one that can draw itself and give its rows."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from dental.anatomy import chart as anatomy
from dental.anatomy.draw import encode_jpeg
from dental.anatomy.notation import Notation
from dental.errors import DentalError
from dental.imaging.read import Radiograph, read_radiograph
from dental.labels.chart_folder import is_output, radiograph_of, read_chart_file, reading_chart
from dental.outputs.chart_file import chart_from_dict
from dental.outputs.counts import counts_row
from dental.outputs.overlay import draw_chart, preview_of, window_of
from dental.outputs.table import tooth_rows
from dental.predict.sources import Source, read_source


@dataclass(frozen=True)
class OnDisk:
    """A radiograph's file. It is read again only to be drawn, so that a list of charts holds no pixels."""

    path: Path
    state: tuple[int, int]

    @classmethod
    def at(cls, path: Path) -> "OnDisk":
        status = path.stat()
        return cls(path.absolute(), (status.st_size, status.st_mtime_ns))

    def read(self) -> Radiograph:
        if not self.path.is_file() or self != self.at(self.path):
            raise DentalError(f"{self.path}: has moved or changed since it was charted. Give it to plot().")
        return read_radiograph(self.path)


@dataclass(frozen=True)
class Charted:
    """The radiograph of a chart's file in an output folder. It is looked for only to be drawn."""

    path: Path

    def read(self) -> Radiograph:
        out = next(filter(is_output, self.path.parents), None)
        with reading_chart(self.path):
            source = out and radiograph_of(read_chart_file(self.path), out)
        if not source:
            raise DentalError(f"{self.path}: its radiograph was not found. Give it to plot().")
        return read_radiograph(source)


@dataclass(repr=False)
class Chart(anatomy.Chart):
    file: str | None = field(default=None, compare=False)  # Its radiograph's name, if that has one.
    picture: Radiograph | OnDisk | Charted | None = field(default=None, compare=False)

    def plot(self, radiograph: Source | None = None, notation: Notation = "fdi") -> np.ndarray:
        """The overlay, as a BGR array. `radiograph` is needed only if its file is no longer in place."""
        picture = self.picture if radiograph is None else read_source(radiograph)
        if picture is None:
            raise DentalError("this chart has no radiograph. Give it to plot().")
        picture = picture if isinstance(picture, Radiograph) else picture.read()
        if (picture.width, picture.height) != (self.width, self.height):
            raise DentalError(
                f"the radiograph has {picture.width}×{picture.height} pixels, "
                f"and the chart is of one with {self.width}×{self.height}."
            )
        return draw_chart(preview_of(picture.pixels, self), window_of(self), self, notation)

    def rows(self, notation: Notation = "fdi") -> list[dict[str, Any]]:
        """Its rows of teeth.csv, for `pandas.DataFrame`. A blank is None."""
        return tooth_rows(self.file, self, notation)

    def summary(self) -> dict[str, Any]:
        """Its row of radiographs.csv."""
        return counts_row(self.file, self)

    def __repr__(self) -> str:
        found = f"{len(self.teeth)} teeth, {len(self.restorations)} findings"
        state = ", out of scope" if self.out_of_scope else ", to review" * self.needs_review
        return f"<Chart of {self.file or 'a radiograph'}: {found}{state}>"

    def _repr_jpeg_(self) -> bytes | None:
        """What a notebook shows."""
        try:
            return encode_jpeg(self.plot())
        except DentalError:
            return None


def load_chart(path: str | Path) -> Chart:
    """Open a chart that `dental predict` or `dental review` wrote, with its masks."""
    content = read_chart_file(Path(path))
    picture = Charted(Path(path).absolute())
    return Chart(**vars(chart_from_dict(content, path)), file=content.get("file"), picture=picture)
