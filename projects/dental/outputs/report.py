"""report.html: the prevalence of each finding, and each radiograph beside its odontogram."""

import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from urllib.parse import unquote_to_bytes

from dental.anatomy.chart import Chart
from dental.anatomy.notation import NUMBERS
from dental.outputs.case import case_context, templates
from dental.outputs.listing import GROUPS, Entry, Group, Listing, count_to_review, group_of
from dental.outputs.odontogram import layout
from dental.outputs.overlay import Window
from dental.outputs.prevalence import ALL, Population
from dental.outputs.spool import Spool, write_pieces


class Report:
    def __init__(self, folder: Path, listing: Listing, cleanup: ExitStack) -> None:
        self._model, self._notation = listing.model, listing.notation
        self._model_numbers = not NUMBERS.isdisjoint(listing.classes)
        self._templates = templates(listing.notation)
        self._blocks = Spool(folder, cleanup)
        self._groups: dict[int, Group] = {}

    def put(self, number: int, entry: Entry, chart: Chart, window: Window, has_correction: bool) -> None:
        """`window` is what the chart's pictures show."""
        numbered = any(tooth.name in NUMBERS for tooth in chart.teeth) if chart.teeth else self._model_numbers
        group = self._groups[number] = group_of(chart)
        case = self._templates.get_template("case.html").render(
            case_context(chart, self._notation, numbered),
            entry=entry,
            group=group,
            window=window,
            has_correction=has_correction,
        )
        self._blocks.put(number, case)

    def put_uncharted(self, number: int, entry: Entry) -> None:
        self._groups[number] = entry.group
        self._blocks.put(number, self._templates.get_template("failure.html").render(entry=entry))

    def write(self, path: Path, populations: Sequence[Population]) -> None:
        counted = sum(population.radiographs for population in populations if population.charts == ALL)
        members = {group: sorted(n for n, own in self._groups.items() if own == group) for group in GROUPS}
        page = self._templates.get_template("report.html").generate(
            model=self._model,
            blocks={group: map(self._blocks.__getitem__, numbers) for group, numbers in members.items()},
            populations=populations if counted > 1 and self._model_numbers else [],
            layout=layout,
            counts=Counter(self._groups.values()),
            to_review=count_to_review(self._groups.values()),
        )
        write_pieces(path, page)


def charts_in(report: Path) -> Iterator[str]:
    """The chart files that a report links to, relative to its folder."""
    if report.is_file():
        with open(report, "rb") as lines:
            for link in filter(None, map(re.compile(rb'<a href="(charts/[^"]+)"').search, lines)):
                yield os.fsdecode(unquote_to_bytes(link[1]))
