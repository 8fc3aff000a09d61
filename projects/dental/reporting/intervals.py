"""Plots of figures with their intervals."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from dental.reporting.style import plotting, series, wrapped

Interval = tuple[float, float, float]  # The figure, and the ends of its interval.
Panel = Mapping[str, Mapping[str, Interval]]  # By series, and then by row.


def add_legend(figure: Figure) -> None:
    """Above the panels, naming each series once."""
    named = {
        label: handle
        for axes in figure.axes
        for handle, label in zip(*axes.get_legend_handles_labels(), strict=True)
    }
    if len(named) > 1:
        columns = 2 if len(named) > 3 or max(map(len, named)) > 12 else 3
        figure.legend(named.values(), named, loc="outside upper center", ncols=columns)


def legend_height(names: Sequence[str]) -> float:
    return 0.1 * (len(names) + 1) if len(names) > 1 else 0


def _rows(panel: Panel) -> list[str]:
    return list(dict.fromkeys(row for rows in panel.values() for row in rows))


def _draw(axes: Axes, panel: Panel, names: Sequence[str], across: bool) -> None:
    """With `across`, the rows lie side by side and the intervals are upright."""
    rows, order = _rows(panel), -1 if across else 1
    for name, intervals in panel.items():
        number = names.index(name)
        places = np.add([rows.index(row) for row in intervals], 0.7 * ((number + 0.5) / len(names) - 0.5))
        middle, low, high = np.reshape(list(intervals.values()), (-1, 3)).T
        # Matplotlib hides a label that starts with an underscore.
        axes.plot(*(middle, places)[::order], linestyle="", label=" " + wrapped(name, 26), **series(number))
        (axes.vlines if across else axes.hlines)(places, low, high, color=series(number)["color"])
    (axes.xaxis if across else axes.yaxis).set_ticks(range(len(rows)), map(wrapped, rows))
    axes.set(**{"xlim" if across else "ylim": (len(rows) - 0.5, -0.5)[::order]})
    axes.grid(axis="y" if across else "x")


def plot_intervals(
    panels: Mapping[str, Panel], label: str, path: Path, *, zero: bool = False, across: bool = False
) -> None:
    """Panels, one above the other under their titles. `zero` marks no difference."""
    names = list(dict.fromkeys(name for panel in panels.values() for name in panel))
    step = max(0.07 * len(names), 0.14)
    heights = [
        0.8 if across else sum(max(step, 0.11 * len(wrapped(row).splitlines())) for row in _rows(panel))
        for panel in panels.values()
    ]
    with plotting(path, 0.25 + legend_height(names) + sum(0.42 + height for height in heights)) as figure:
        grid = figure.add_gridspec(len(panels), height_ratios=heights)
        for n, (title, panel) in enumerate(panels.items()):
            axes = figure.add_subplot(grid[n])
            axes.set_title(wrapped(title, 34))
            _draw(axes, panel, names, across)
            if zero:
                axes.axvline(0, color="0.4", linewidth=0.6, linestyle="-")
        (figure.supylabel if across else figure.supxlabel)(label, size="medium")
        add_legend(figure)
