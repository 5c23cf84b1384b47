"""What the command says. Data in it cannot steer the terminal."""

import re
import sys
from contextlib import suppress

#: Control characters, line separators, and the marks that reorder a line.
_UNSAFE = "[\0-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]"


def printable(value: object) -> str:
    return re.sub(_UNSAFE, lambda found: ascii(found[0])[1:-1], str(value))


def say(message: str) -> None:
    """One line on standard error."""
    start = "\r\x1b[K" if sys.stderr.isatty() else ""  # over any progress bar
    with suppress(OSError):  # the work goes on if nobody listens
        print(f"{start}nbfast: {printable(message)}", file=sys.stderr, flush=True)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 'es' if noun.endswith('s') else 's'}"
