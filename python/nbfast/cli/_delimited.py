"""CSV and TSV. Every cell is read as text."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import reduce
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from numpy.typing import NDArray

from ._batch import Batch, matches
from ._messages import counted
from ._text import MAX_ROW, Text, last_line_end, line_count

SEPARATORS = ",\t;|"
#: How far down the header may be.
HEADER_LINES = 100

csv.field_size_limit(MAX_ROW)


class Header(NamedTuple):
    names: list[str]
    separator: str
    #: The lines up to its end.
    lines: int
    #: Whether a space follows each separator.
    spaced: bool


def headers(lines: list[str], separators: str) -> Iterator[Header]:
    """Each line as a header, with the separator that gives it the most columns first."""
    for start, line in enumerate(lines):
        found = []
        for separator in separators if line.strip() else ():
            reader = csv.reader(lines[start:], delimiter=separator, skipinitialspace=True)
            names = [name.strip() for name in next(reader)]
            spaced = 0 < line.count(f"{separator} ") == line.count(separator)
            found.append(Header(names, separator, start + reader.line_num, spaced))
        yield from sorted(found, key=lambda header: -len(header.names))


def find_header(lines: list[str], wanted: Sequence[str], separators: str) -> Header | None:
    """The first line that names all the wanted columns. A title may name the only one."""
    found = [h for h in headers(lines, separators) if all(matches(n, h.names) for n in wanted)]
    near = (header for header in found if header.lines <= found[0].lines + 3)
    return next((header for header in near if len(header.names) > 1), found[0]) if found else None


def likeliest_header(lines: list[str], wanted: Sequence[str], separators: str) -> Header:
    def merit(header: Header) -> tuple[int, bool]:
        return sum(bool(matches(name, header.names)) for name in wanted), len(header.names) > 1

    return max(headers(lines, separators), key=merit)


class Delimited:
    def __init__(
        self, text: Text, header: Header, quotes: bool | None, skipped: Counter[str]
    ) -> None:
        self._text, self._header, self._skipped = text, header, skipped
        text.take(sum(len(line.encode()) for line in text.first_lines(header.lines)))
        self._edges = np.zeros(256, bool)
        self._edges[list(f"\r\n{header.separator}{' ' * header.spaced}".encode())] = True
        self._quotes = quotes is not False
        if quotes is None and header.separator == "\t":
            # Much TSV knows no quoting, and shows it by quotes that CSV would not allow.
            try:
                self._cut(text.head)
            except ValueError:
                self._quotes = False

    def batches(self) -> Iterator[Batch]:
        for block, line in self._text.blocks(self._cut if self._quotes else last_line_end):
            if block.strip():
                yield self._without_fillers(self._parse(block, line))

    def _quoted(self, data: NDArray[np.uint8]) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        """Where each quoted cell starts and ends. The last may have no end."""
        (quotes,) = np.nonzero(data == ord('"'))
        (firsts,) = np.nonzero(np.diff(quotes, prepend=-2) > 1)
        lengths = np.diff(firsts, append=len(quotes))
        starts, lengths = quotes[firsts][lengths % 2 == 1], lengths[lengths % 2 == 1]
        # A run of an even number changes nothing. An odd one at the edge of a cell opens or closes
        # it, and after any other the reader is outside.
        toggles = self._edges[data[starts - 1]] | (starts == 0)
        toggled = np.cumsum(toggles)
        (opening,) = np.nonzero((toggled - np.maximum.accumulate(toggled * ~toggles)) % 2)
        return starts[opening], (starts + lengths)[opening[opening + 1 < len(starts)] + 1]

    def _cut(self, head: bytes) -> int:
        """The size of the whole rows. PyArrow would let a stray quote swallow rows in silence."""
        data = np.frombuffer(head, np.uint8, size := last_line_end(head))
        starts, ends = self._quoted(data)
        (odd,) = np.nonzero(~self._edges[data[ends]])
        edge = re.compile(rb" *[\r\n%s]" % self._header.separator.encode())
        stray = next((at for at in odd if not edge.match(head, ends[at])), None)
        if stray is not None or (len(ends) < len(starts) and self._text.ended):
            line = self._text.line + line_count(head, starts[-1 if stray is None else stray])
            raise ValueError(
                f"{self._text.name}, line {line}: a cell starts with a quote but does not end with "
                "one; mend it or, if quotes are only text, give --no-quotes"
            )
        ends = np.append(ends, len(head) + 1)
        while (at := np.searchsorted(starts, size) - 1) >= 0 and ends[at] >= size:
            size = last_line_end(head, starts[at]) if starts[at] else 0
        return size

    def _parse(self, block: bytes, line: int) -> Batch:
        names, separator, _, spaced = self._header
        if spaced:
            pattern = rb'((?<![^ \r\n%s])"(?:[^"]|"")*+")|(?<=[%s]) +' % (2 * (separator.encode(),))
            block = re.sub(pattern, rb"\1", block)
        places = list(map(str, range(len(names))))

        def rows() -> Iterator[tuple[int, list[str]]]:
            """Each row's first line and its cells, slowly, for messages."""
            quoting: Any = csv.QUOTE_MINIMAL if self._quotes else csv.QUOTE_NONE
            lines, before = io.StringIO(block.decode(), newline=""), 0
            for cells in (reader := csv.reader(lines, delimiter=separator, quoting=quoting)):
                if len(cells) == len(names) or "".join(cells).strip():
                    yield line + before, cells
                before = reader.line_num

        try:
            table = pyarrow.csv.read_csv(
                pa.py_buffer(block),
                pyarrow.csv.ReadOptions(
                    use_threads=False, block_size=len(block) + 1, column_names=places
                ),
                pyarrow.csv.ParseOptions(
                    delimiter=separator,
                    quote_char=self._quotes and '"',
                    newlines_in_values=True,
                    invalid_row_handler=lambda row: (
                        "error" if row.text.replace(separator, "").strip() else "skip"
                    ),
                ),
                pyarrow.csv.ConvertOptions(
                    check_utf8=False, column_types=dict.fromkeys(places, pa.string())
                ),
            )
        except pa.ArrowInvalid as error:
            for number, cells in rows():
                if len(cells) != len(names):
                    raise ValueError(
                        f"{self._text.name}, line {number}: the row has "
                        f"{counted(len(cells), 'cell')}, but the header has {len(names)}: "
                        f"{separator.join(cells)!r:.100}"
                    ) from None
            raise ValueError(f"{self._text.name}, from line {line}: {error}") from None

        def locate(row: int) -> str:
            return f"line {next(islice(rows(), row, None))[0]}"

        return Batch(table.rename_columns(names), self._text.name, locate)

    def _without_fillers(self, batch: Batch) -> Batch:
        """Drops rows of bare separators, and the headers of files that were joined end to end."""
        names = self._header.names
        fillers = {"blank row": [""] * len(names), "repeated header": names}
        for kind, cells in fillers.items() if len(names) > 1 else ():
            masks: list[Any] = []
            for column, cell in zip(batch.table.columns, cells, strict=True):
                masks.append(pc.equal(pc.utf8_trim(column, " \ufeff"), cell))
                if not pc.any(masks[-1]).as_py():
                    break
            else:
                self._skipped[kind] += pc.sum(mask := reduce(pc.and_, masks)).as_py()
                batch = batch.filter(pc.invert(mask))
        return batch
