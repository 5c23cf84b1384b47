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

from nbfast.cli._batch import Batch, matches
from nbfast.cli._messages import counted
from nbfast.cli._text import MAX_ROW, Text, last_line_end, line_count

SEPARATORS = ",\t;|"
#: How far down the header may be.
HEADER_LINES = 100
_TABBED = r"\t[^\t\n]*"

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
    """The first line that names all the wanted columns, unless it is a row or a title."""
    found = [h for h in headers(lines, separators) if all(matches(n, h.names) for n in wanted)]
    if not found:
        return None
    header = found[0]
    if _width(header.names) == 1 and not "".join(lines[header.lines :][:1]).strip(
        f"{SEPARATORS} \r\n"
    ):
        header = next((later for later in found if _width(later.names) > 1), header)
    above = list(csv.reader(lines[: header.lines - 1][-2:], delimiter=header.separator))
    full = [_width(cells) >= max(2, _width(header.names)) for cells in above]
    has_number = any(re.fullmatch(r"[-+]?[\d.,]+", name) for name in header.names)
    return None if full == [True, True] or (full[-1:] == [True] and has_number) else header


def _width(cells: list[str]) -> int:
    return sum(bool(cell.strip()) for cell in cells)


def likeliest_header(lines: list[str], wanted: Sequence[str], separators: str) -> Header:
    def merit(header: Header) -> tuple[int, bool]:
        return sum(bool(matches(name, header.names)) for name in wanted), len(header.names) > 1

    return max(headers(lines, separators), key=merit)


class Delimited:
    def __init__(
        self, text: Text, header: Header, quotes: bool | None, skipped: Counter[tuple[str, str]]
    ) -> None:
        self._text, self._header, self._skipped = text, header, skipped
        lines = text.first_lines(header.lines)
        text.take(sum(len(line.encode()) for line in lines))
        titles = sum(bool(line.strip(f"{SEPARATORS} \r\n")) for line in lines[:-1])
        skipped["line", " above the header"] += titles - "".join(header.names).count("\n")
        self._edges = np.zeros(256, bool)
        self._edges[list(f"\r\n{header.separator}{' ' * header.spaced}".encode())] = True
        self._quotes = quotes is not False
        self._may_lack_quotes = quotes is None and header.separator == "\t"
        if self._may_lack_quotes:
            # Much TSV knows no quoting, and shows it by quotes that CSV would not allow.
            try:
                self._cut(text.head)
            except ValueError:
                self._quotes = False

    def batches(self) -> Iterator[Batch]:
        for block, line in self._text.blocks(self._cut if self._quotes else last_line_end):
            if len(self._header.names) == 1 and self._text.ended and not self._text.head:
                rows = block.rstrip(b"\r\n")
                self._skipped["blank row", ""] += line_count(block[len(rows) :]) - bool(rows)
                block = rows and rows + b"\n"
            if block and (len(self._header.names) == 1 or not block.isspace()):
                batch = self._parse(block, line)
                self._check_not_swallowed(batch)
                yield self._without_fillers(batch)

    def _check_not_swallowed(self, batch: Batch) -> None:
        """In TSV, what lies between two quotes may be one cell, or rows."""
        tabs = len(self._header.names) - 1
        for at, column in enumerate(batch.table.columns if self._may_lack_quotes and tabs else ()):
            if pc.any(pc.match_substring(column, "\n")).as_py():
                first, row, last = (rf"[^\t\n]*{n * _TABBED}" for n in (tabs - at, tabs, at))
                mask = pc.match_substring_regex(column, rf"^{first}\n({row}\n)*{last}$")
                if pc.any(mask).as_py():
                    problem = "may be one quoted cell, or rows; give --quotes or --no-quotes"
                    batch.refuse(mask, self._header.names[at], problem)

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
                if len(names) in (1, len(cells)) or "".join(cells).strip():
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
                    # With one column, a blank line is how a null is written.
                    ignore_empty_lines=len(names) > 1,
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
                if cells and len(cells) != len(names):
                    raise ValueError(
                        f"{self._text.name}, line {number}: the row has "
                        f"{counted(len(cells), 'cell')}, but the header has {len(names)}: "
                        f"{separator.join(cells)!r:.100}"
                    ) from None
            raise ValueError(f"{self._text.name}, from line {line}: {error}") from None

        def locate(row: int) -> str:
            return f"line {next(islice(rows(), row, None))[0]}"

        return Batch(table.rename_columns(names), self._text.name, locate, separator == ";")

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
                self._skipped[kind, ""] += pc.sum(mask := reduce(pc.and_, masks)).as_py()
                batch = batch.filter(pc.invert(mask))
        return batch
