"""The plot of labelled against charted numbers."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm

from dental.anatomy.classes import fits
from dental.anatomy.notation import ROWS, TOOTH
from dental.reporting.style import SMALLEST, plotting

TITLES = ("Upper teeth", "Lower teeth", "Upper primary teeth", "Lower primary teeth", "Unnumbered teeth")
PANELS = dict(zip(TITLES, (*ROWS, (TOOTH,)), strict=True))
EXTRA, ELSEWHERE, MISSED = "extra", "other", "missed"
Pairs = Counter[tuple[str | None, str | None]]


def _counts(pairs: Pairs, names: Sequence[str]) -> np.ndarray:
    """Rows of `names` and EXTRA; columns of `names`, ELSEWHERE and MISSED."""
    counts = np.zeros((len(names) + 1, len(names) + 2), int)
    for (labelled, charted), count in pairs.items():
        charted = labelled if labelled and charted and fits(charted, labelled) else charted
        column = names.index(charted) if charted in names else -2 if charted else -1
        if labelled in names or (not labelled and charted in names):
            counts[names.index(labelled) if labelled else -1, column] += count
    return counts


def _draw(axes: Axes, counts: np.ndarray, names: Sequence[str], most: int) -> None:
    right = np.eye(len(counts), counts.shape[1]) > 0
    right[-1] = False
    axes.pcolormesh(np.ma.masked_where(~right | (counts == 0), right), cmap="Greys", vmin=0, vmax=3)
    wrong = np.ma.masked_where(right | (counts == 0), counts)
    axes.pcolormesh(wrong, cmap="Blues", norm=LogNorm(0.3, most))
    for row, column in np.argwhere(~wrong.mask):
        count = counts[row, column]
        colour = "white" if count / 0.3 > (most / 0.3) ** 0.6 else "black"
        axes.text(column + 0.5, row + 0.55, count, ha="center", va="center", size=SMALLEST, color=colour)
    labelled = [f"{name} ({total})" for name, total in zip(names, counts.sum(1), strict=False)]
    axes.set_xticks(np.arange(len(names) + 2) + 0.5, [*names, ELSEWHERE, MISSED], rotation=90)
    axes.set_yticks(np.arange(len(names) + 1) + 0.5, [*labelled, EXTRA])
    axes.axvline(len(names), color="0.6", linewidth=0.5)
    axes.axhline(len(names), color="0.6", linewidth=0.5)
    axes.tick_params(length=1.5, labelsize=SMALLEST)
    axes.invert_yaxis()


def plot_confusion(pairs: Pairs, path: Path) -> None:
    """A panel for each row of teeth, in arch order, so that a shift by one lies beside the diagonal."""
    panels = {title: counts for title, names in PANELS.items() if (counts := _counts(pairs, names)).any()}
    most = max((n for (labelled, charted), n in pairs.items() if labelled != charted), default=1)
    rows = [len(counts) for counts in panels.values()]
    with plotting(path, 0.3 + sum(0.6 + 0.125 * count for count in rows)) as figure:
        grid = figure.add_gridspec(len(rows) or 1, height_ratios=rows or None)
        for n, (title, counts) in enumerate(panels.items()):
            _draw(figure.add_subplot(grid[n], title=title), counts, PANELS[title], max(most, 8))
        figure.supxlabel("Charted number. Grey: right. Blue: errors", size="medium")
        figure.supylabel("Labelled number (teeth)", size="medium")
