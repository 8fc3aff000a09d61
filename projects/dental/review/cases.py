"""The charts of an output folder, each with its correction and the steps that led there."""

import json
import threading
from collections import deque
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from dental.anatomy.chart import Chart
from dental.errors import DentalError
from dental.files import replacing
from dental.labels.chart_folder import CHARTS, LISTING, is_output, read_chart_file, reading_chart, stems_in
from dental.outputs.chart_file import chart_from_dict, chart_to_dict
from dental.outputs.corrections import Brief, Correction, read_briefs, read_correction, revision_of
from dental.outputs.listing import Entry, Group, Listing
from dental.outputs.plan import file_of
from dental.review.edits import edit

UNDO_STEPS, UNDO_CASES = 100, 30  # How many are kept, while the command runs.
UNLISTED = "unlisted"  # Stands for a prefix, until those charts have summaries.


class Outdated(DentalError):
    """The change was meant for a chart that has changed since."""


@dataclass
class Case:
    entry: Entry
    listing: Listing
    model: Chart
    content: dict[str, Any]  # The model's file.
    correction: Correction | None

    @property
    def chart(self) -> Chart:
        return self.correction.chart if self.correction else self.model

    @property
    def revision(self) -> str:
        return self.correction.revision if self.correction else revision_of(json.dumps(self.content).encode())


@dataclass
class History:
    """Earlier and undone files of a correction. None stands for the model's own chart."""

    undo: deque[dict[str, Any] | None] = field(default_factory=lambda: deque(maxlen=UNDO_STEPS))
    redo: deque[dict[str, Any] | None] = field(default_factory=deque)


def read_case(out: Path, entry: Entry, listing: Listing) -> Case:
    content = read_chart_file(path := out / entry.file("chart"))
    with reading_chart(path):
        correction = read_correction(out, entry.stem, content["sha256"])
    return Case(entry, listing, chart_from_dict(content, path), content, correction)


