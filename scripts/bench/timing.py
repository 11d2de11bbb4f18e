"""Timing work, with the page cache warm or cold."""

import os
import resource
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple


class Seconds(NamedTuple):
    wall: float
    cpu: float
    """Of this process and the programs that it started."""


def _cpu_seconds() -> float:
    usages = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return sum(usage.ru_utime + usage.ru_stime for usage in usages)


def timed(work: Callable[[], object]) -> Seconds:
    wall, cpu = time.perf_counter(), _cpu_seconds()
    work()
    return Seconds(time.perf_counter() - wall, _cpu_seconds() - cpu)


def median_of(repeats: int, work: Callable[[], object], before: Callable[[], object] = lambda: None) -> Seconds:
    """The run in the middle by wall time. `before` precedes each, and is not timed."""
    runs = []
    for _ in range(repeats):
        before()
        runs.append(timed(work))
    return sorted(runs)[repeats // 2]


def evict(path: Path) -> None:
    """Drops a file from the page cache, which needs no privileges."""
    with path.open("rb") as file:
        os.fsync(file.fileno())
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
