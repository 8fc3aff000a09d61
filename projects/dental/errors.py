"""The one exception that commands print as a message, without a traceback."""

import difflib
import errno
import os
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, redirect_stderr, redirect_stdout
from typing import Any, TextIO


class DentalError(Exception):
    """Something the user can mend. The message names the file or setting, and the cause."""


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    """A sentence naming the nearest choice, to append to a message; empty if none is near."""
    nearest = difflib.get_close_matches(word, list(choices), n=1, cutoff=0.5)
    return f" Did you mean {nearest[0]}?" if nearest else ""


class _Output:
    """A standard stream that drops its text once the reader has gone, as `head` does."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def write(self, text: str) -> int:
        with self._reader_may_leave():
            self._stream.write(text)
        return len(text)

    def flush(self) -> None:
        with self._reader_may_leave():
            self._stream.flush()

    @contextmanager
    def _reader_may_leave(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            if error.errno not in (
                errno.EPIPE,
                errno.EINVAL,
                errno.EIO,
            ):  # Also Windows, and a closed terminal.
                raise
            with open(os.devnull, "wb") as nowhere:
                os.dup2(nowhere.fileno(), self._stream.fileno())


def exit_status(command: Callable[[], int]) -> int:
    """Run a command, printing what the user can mend as a plain message. A closed pipe does not stop it."""
    with ExitStack() as streams:
        for stream, redirect in ((sys.stdout, redirect_stdout), (sys.stderr, redirect_stderr)):
            if stream:
                output: Any = _Output(stream)
                streams.enter_context(redirect(output))
        try:
            try:
                return command()
            finally:
                print(end="", flush=True)  # At exit, Python would complain of a closed pipe itself.
        except (DentalError, OSError) as error:
            print(f"error: {error}", file=sys.stderr)
            return 1
        except KeyboardInterrupt:
            print("interrupted", file=sys.stderr)
            return 130