class Cases:
    """Holds the folder's corrections until `cleanup` closes. Threads share it under `lock`."""

    def __init__(self, out: Path, cleanup: ExitStack) -> None:
        if not is_output(out):
            raise DentalError(
                f"{out}: is not a folder that `dental predict` wrote. Give the one from its --out."
            )
        try:
            cleanup.enter_context(FileLock(out / ".dental-review.lock", timeout=0))
        except Timeout:
            raise DentalError(
                f"{out}: is open in another `dental review`. Use that one, or stop it."
            ) from None
        except OSError as error:
            raise DentalError(f"{out}: cannot be written: {error.strerror}.") from error
        self.out, self.lock, self.changed = out, threading.RLock(), threading.Event()
        self.briefs = read_briefs(out)
        self.history = lru_cache(UNDO_CASES)(lambda stem: History())
        self.listings: dict[str, Listing] = {}  # By the prefix of their summaries, the latest first.
        self._listed: dict[str, tuple[Entry, Listing]] = {}
        self._read_at: object = None
        self.reload()
        if not self._listed:
            raise DentalError(f"{out}: holds no chart.")

    def _listings_on_disk(self) -> dict[str, tuple[int, int]]:
        """When each was written, and its size."""
        earlier = {
            path: path.name.removeprefix("earlier-").partition(".")[0]
            for path in self.out.glob(f"earlier-*.{LISTING}")
        }
        paths = [
            *self.out.glob(LISTING),
            *sorted(earlier, key=lambda path: earlier[path].zfill(9), reverse=True),
        ]
        return {p.name.removesuffix(LISTING): (s.st_mtime_ns, s.st_size) for p in paths for s in [p.stat()]}

    def reload(self) -> None:
        """Read the listings, if another run has written them."""
        with self.lock:
            if (state := self._listings_on_disk()) == self._read_at:
                return
            listings = {prefix: Listing.read(self.out / (prefix + LISTING)) for prefix in state}
            known = {entry.stem for listing in listings.values() for entry in listing.entries}
            if stems := [stem for stem in stems_in(self.out / CHARTS) if stem not in known]:
                listings[UNLISTED] = self._listing_of(stems)
            self.listings, self._read_at, self._listed = listings, state, {}
            later: set[str] = set()  # A radiograph that a later run charted under another name is shown once.
            for listing in listings.values():
                for entry in (entry for entry in listing.entries if entry.stem):
                    if entry.sha256 not in later or entry.stem in self.briefs:
                        self._listed.setdefault(entry.stem, (entry, listing))
                later.update(entry.sha256 for entry in listing.entries)
            self.changed.set()

    def write_listing(self, written: Listing, prefix: str, known_as: str) -> None:
        """Note, here and on disk, which corrections a listing's summaries now hold."""
        with self.lock:
            written.write(self.out / (prefix + LISTING))
            listing = self.listings[prefix] = self.listings.pop(known_as)
            for entry, latest in zip(listing.entries, written.entries, strict=True):
                entry.revision = latest.revision
            self._read_at = self._listings_on_disk()

    def _listing_of(self, stems: list[str]) -> Listing:
        """Of charts that a killed run left, or one of release 0.1.0."""
        listing = Listing("", [], "fdi", [])
        for stem in stems:
            try:
                content = read_chart_file(path := self.out / file_of(stem, "chart"))
                with reading_chart(path):
                    chart = chart_from_dict(content, path)
                    listing.entries.append(Entry.charted(content["file"], stem, content["sha256"], chart))
            except DentalError:
                listing.entries.append(Entry(stem, "flagged", stem))  # Opening it tells why.
                continue
            listing.model, listing.notation = chart.model or "", content.get("notation", "fdi")
            names = (*listing.classes, *chart.not_found, *chart.restorations_assessed)
            listing.classes = sorted({*names, *(found.name for found in chart.findings)})
        return listing

    def group(self, entry: Entry) -> Group:
        with self.lock:
            return self.briefs[entry.stem].group if entry.stem in self.briefs else entry.group

    def revision(self, entry: Entry) -> str:
        """Of its correction, if it has one."""
        return brief.revision if (brief := self.briefs.get(entry.stem)) else ""

    def queue(self) -> list[Entry]:
        """The most doubtful first. Corrections do not change the order."""
        with self.lock:
            self.reload()
            failed = (
                [e for e in self.listings[""].entries if e.group == "failed"] if "" in self.listings else []
            )
            entries = [entry for entry, _ in self._listed.values()] + failed
        return sorted(entries, key=lambda entry: entry.rank)

    def behind(self, listing: Listing) -> list[int]:
        """The numbers of its entries whose summaries lack the present correction."""
        with self.lock:
            return [
                number
                for number, entry in enumerate(listing.entries)
                if entry.revision != self.revision(entry)
                and self._listed.get(entry.stem, (None,))[0] is entry
            ]

    def open(self, stem: str) -> Case:
        with self.lock:
            if stem not in self._listed:
                raise DentalError("This folder has no such chart.")
            case = read_case(self.out, *self._listed[stem])
            self._note(case)  # Its file may have been moved by hand.
            return case

    def act(self, stem: str, revision: str, request: Mapping[str, Any]) -> tuple[Case, str, str | None]:
        """Do and save one action. Gives the case after it, what to tell the person, and the key to select."""
        with self.lock:
            case, history, selected = self.open(stem), self.history(stem), None
            if revision != case.revision:
                raise Outdated(
                    "This chart was changed elsewhere. Here it is now; your last step was not made."
                )
            before, action = case.correction and case.correction.content, request.get("action")
            if action in ("undo", "redo"):
                steps, back = (
                    (history.undo, history.redo) if action == "undo" else (history.redo, history.undo)
                )
                if not steps:
                    raise DentalError(f"There is nothing to {action}.")
                self._store(case, steps[-1])
                steps.pop()
                back.append(before)
                return case, "Undone." if action == "undo" else "Redone.", None
            if action == "revert":
                self._store(case, None)
                message = "This is the model's own chart again. Undo brings yours back."
            else:
                chart, message, selected = edit(
                    case.chart, request, case.listing.notation, case.listing.classes
                )
                self.save(case, chart, edited_in="browser")
            history.undo.append(before)
            history.redo.clear()
            return case, message, selected

    def save(self, case: Case, chart: Chart, **notes: str) -> None:
        """`notes` go into the file, and stay until they are given again."""
        earlier = case.correction.content if case.correction else {}
        content = (
            {"orientation": 1} | earlier | case.content | chart_to_dict(chart, case.listing.notation) | notes
        )
        self._store(case, content | {"revision": revision_of(json.dumps(content).encode())})

    def _store(self, case: Case, content: dict[str, Any] | None) -> None:
        path = self.out / case.entry.file("corrected")
        if content is None:
            path.unlink(missing_ok=True)
            case.correction = None
        else:
            case.correction = Correction(chart_from_dict(content, path), content)
            with replacing(path, sync=True) as file:
                file.write(json.dumps(content, indent=1).encode())
        self._note(case)
        self.changed.set()

    def _note(self, case: Case) -> None:
        self.briefs.pop(case.entry.stem, None)
        if case.correction:
            self.briefs[case.entry.stem] = Brief.of(case.correction.content)
