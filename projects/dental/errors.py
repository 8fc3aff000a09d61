"""The one exception that commands print as a message, without a traceback."""

import difflib
import sys
from collections.abc import Callable, Iterable


class DentalError(Exception):
    """Something the user can mend. The message names the file or setting, and the cause."""


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    """A sentence naming the nearest choice, to append to a message; empty if none is near."""
    nearest = difflib.get_close_matches(word, list(choices), n=1, cutoff=0.5)
    return f" Did you mean {nearest[0]}?" if nearest else ""


def exit_status(command: Callable[[], int]) -> int:
    """Run a command, printing what the user can mend as a plain message."""
    try:
        return command()
    except (DentalError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("interrupted", file=sys.stderr)
        return 130
