"""The plot of a run's losses."""

import contextlib
import json
from pathlib import Path

from matplotlib.ticker import LogFormatter

from dental.reporting.style import plotting, wrapped


class PlainLog(LogFormatter):
    """Labels the same ticks as its base, as plain decimals."""

    def __call__(self, x: float, pos: int | None = None) -> str:
        return super().__call__(x, pos) and f"{x:g}"


def plot_losses(metrics: Path, path: Path) -> None:
    rows: dict[int, dict[str, float]] = {}
    for line in metrics.read_bytes().splitlines():
        with contextlib.suppress(ValueError):  # A line that a kill cut short.
            row = json.loads(line)
            rows.setdefault(row["iteration"], {}).update(row)
    names = sorted({name for row in rows.values() for name in row})
    panels = {
        "Training losses": [name for name in names if name.startswith(("loss", "total_loss"))],
        "Validation": [name for name in names if name.startswith(("teeth/", "findings/", "val/"))],
    }
    panels = {title: shown for title, shown in panels.items() if shown}
    legends = sum(0.06 * (len(shown) + 1) for shown in panels.values())
    with plotting(path, 0.1 + 2 * len(panels) + legends) as figure:
        for index, (title, shown) in enumerate(panels.items(), 1):
            axes = figure.add_subplot(len(panels), 1, index, title=title, xlabel="step")
            for name in shown:
                steps = sorted(step for step, row in rows.items() if name in row)
                label = wrapped(name.removeprefix("loss_").removeprefix("findings/"), 26)
                axes.plot(
                    steps, [rows[step][name] for step in steps], marker="." * (len(steps) < 20), label=label
                )
            if index == 1:
                axes.set_yscale("log")
                axes.yaxis.set_major_formatter("{x:g}")
                axes.yaxis.set_minor_formatter(PlainLog(minor_thresholds=(1, 0.4)))
            axes.grid()
            axes.legend(loc="upper center", bbox_to_anchor=(0.45, -0.24), ncols=2)
