"""How much of this machine to use."""

import os

MOST_THREADS = 8  # Beyond that, reading and writing are the limit and threads only hold memory.


def default_threads() -> int:
    """The cores that this process may use, which in a cluster job are fewer than the machine has."""
    usable = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(usable, MOST_THREADS)
