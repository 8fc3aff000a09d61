"""One part of a split: a small file that picks radiographs from a dataset without naming them.

File names often hold patient ids, so each is stored as a hash under a random key, kept in its own file.
"""

import hmac
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from dental.errors import DentalError
from dental.files import check_version
from dental.labels.parsing import listed, reading, text

FORMAT, FORMAT_VERSION = "dental split part", 1
KEY_FILE = "split.key"


def pseudonym(key: bytes, title: str) -> str:
    return hmac.digest(key, title.encode(errors="backslashreplace"), "sha256")[:10].hex()


def read_key(folder: Path) -> bytes:
    if not (folder / KEY_FILE).is_file():
        raise DentalError(f"{folder / KEY_FILE}: is missing, and the split cannot be read without it.")
    with reading(folder / KEY_FILE):
        return bytes.fromhex((folder / KEY_FILE).read_text("ascii"))


def describe(
    source: Path, notation: str | None, rename: Mapping[str, str | None], key: bytes, titles: Iterable[str]
) -> dict[str, Any]:
    """The content of a part's file. `source` is relative to that file's folder."""
    return {
        "format": FORMAT,
        "format_version": FORMAT_VERSION,
        "source": source.as_posix(),
        "notation": notation,
        "rename": {str(old): None if new is None else str(new) for old, new in rename.items()},
        "members": sorted(pseudonym(key, title) for title in titles),
    }


def is_subset(content: Any) -> bool:
    return isinstance(content, dict) and content.get("format") == FORMAT


@dataclass
class Subset:
    source: Path
    notation: str | None
    rename: dict[str, str | None]
    key: bytes
    members: set[str]

    def holds(self, title: str) -> bool:
        return pseudonym(self.key, title) in self.members


def read_subset(path: Path, content: Any) -> Subset:
    check_version(content, FORMAT_VERSION, path)
    with reading(path):
        source = (path.resolve().parent / text(content["source"])).resolve()
        if not source.exists():
            raise ValueError(f"the labels that were split are no longer at {source}")
        members = set(listed(content, "members"))
        return Subset(source, content["notation"], dict(content["rename"]), read_key(path.parent), members)
