"""The number of threads that a parallel job uses."""

import os

MAX_THREAD_COUNT = 1024


def get_cpu_count() -> int:
    """Return the number of processors that this process may run on."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def resolve_thread_count(threads: int | None) -> int:
    """Validate a `threads` argument. None means `get_cpu_count()`."""
    if threads is None:
        return get_cpu_count()
    if not 1 <= threads <= MAX_THREAD_COUNT:
        raise ValueError(f"threads must be None or from 1 to {MAX_THREAD_COUNT}, got {threads}")
    return threads
