"""Writing files whole or not at all, and versioned formats."""

import csv
import hashlib
import io
import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

from dental.errors import DentalError
from dental.partials import partial_file

BYTE_ORDER_MARK = "\ufeff"  # Excel needs it to read UTF-8.


@contextmanager
def replacing(path: Path, *, sync: bool = False) -> Iterator[BinaryIO]:
    """Open a file that takes `path`'s place only once it is complete.

    `sync` also waits for the disk, for files that must survive a power cut.
    """
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with partial_file(path) as file:
            yield file
            if sync:
                file.flush()
                os.fsync(file.fileno())
    except OSError as error:
        raise DentalError(f"{path}: cannot be written: {error.strerror or error}") from error


def write_bytes(path: Path, content: bytes) -> None:
    with replacing(path) as file:
        file.write(content)


def write_text(path: Path, text: str) -> None:
    write_bytes(path, text.encode(errors="backslashreplace"))


def write_json(path: Path, content: Any, indent: int | None = None) -> None:
    write_text(path, json.dumps(content, indent=indent, ensure_ascii=False, allow_nan=False) + "\n")


def checksum(path: Path) -> str:
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def check_version(content: Mapping[str, Any], supported: int, source: object) -> None:
    """Refuse a stored file whose `format_version` is absent or newer than this release knows."""
    version = content.get("format_version")
    if not isinstance(version, int):
        raise DentalError(f"{source}: has no format version, so `dental` did not write it.")
    if version > supported:
        raise DentalError(
            f"{source}: has format version {version}, and this release reads up to {supported}. "
            "Upgrade `dental`."
        )


def spreadsheet_safe(value: object) -> object:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe. A number does not."""
    risky = isinstance(value, str) and value.lstrip().startswith(tuple("=+-@＝＋－＠"))
    return f"'{value}" if risky and not re.fullmatch(r"-\d+([.,]\d+)?", str(value)) else value


def csv_text(rows: Iterable[Sequence[object]]) -> str:
    """Quotes keep a name whole where Excel splits at semicolons instead."""
    text = io.StringIO()
    csv.writer(text, quoting=csv.QUOTE_NONNUMERIC).writerows(map(spreadsheet_safe, row) for row in rows)
    return text.getvalue()


def write_csv(path: Path, rows: Iterable[Sequence[object]]) -> None:
    write_text(path, BYTE_ORDER_MARK + csv_text(rows))
