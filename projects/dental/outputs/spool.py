"""Text that waits on disk, so that a summary of any length costs almost no memory."""

import os
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from pathlib import Path

from dental.files import replacing


class Spool:
    """Numbered pieces of text in a nameless file, which even a killed process does not leave behind."""

    def __init__(self, folder: Path, cleanup: ExitStack) -> None:
        self._file = cleanup.enter_context(tempfile.TemporaryFile(dir=folder))  # noqa: SIM115
        self._places: dict[int, tuple[int, int]] = {}

    def put(self, number: int, text: str) -> None:
        """Add a piece, or replace the one of that number."""
        start = self._file.seek(0, os.SEEK_END)
        self._places[number] = start, self._file.write(text.encode(errors="backslashreplace"))

    def __getitem__(self, number: int) -> str:
        start, length = self._places[number]
        self._file.seek(start)
        return self._file.read(length).decode()

    def __iter__(self) -> Iterator[str]:
        return map(self.__getitem__, sorted(self._places))


def write_pieces(path: Path, *parts: Iterable[str]) -> None:
    with replacing(path) as file:
        for part in parts:
            file.writelines(piece.encode(errors="backslashreplace") for piece in part)
