"""listing.json: the radiographs of one run, from which its summaries can be written again."""

import json
from collections import Counter
from collections.abc import Iterable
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
    """How many, and in words what they are."""
    counts = Counter(group for group in groups if group in TO_REVIEW)
    return counts.total(), ", ".join(f"{counts[g]} {words}" for g, words in TO_REVIEW.items() if counts[g])


def expected_errors(chart: Chart) -> float:
    """Roughly how many teeth and findings a person will have to change, by the model's own doubt."""
    unsure = sum(1 - tooth.score for tooth in chart.teeth if tooth.review)
    return round(unsure + 0.5 * len(chart.doubts) + 0.4 * sum(bool(f.review) for f in chart.restorations), 3)


@dataclass(slots=True)
class Entry:
    name: str
    group: Group  # Of the model's own chart.
    stem: str = ""  # Empty for a file without a chart.
    cause: str = ""  # Why it has none.
    sha256: str = ""
    errors: float = 0.0  # `expected_errors` of the model's chart.
    revision: str = ""  # Of the correction that the summaries hold, if any.

    @classmethod
    def charted(cls, name: str, stem: str, sha256: str, chart: Chart) -> "Entry":
        return cls(name, group_of(chart), stem, sha256=sha256, errors=expected_errors(chart))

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
        try:
            with reading(path):
                content = json.loads(path.read_bytes())
                entries = [Entry(**stored) for stored in content["entries"]]
                listing = cls(content["model"], list(content["classes"]), content["notation"], entries)
                if listing.notation not in get_args(Notation) or not all(map(_is_sound, entries)):
                    raise ValueError("has been altered")
        except DentalError as error:
            raise DentalError(f"{error} Delete it: the charts and their corrections stay.") from error
        check_version(content, FORMAT_VERSION, path)
        return listing


def _is_sound(entry: Entry) -> bool:
    """A stem must not lead out of the folder."""
    odd = (":" in entry.stem or ".." in entry.stem or entry.stem.startswith(("/", "\\"))) and PurePath(
        entry.stem
    )
    escapes = odd and (odd.anchor or ".." in odd.parts[:-1])
    return not escapes and entry.group in GROUPS and isinstance(entry.name, str) and entry.errors >= 0
