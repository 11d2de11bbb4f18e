"""Passes on the warnings and the progress of the engine's work."""

from __future__ import annotations

import builtins
import inspect
import sys
import time
import warnings
from collections.abc import Callable
from types import TracebackType

Progress = Callable[[str, int, int], object]

BAR_LENGTH = 30
# A notebook keeps every line that it is sent, and work shorter than this needs no bar.
SECONDS_BETWEEN_LINES = 0.3


class Warning(builtins.UserWarning):
    """Something that the command would warn of."""


def is_watched() -> bool:
    """Whether a person sees the output as it comes."""
    return "ipykernel" in sys.modules or (sys.stdout is not None and sys.stdout.isatty())


def users_level() -> int:
    """The `stacklevel` of the first caller outside this package, for the function that asks."""
    frame, level = inspect.currentframe(), 0
    while frame and frame.f_globals.get("__name__", "").partition(".")[0] == __package__:
        frame, level = frame.f_back, level + 1
    return level


class Listener:
    def __init__(self, progress: bool | Progress | None = False) -> None:
        self.report = progress if callable(progress) else None
        self.has_bar = is_watched() if progress is None else progress is True
        self.task, self.unit, self.done, self.total = "", "", 0, 0
        self.line, self.drawn_at = "", time.monotonic()

    def __enter__(self) -> Listener:  # noqa: PYI034 (`Self` needs Python 3.11)
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        self.draw("")

    def warn(self, text: str) -> None:
        self.draw("")
        warnings.warn(text, Warning, stacklevel=users_level())

    def begin(self, task: str, total: int, unit: str) -> None:
        self.task, self.unit, self.done, self.total = task, unit, 0, total
        self.advance(0)

    def advance(self, units: int) -> None:
        self.done += units
        if self.report:
            self.report(self.task, self.done, self.total)
        if self.has_bar and self.total and time.monotonic() - self.drawn_at >= SECONDS_BETWEEN_LINES:
            bar = "=" * (BAR_LENGTH * self.done // self.total)
            self.draw(f"{self.task} [{bar:{BAR_LENGTH}}] {self.done}/{self.total} {self.unit}")

    def draw(self, line: str) -> None:
        """Writes over the last line, which a terminal and a notebook both do after a carriage return."""
        if line or self.line:
            print(f"\r{line:{len(self.line)}}", end="" if line else "\r", flush=True)
            self.line, self.drawn_at = line, time.monotonic()
