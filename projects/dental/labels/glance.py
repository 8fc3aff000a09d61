"""What the two ends of a JPEG or PNG tell, without reading the middle."""

import base64
import hashlib
import os
from pathlib import Path
from typing import NamedTuple

from dental.errors import DentalError
from dental.imaging.read import Header, read_header

ENDINGS = {b"\xff\xd8": b"\xff\xd9", b"\x89P": b"IEND\xaeB`\x82"}  # Of JPEG and PNG, by their first bytes.
SAMPLE = 16_384


class Glance(NamedTuple):
    """Of a JPEG or PNG that was written to its end. Anything else has none, and must be decoded."""

    header: Header
    signature: bytes  # Equal for copies of one file.


def _glance(length: int, head: bytes, tail: bytes, source: Path | bytes) -> Glance | None:
    if head[:2] not in ENDINGS or not tail.endswith(ENDINGS[head[:2]]):
        return None
    return Glance(read_header(source), hashlib.sha256(b"%d %b%b" % (length, head, tail)).digest())


def glance_at_file(path: Path) -> Glance | None:
    try:
        with open(path, "rb") as file:
            head, length = file.read(SAMPLE), file.seek(0, os.SEEK_END)
            file.seek(max(0, length - SAMPLE))
            return _glance(length, head, file.read(), path)
    except (OSError, DentalError):
        return None


def glance_at_base64(text: str) -> Glance | None:
    try:
        head, tail = (
            base64.b64decode(end, validate=True) for end in (text[: 4 * SAMPLE], text[-2 * SAMPLE :])
        )
        length = len(text) // 4 * 3 - text[-2:].count("=")
        return _glance(length, head[:SAMPLE], tail[-SAMPLE:], head)
    except (ValueError, DentalError):
        return None
