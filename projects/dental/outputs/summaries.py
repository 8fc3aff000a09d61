"""A run's tables, COCO file and report, which are written together."""

from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from dental.anatomy.chart import Chart
from dental.outputs.coco import CocoFile
from dental.outputs.cohort import CohortTable
from dental.outputs.corrections import Correction
from dental.outputs.counts import findings_among
from dental.outputs.listing import Entry, Listing
from dental.outputs.overlay import window_of
from dental.outputs.patients import Joined
from dental.outputs.plan import COCO, COHORT, PREVALENCE, REPORT, TABLE
from dental.outputs.prevalence import Prevalence
from dental.outputs.report import Report
from dental.outputs.table import Table


class Summaries:
    """Each of the listing's entries is put by its number, and can be put again when its chart changes."""

    def __init__(self, out: Path, listing: Listing, cleanup: ExitStack) -> None:
        self._out, self.listing = out, listing
        self._coco = CocoFile(out, listing.model, listing.classes, cleanup)
        findings = findings_among(listing.classes)
        self._table = Table(out, listing.notation, findings, cleanup)
        self._cohort = CohortTable(out, findings, cleanup)
        self._prevalence = Prevalence(findings, listing.notation)
        self._report = Report(out, listing, cleanup)

    def put(
        self, number: int, chart: Chart, content: Mapping[str, Any], correction: Correction | None
    ) -> None:
        """`chart` and `content` are the model's. A correction takes their place."""
        entry, window = self.listing.entries[number], window_of(chart)
        shown, stored = correction or (chart, content)
        self._coco.put(number, content, stored)
        self._table.put(number, entry.name, shown)
        self._cohort.put(number, entry, shown)
        self._prevalence.put(number, entry, shown)
        self._report.put(number, entry, shown, window, bool(correction))
        entry.revision = correction.revision if correction else ""

    def put_uncharted(self, number: int, entry: Entry) -> None:
        if entry.group == "failed":
            self._table.put_failure(number, entry.name, entry.cause)
            self._cohort.put_failure(number, entry)
        self._prevalence.remove(number)
        self._coco.remove(number)
        self._report.put_uncharted(number, entry)

    def write(self, prefix: str = "", joined: Joined | None = None) -> None:
        """Write the listing after these, as it says which corrections they hold.

        Without `joined`, the user's columns stay as they are.
        """
        cohort, populations = self._out / (prefix + COHORT), self._prevalence.populations()
        self._coco.write(self._out / (prefix + COCO))
        self._table.write(self._out / (prefix + TABLE))
        self._prevalence.write(self._out / (prefix + PREVALENCE), populations)
        self._report.write(self._out / (prefix + REPORT), populations)
        self._cohort.write(cohort, joined or self._cohort.joined_in(cohort))
