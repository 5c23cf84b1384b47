"""CSV and TSV. Every cell is read as text."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from nbfast import _backend
from nbfast.cli._batch import Batch, matches
from nbfast.cli._messages import counted
from nbfast.cli._text import Text, line_count

SEPARATORS = ",\t;|"
#: How far down the header may be.
HEADER_LINES = 100
_TABBED = r"\t[^\t\n]*"
#: The separator, whether a cell can be quoted, and whether the spaces before it are left out.
Dialect = tuple[int, bool, bool]


class Header(NamedTuple):
    names: list[str]
    separator: str
    #: The lines up to its end.
    lines: int
    #: Whether a space follows each separator.
    spaced: bool


class Rows(NamedTuple):
    #: Arrow arrays: each column of the rows that have the given width, and each row's cells.
    columns: list[Any]
    cells: Any
    #: The line on which each row starts, from 0, and then the line after them.
    lines: NDArray[np.int32]
    byte_count: int
    stray_quote_line: int | None


def parse(
    text: bytes, dialect: Dialect, width: int = 0, ended: bool = True, max_rows: int | None = None
) -> Rows:
    found = _backend.engine.parse_delimited(text, dialect, width, ended, max_rows)
    by_column, by_row = (
        pa.StringArray.from_buffers(len(offsets) - 1, pa.py_buffer(offsets), pa.py_buffer(data))
        for offsets, data in found[:2]
    )
    height = len(by_column) // max(width, 1)
    columns = [by_column.slice(at * height, height) for at in range(width)]
    return Rows(columns, pa.ListArray.from_arrays(found[2], by_row), *found[3:])


def split_cells(lines: list[str], separator: str) -> Any:
    return parse("".join(lines).encode(), (ord(separator), True, False)).cells.to_pylist()


def headers(lines: list[str], separators: str) -> Iterator[Header]:
    """Each line as a header, with the separator that gives it the most columns first."""
    for start, line in enumerate(lines):
        found, text = [], "".join(lines[start:]).encode()
        for separator in separators if line.strip() else ():
            row = parse(text, (ord(separator), True, True), max_rows=1)
            names = [name.strip() for name in row.cells[0].as_py()]
            spaced = 0 < line.count(f"{separator} ") == line.count(separator)
            found.append(Header(names, separator, start + int(row.lines[1]), spaced))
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
    above = split_cells(lines[: header.lines - 1][-2:], header.separator)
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
        text.drop(sum(len(line.encode()) for line in lines), len(lines))
        titles = sum(bool(line.strip(f"{SEPARATORS} \r\n")) for line in lines[:-1])
        skipped["line", " above the header"] += titles - "".join(header.names).count("\n")
        self._may_lack_quotes = quotes is None and header.separator == "\t"
        if self._may_lack_quotes:
            # Much TSV knows no quoting, and shows it by quotes that CSV would not allow.
            rows = parse(text.head, (ord("\t"), True, header.spaced), ended=text.ended)
            quotes = rows.stray_quote_line is None
        self._dialect = ord(header.separator), quotes is not False, header.spaced

    def batches(self) -> Iterator[Batch]:
        for _ in self._text.reads():
            batch = self._take_rows()
            if len(batch.table) or self._text.ended:  # a file without rows still has columns
                self._check_not_swallowed(batch)
                yield self._without_fillers(batch)

    def _take_rows(self) -> Batch:
        """The head's whole rows. A ragged one is left out if it is blank, and else refused."""
        text, head, (names, separator, _, _) = self._text, self._text.head, self._header
        if len(names) == 1 and text.ended:
            head = head.rstrip(b"\r\n")
            self._skipped["blank row", ""] += line_count(text.head[len(head) :]) - bool(head)
        rows = parse(head, self._dialect, len(names), text.ended)
        if rows.stray_quote_line is not None:
            raise ValueError(
                f"{text.name}, line {text.line + rows.stray_quote_line}: a cell starts with a quote"
                " but does not end with one; mend it or, if quotes are only text, give --no-quotes"
            )
        lines = text.line + rows.lines[:-1].astype(np.int64)
        text.drop(rows.byte_count, int(rows.lines[-1]))
        is_ragged = np.diff(rows.cells.offsets) != len(names)
        ragged = rows.cells.filter(is_ragged)
        is_blank = pc.equal(pc.utf8_trim_whitespace(pc.binary_join(ragged, "")), "")
        if (at := pc.index(is_blank, False).as_py()) >= 0:
            raise ValueError(
                f"{text.name}, line {lines[is_ragged][at]}: the row has "
                f"{counted(len(ragged[at]), 'cell')}, but the header has {len(names)}: "
                f"{separator.join(ragged[at].as_py())!r:.100}"
            )
        table, lines = pa.table(rows.columns, names), lines[~is_ragged]
        return Batch(table, text.name, lambda row: f"line {lines[row]}", separator == ";")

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
