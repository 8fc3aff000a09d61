"""An output folder, which one run writes at a time and in which nothing of an earlier run is lost."""

import itertools
import os
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path

from filelock import FileLock, Timeout

from dental.errors import DentalError
from dental.files import checksum, replacing, write_bytes, write_text
from dental.labels.chart_folder import MARKER, read_chart_file
from dental.outputs.corrections import read_briefs
from dental.outputs.plan import FILES, REPORT, SUMMARIES, Job, file_of
from dental.outputs.report import charts_in

PATIENCE = 2  # Seconds. `dental review` holds the lock while it writes the summaries.


def summaries_lock(out: Path) -> FileLock:
    """The system frees the lock of a process that was killed."""
    return FileLock(out / f"{MARKER}.lock", timeout=PATIENCE)


def free_prefix(out: Path) -> str:
    prefixes = (f"earlier-{number}." for number in itertools.count(1))
    return next(p for p in prefixes if not any((out / (p + name)).exists() for name in SUMMARIES))


def keep_summaries(out: Path) -> str:
    """Copy the current summaries, and give the prefix of the copies' names."""
    prefix = free_prefix(out)
    for summary in filter(Path.exists, (out / name for name in SUMMARIES)):
        with open(summary, "rb") as source, replacing(out / (prefix + summary.name)) as copy:
            shutil.copyfileobj(source, copy)
    return prefix


def write_files(out: Path, stem: str, files: Mapping[str, bytes | None]) -> None:
    """Some of a radiograph's `FILES`. None removes one."""
    for kind, content in files.items():
        if content is None:
            (out / file_of(stem, kind)).unlink(missing_ok=True)
        else:
            write_bytes(out / file_of(stem, kind), content)


class OutputFolder:
    """Holds the folder for these jobs until `cleanup` closes."""

    def __init__(self, path: Path, jobs: Sequence[Job], cleanup: ExitStack) -> None:
        self._path = path
        self._taken: set[str] = set()  # Without case, which Windows and macOS ignore.
        path.mkdir(parents=True, exist_ok=True)
        try:
            cleanup.enter_context(summaries_lock(path))
        except Timeout:
            raise DentalError(
                f"{path}: is in use by another `dental predict` or `review`. "
                "Wait for it, or choose another --out."
            ) from None
        note = "This folder holds outputs of `dental predict`, which it never reads as inputs.\n"
        write_text(path / MARKER, note)
        self._left_out = set(charts_in(path / REPORT))  # In the last report, and not yet in this run.
        self._corrected = read_briefs(path)
        # A radiograph that comes under another name goes back to its correction.
        self._strays: dict[str, list[str]] = {}
        sources = {job.stem: job.source for job in jobs}
        for stem, brief in self._corrected.items():
            if stem not in sources or _checksum(sources[stem]) != brief.sha256:
                self._strays.setdefault(brief.sha256, []).append(stem)

    def place(self, job: Job) -> Job:
        """The job under a stem at which it overwrites no other radiograph's files."""
        if not job.skipped:
            strays = self._strays.get(_checksum(job.source), []) if self._strays else []
            own = [job.stem] * (job.stem in self._corrected)
            options = (replace(job, stem=stem) for stem in itertools.chain(own, strays, _stems(job.stem)))
            job = next(j for j in options if j.stem.casefold() not in self._taken and self._may_write(j))
            self._taken.add(job.stem.casefold())
        return job

    def charted(self, job: Job) -> None:
        self._left_out.discard(job.file("chart"))

    def keep_earlier_summaries(self) -> Path | None:
        """Copy the last run's summaries if this run does not cover them, and give the copy of its report."""
        return self._path / (keep_summaries(self._path) + REPORT) if self._left_out else None

    def _may_write(self, job: Job) -> bool:
        """Whether the job's files are new, or an earlier run made them from the very same radiograph."""
        if not any((self._path / job.file(kind)).exists() for kind in FILES):
            return True
        for kind in ("chart", "corrected"):
            with suppress(DentalError, KeyError):
                return read_chart_file(self._path / job.file(kind))["sha256"] == _checksum(job.source)
        return False


def _checksum(path: Path) -> str:
    """A file that cannot be read is like no other, and fails later."""
    with suppress(OSError):
        if path.is_file():
            return checksum(path)
    return "unreadable"


def _stems(stem: str) -> Iterator[str]:
    while len(os.fsencode(Path(stem).name)) > 240:  # Leaves room for a suffix in a name of 255 bytes.
        stem = stem[:-1]
    yield stem
    yield from (f"{stem}-{number}" for number in itertools.count(2))
