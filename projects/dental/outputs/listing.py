"""listing.json: the radiographs of one run, from which its summaries can be written again."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePath
from typing import Literal, get_args

from dental.anatomy.chart import Chart
from dental.anatomy.notation import Notation
from dental.errors import DentalError
from dental.files import check_version, write_text
from dental.labels.parsing import reading
from dental.outputs.plan import file_of

FORMAT_VERSION = 1
# In the order in which they are shown. The first three are "to review", wherever that is counted.
Group = Literal["flagged", "outside", "failed", "clear", "reviewed", "skipped"]
GROUPS: tuple[Group, ...] = get_args(Group)
TO_REVIEW = dict(zip(GROUPS[:3], ("with doubts", "outside the model's scope", "failed"), strict=True))


def group_of(chart: Chart) -> Group:
    if chart.reviewed:
        return "reviewed"
    return "outside" if chart.out_of_scope else "flagged" if chart.needs_review else "clear"


def count_to_review(groups: Iterable[Group]) -> tuple[int, str]:
    """How many, and in words what they are, unless all are charts with doubts."""
    counts = Counter(group for group in groups if group in TO_REVIEW)
    parts = [f"{counts[group]} {words}" for group, words in TO_REVIEW.items() if counts[group]]
    return counts.total(), ", ".join(parts) if counts.total() > counts["flagged"] else ""


def doubt_of(chart: Chart) -> float:
    """How unsure the model is, in all. One doubtful tooth counts for more than many that are nearly sure."""
    return round(sum((1 - found.score) ** 2 for found in chart.findings) + len(chart.doubts) / 4, 3)


@dataclass(slots=True)
class Entry:
    name: str
    group: Group  # Of the model's own chart.
    stem: str = ""  # Empty for a file without a chart.
    cause: str = ""  # Why it has none.
    sha256: str = ""
    doubt: float = 0.0  # Of the model's own chart too.
    revision: str = ""  # Of the correction that the summaries hold, if any.
    patient: int = 0  # Counted within the run; 0 if unknown.

    @classmethod
    def charted(cls, name: str, stem: str, sha256: str, chart: Chart) -> "Entry":
        return cls(name, group_of(chart), stem, sha256=sha256, doubt=doubt_of(chart))

    @property
    def rank(self) -> tuple[int, float]:
        """In the order of review."""
        return GROUPS.index(self.group), -self.doubt

    def file(self, kind: str) -> str:
        return file_of(self.stem, kind)


@dataclass
class Listing:
    model: str
    classes: list[str]
    notation: Notation
    entries: list[Entry]

    def write(self, path: Path) -> None:
        entries = [{key: getattr(entry, key) for key in Entry.__slots__} for entry in self.entries]
        write_text(path, json.dumps({"format_version": FORMAT_VERSION, **vars(self), "entries": entries}))

    @classmethod
    def read(cls, path: Path) -> "Listing":
        with _or_delete(path):
            content = dict(json.loads(path.read_bytes()))
        check_version(content, FORMAT_VERSION, path)
        with _or_delete(path):
            entries = [Entry(**stored) for stored in content["entries"]]
            listing = cls(content["model"], list(content["classes"]), content["notation"], entries)
            if listing.notation not in get_args(Notation) or not all(map(_is_sound, entries)):
                raise ValueError("has been altered")
        return listing


@contextmanager
def _or_delete(path: Path) -> Iterator[None]:
    try:
        with reading(path):
            yield
    except DentalError as error:
        raise DentalError(f"{error} Delete it: the charts and their corrections stay.") from error


def _is_sound(entry: Entry) -> bool:
    """A stem must not lead out of the folder."""
    # Parsing thousands of paths would slow the start, and few could.
    path = re.search(r"\.\.|:|^[/\\]", entry.stem) and PurePath(entry.stem)
    escapes = path and (path.anchor or ".." in path.parts[:-1])
    return (
        not escapes
        and entry.group in GROUPS
        and isinstance(entry.name, str)
        and entry.doubt >= 0
        and entry.patient >= 0
    )
