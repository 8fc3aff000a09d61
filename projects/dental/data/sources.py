"""What `data.train` and `data.val` name: one set of labels or several, each read in its own way."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

from detectron2.config import instantiate

from dental.errors import DentalError, did_you_mean
from dental.locations import is_hidden

MOST_WEIGHT = 1000


@dataclass(frozen=True)
class Source:
    path: str  # A label file or folder, a name such as `ufba425_train`, or one in Detectron2's catalog.
    weight: float = 1.0  # How many times each of its radiographs is shown in an epoch.
    notation: str | None = None
    rename: tuple[tuple[str, str | None], ...] = ()
    labels: tuple[str, ...] | None = None  # The classes that it labels; by default, those that occur in it.
    unlabelled: str | None = None  # Whether an object without a label is `absent` or `unknown`.
    part: str = "train"  # Of a YOLO dataset.
    count: int | None = None  # Use only so many of its radiographs. A smaller count's are among a larger's.
    seed: int = 0  # Draws those.


def check_reachable(path: str, setting: str) -> None:
    """A saved config hides its paths, and only the user who saved it can follow them."""
    if is_hidden(path) and not Path(path).exists():
        raise DentalError(
            f"{setting}: this config was saved by another user or on another machine, and does not say where "
            f"{path.rpartition('@')[0]} is. Give it with {setting}=PATH."
        )


def _source(entry: Any, shared: dict[str, Any]) -> Source:
    setting, keys = f"data.{shared['part']}", [field.name for field in fields(Source)]
    given = dict(entry) if isinstance(entry, Mapping) else {"path": entry}
    for key in given.keys() - set(keys):
        hint = " Put a space after each colon." if ":" in str(key) else did_you_mean(str(key), keys)
        raise DentalError(f"{setting}: a source has no key {key}; it takes {', '.join(keys)}.{hint}")
    path, weight = instantiate(given.pop("path", None)), given.get("weight", 1)
    rename, labels = given.pop("rename", None) or {}, given.pop("labels", None)
    if not isinstance(path, str | int | Path) or path == "":
        raise DentalError(f"{setting}: each source needs a path, as in [a.json, {{path: b/, weight: 2}}].")
    if not (isinstance(weight, int | float) and 0 < weight <= MOST_WEIGHT):
        raise DentalError(
            f"{setting}: the weight of {path} is {weight}; it must be above 0, up to {MOST_WEIGHT}."
        )
    if not (isinstance(rename, Mapping) and isinstance(shared["rename"], Mapping)):
        raise DentalError(f"{setting}: a renaming is written {{old: new, dropped: null}}.")
    if labels is not None and (isinstance(labels, str) or not isinstance(labels, Sequence)):
        raise DentalError(f"{setting}: the labels of {path} must be a list, such as [teeth, caries].")
    for key, least in (("count", 1), ("seed", 0)):
        if type(value := given.get(key, least)) is not int or value < least:
            raise DentalError(
                f"{setting}: the {key} of {path} is {value}; it must be {least}, {least + 1}, ..."
            )
    check_reachable(str(path), setting)
    rules = {
        str(old): new if new is None else str(new) for old, new in {**shared["rename"], **rename}.items()
    }
    read: dict[str, Any] = dict(
        rename=tuple(rules.items()), labels=None if labels is None else tuple(map(str, labels))
    )
    return Source(str(path), **shared | given | read)


def parse_sources(
    entries: Any,
    part: str = "train",
    notation: str | None = None,
    rename: Mapping[str, Any] | None = None,
    unlabelled: str | None = None,
) -> list[Source]:
    """`entries` is a path, a dictionary of `Source`'s fields, or a list of either. The rest are defaults."""
    several = isinstance(entries, Sequence) and not isinstance(entries, str)
    shared = dict(part=part, notation=notation, rename=rename or {}, unlabelled=unlabelled)
    return [_source(entry, shared) for entry in (entries if several else [entries] if entries else [])]


def showings(weight: float, radiographs: int) -> int:
    """How many pictures of a source an epoch holds."""
    return math.ceil(round(weight * radiographs, 6))
