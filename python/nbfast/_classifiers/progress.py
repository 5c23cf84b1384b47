"""Shows that a long call is getting on."""

import sys
from time import monotonic
from typing import Self


class Progress:
    """One line on a terminal, from when the work has taken a second until it ends."""

    def __enter__(self) -> Self:
        self._start, self._width = monotonic(), 0
        return self

    def show(self, step: str) -> None:
        seconds = monotonic() - self._start
        if seconds >= 1 and sys.stderr and sys.stderr.isatty():
            line = f"{step} ({seconds:.0f} s)".ljust(self._width)
            self._width = len(line)
            print(f"\r{line}", end="", file=sys.stderr, flush=True)

    def __exit__(self, *_: object) -> None:
        if self._width:
            print(f"\r{' ' * self._width}\r", end="", file=sys.stderr, flush=True)
