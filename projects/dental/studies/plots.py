"""A study's plots: each run with the differences, and accuracy against the number of labels."""

from pathlib import Path

import numpy as np

from dental.reporting.intervals import add_legend, legend_height
from dental.reporting.style import COLOURS, DASHES, MARKERS, plotting, series, wrapped
from dental.studies.gather import HEADLINE, TestSet


def _plotted(tested: TestSet) -> list[str]:
    """Up to four. Where there are findings, teeth and findings are apart."""
    apart = [column for column in tested.findings if column.startswith(("teeth ", "findings "))]
    columns = [*apart[:1], "tooth F1", *apart[1:]] if apart else HEADLINE
    return [c for c in columns if any(np.isfinite(arm.values(c)).any() for arm in tested.arms)]


def plot_runs(tested: TestSet, path: Path) -> None:
    names, columns = list(dict.fromkeys(arm.name for arm in tested.arms)), _plotted(tested)
    counts = sorted({arm.runs[0].count or np.inf for arm in tested.arms})
    labels = [f"{count} labelled" if count < np.inf else "all labelled" for count in counts]
    row = max(0.065 * len(counts), *(0.12 * len(wrapped(name).splitlines()) for name in names))
    with plotting(path, 0.3 + legend_height(labels) / 2 + len(columns) * (0.42 + row * len(names))) as figure:
        grid = figure.subplots(len(columns), 2, sharey=True, squeeze=False) if columns else ()
        for column, (each, difference) in zip(columns, grid, strict=True):
            for arm in tested.arms:
                number = counts.index(arm.runs[0].count or np.inf)
                y, look = names.index(arm.name) + 0.8 * ((number + 0.5) / len(counts) - 0.5), series(number)
                values, (middle, low, high) = arm.values(column), arm.gain(column)
                each.plot(values, [y] * len(values), linestyle="", fillstyle="none", mew=0.5, **look)
                each.plot(values.mean(), y, "|", color="black", markersize=5)
                if arm.baseline:
                    difference.plot(middle, y, linestyle="", label=labels[number], **look)
                    difference.hlines(y, low, high, color=look["color"])
            each.set_title(column)
            each.set_yticks(range(len(names)), map(wrapped, names))
            each.set_ylim(len(names) - 0.5, -0.5)
            difference.axvline(0, color="0.4", linewidth=0.6)
            each.grid(axis="x")
        for axes, label in zip(
            figure.axes[-2:], ("Runs, and\ntheir mean", "Minus baseline,\n95% interval"), strict=False
        ):
            axes.set_xlabel(label)
        add_legend(figure)


def plot_labels(tested: TestSet, path: Path) -> None:
    """Variants that share a baseline share a colour, unless all do."""
    columns, variants = _plotted(tested), {arm.name: arm.runs[0].baseline for arm in tested.arms}
    groups, counts = list(dict.fromkeys(variants.values())), sorted({arm.trained_on for arm in tested.arms})
    rows = max(1, (len(columns) + 1) // 2)
    with plotting(path, 0.25 + legend_height(list(variants)) * 0.7 + 1.6 * rows) as figure:
        for place, column in enumerate(columns, 1):
            axes = figure.add_subplot(rows, min(2, len(columns)), place, title=column, xscale="log")
            for name, baseline in variants.items():
                arms = sorted(
                    (arm for arm in tested.arms if arm.name == name), key=lambda arm: arm.trained_on
                )
                within = [other for other in variants if variants[other] == baseline].index(name)
                axes.errorbar(
                    [arm.trained_on * 1.05**within for arm in arms],  # Set apart, so that the bars show.
                    [arm.values(column).mean() for arm in arms],
                    np.nan_to_num([arm.spread(column) for arm in arms]),
                    color=COLOURS[(groups.index(baseline) if groups[1:] else within) % len(COLOURS)],
                    marker=MARKERS[within % len(MARKERS)],
                    linestyle=DASHES[within % len(DASHES)],
                    elinewidth=0.6,
                    label=" " + wrapped(name, 26),
                )
            axes.set_xticks(counts, map(str, counts))
            axes.set_xlim(counts[0] / 1.3, counts[-1] * 1.4)
            axes.minorticks_off()
            axes.grid(axis="y")
        figure.supxlabel("Labelled radiographs. Mean ± standard deviation over runs", size="medium")
        add_legend(figure)
