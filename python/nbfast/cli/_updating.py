"""Changes a model file in place, so that two commands at once lose nothing of each other's."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from nbfast.cli._messages import say


def _identity(file: str | int) -> tuple[int, ...]:
    """It changes when the file is replaced."""
    status = os.stat(file)
    return status.st_ino, status.st_size, status.st_mtime_ns


@contextmanager
def _locked(path: str) -> Iterator[None]:
    """Waits for any other command that is changing the file. Windows has no such lock."""
    if sys.platform == "win32":
        yield
        return
    import fcntl

    while True:
        with open(path, "rb") as file:
            with suppress(OSError):  # nor have some network file systems
                try:
                    fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                except BlockingIOError:
                    say(f"waiting for another update of {path}")
                    fcntl.flock(file, fcntl.LOCK_EX)
            # Saving puts a new file in its place, which this lock is not on.
            if _identity(file.fileno()) == _identity(path):
                yield
                return


@contextmanager
def updating(path: str | None, output: str) -> Iterator[Callable[[Any], None]]:
    """Within this, load the model at any ``path``, and give it to the function that saves it."""
    if path is None or not (os.path.exists(output) and os.path.samefile(path, output)):
        yield lambda model: model.save(output)
        return
    with _locked(path):
        before = _identity(path)

        def save(model: Any) -> None:
            if _identity(path) != before:
                raise ValueError(
                    f"{path} was replaced meanwhile, so this is not saved; run it again"
                )
            model.save(output)

        yield save
