"""How every plot looks: a journal's column wide, in colours that colour-blind readers can tell apart."""

import textwrap
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler

from dental.files import replacing

COLUMN = 3.5  # Inches: 89 mm.
SMALLEST = 6  # Points, at that width.
# Okabe and Ito's palette. Shapes and dashes repeat it, for print in grey.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#000000", "#CC79A7", "#E69F00", "#56B4E9")
MARKERS = "os^Dv<>"
DASHES = ("-", "--", ":", "-.")
STYLE: dict[Any, Any] = {
    "font.size": 7,
    "axes.titlesize": 7.5,
    "axes.titleweight": "bold",
    "axes.titlelocation": "left",
    "axes.linewidth": 0.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.prop_cycle": cycler(color=COLOURS * len(DASHES), linestyle=DASHES * len(COLOURS)),
    "grid.color": "0.9",
    "grid.linewidth": 0.5,
    "axes.axisbelow": True,
    "legend.fontsize": 6.5,
    "legend.frameon": False,
    "lines.linewidth": 1,
    "lines.markersize": 3.2,
    "xtick.labelsize": 6.5,
    "ytick.labelsize": 6.5,
    "text.parse_math": False,  # Names are the user's, and may hold a $.
    "pdf.fonttype": 42,  # Journals refuse Type 3 fonts.
}


def series(number: int) -> dict[str, Any]:
    """The colour and the marker of one of several."""
    return dict(color=COLOURS[number % len(COLOURS)], marker=MARKERS[(number + number // 7) % len(MARKERS)])


def wrapped(name: str, width: int = 22) -> str:
    """A name of any length, as a label."""
    return textwrap.fill(name, width, max_lines=2, placeholder="…")


@contextmanager
def plotting(path: Path, height: float) -> Iterator[Figure]:
    """A figure of this many inches, which is then saved as a PNG and, beside it, as a PDF."""
    with matplotlib.rc_context(STYLE):
        figure = Figure((COLUMN, height), layout="constrained")
        yield figure
        with replacing(path) as file:
            figure.savefig(file, format="png", dpi=300)
        figure.set_layout_engine("none")  # It is laid out now.
        with replacing(path.with_suffix(".pdf")) as file:
            figure.savefig(file, format="pdf", dpi=300, metadata={"CreationDate": None})
