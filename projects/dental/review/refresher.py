"""Keeps the tables, the COCO files, the reports and the overlays in step with the corrections."""

import os
import threading
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
from filelock import Timeout

from dental.anatomy.draw import encode_jpeg
from dental.errors import DentalError
from dental.files import write_bytes
from dental.imaging.read import read_radiograph
from dental.labels.chart_folder import LISTING, radiograph_of
from dental.outputs.folder import free_prefix, keep_summaries, summaries_lock, write_files
from dental.outputs.listing import Listing
from dental.outputs.overlay import draw_chart, window_of
from dental.outputs.plan import SUMMARIES
from dental.outputs.summaries import Summaries
from dental.review.cases import UNLISTED, Case, Cases, read_case

PAUSE, RETRY = 0.3, 3.0  # Seconds to wait for further changes; and between looks at the folder.


def _dicom_files(case: Case, overlay: np.ndarray, out: Path) -> Mapping[str, bytes | None]:
    """Where they cannot be made again they are removed, so that an uncorrected chart is not sent on."""
    with suppress(DentalError, ModuleNotFoundError):
        from dental.outputs.dicom import dicom_files

        if source := radiograph_of(case.content, out):
            return dicom_files(source, case.chart, overlay, case.listing.notation)
    return {"segmentation": None, "capture": None}


class Refresher:
    """Every chart of a run is read once, at its first correction. After that only those that change are."""

    def __init__(self, cases: Cases, cleanup: ExitStack) -> None:
        self._cases, self._spools = cases, cleanup.enter_context(ExitStack())
        self._summaries: dict[int, tuple[Listing, Summaries]] = {}  # By the listing's identity.
        self._stop, self._follower = threading.Event(), threading.Thread(target=self._follow, daemon=True)
        self.fault = ""  # Why the last attempt failed.

    def first_behind(self) -> tuple[str, Listing] | None:
        """A listing whose summaries lack a correction, with their prefix."""
        with self._cases.lock:
            return next((item for item in self._cases.listings.items() if self._cases.behind(item[1])), None)

    def catch_up(self) -> None:
        cases = self._cases
        try:
            cases.reload()
            while behind := self.first_behind():
                if not self._summaries.keys() <= set(map(id, cases.listings.values())):
                    self._summaries.clear()
                    self._spools.close()
                self._refresh(*behind)
        except Timeout:
            raise DentalError(f"{cases.out}: `dental predict` is writing there.") from None
        except OSError as error:
            raise DentalError(f"{cases.out}: cannot be written: {error.strerror or error}.") from error

    def _refresh(self, prefix: str, listing: Listing) -> None:
        """It works on a copy, so that the listing names only the corrections that are in the files."""
        cases, out, behind = self._cases, self._cases.out, self._cases.behind(listing)
        fresh = id(listing) not in self._summaries
        copy = replace(listing, entries=list(map(replace, listing.entries)))
        summaries = Summaries(out, copy, self._spools) if fresh else self._summaries[id(listing)][1]
        for number in range(len(listing.entries)) if fresh else behind:
            self._put(summaries, number)
        self._summaries[id(listing)] = listing, summaries  # Held, so that its identity is not reused.
        with summaries_lock(out):
            cases.reload()
            if cases.listings.get(prefix) is not listing:  # Another run has ended since.
                return
            summaries.write(name := self._place_for_unlisted() if prefix == UNLISTED else prefix)
            cases.write_listing(summaries.listing, name, prefix)

    def _place_for_unlisted(self) -> str:
        out = self._cases.out
        if (out / LISTING).exists():
            return free_prefix(out)
        if any((out / summary).exists() for summary in SUMMARIES):
            keep_summaries(out)
        return ""

    def _put(self, summaries: Summaries, number: int) -> None:
        cases, listing = self._cases, summaries.listing
        if not (entry := listing.entries[number]).stem:
            return summaries.put_uncharted(number, entry)
        drawn = entry.revision
        try:
            with cases.lock:  # So that the revision is that of the chart.
                revision = cases.revision(entry)
                case = read_case(cases.out, entry, listing)
        except DentalError as error:  # One damaged chart must not hold back the others' corrections.
            cause = str(error).removeprefix(f"{cases.out}{os.sep}")
            summaries.put_uncharted(number, replace(entry, group="failed", cause=cause))
        else:
            summaries.put(number, case.model, case.content, case.correction)
            if revision != drawn:
                self._redraw(case)
        entry.revision = revision

    def _redraw(self, case: Case) -> None:
        out = self._cases.out
        try:
            preview = read_radiograph(out / case.entry.file("preview")).pixels
        except DentalError:  # The report says that its pictures are missing.
            return (out / case.entry.file("overlay")).unlink(missing_ok=True)
        drawn = draw_chart(preview, window_of(case.model), case.chart, case.listing.notation)
        write_bytes(out / case.entry.file("overlay"), encode_jpeg(drawn))
        if (out / case.entry.file("capture")).exists():
            write_files(out, case.entry.stem, _dicom_files(case, drawn, out))

    def start(self) -> None:
        """Catch up after each change, until `stop`."""
        self._follower.start()

    def _follow(self) -> None:
        while True:
            self._cases.changed.wait(RETRY)
            if self._stop.wait(PAUSE):
                return
            self._cases.changed.clear()
            try:
                self.catch_up()
                self.fault = ""
            except DentalError as error:
                self.fault = str(error)

    def stop(self) -> None:
        self._stop.set()
        self._cases.changed.set()
        if self._follower.is_alive():
            self._follower.join()
