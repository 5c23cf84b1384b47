"""Reads the columns of a table, a batch at a time, from whatever holds it."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence, Set
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from nbfast import _backend
from nbfast._checks import is_integer
from nbfast._input.columns import (
    BATCH_SIZE,
    ArrowColumn,
    Column,
    column,
    frame_types,
    is_arrow,
    peek,
)

if TYPE_CHECKING:
    from nbfast._native import Cells

Name: TypeAlias = str | int

#: The most cells in a batch, and the most rows of Python objects that a stream holds at once.
BATCH_CELLS = 1 << 22
_RECORDS = 1 << 14


class Piece:
    """Some consecutive rows that are in memory."""

    def __init__(self, rows: int, names: Sequence[Any], get: Any, by_place: bool = False) -> None:
        self.rows, self._get = rows, get
        self.names = list(names)
        self._times_named = Counter(self.names)
        #: Whether the columns have no names, only places.
        self.by_place = by_place

    def checked_names(self) -> list[Name]:
        return list(map(check_name, self.names))

    def open(self, name: Name, required: bool = True) -> Column:
        if required and name not in self._times_named:
            hint = "; an array's columns have no names" if self.by_place else ""
            raise ValueError(
                f"X has no column {name!r}, which the model uses; it has {self.names!r:.300}{hint}"
            )
        if self._times_named[name] > 1:
            raise ValueError(f"X has more than one column named {name!r}")
        opened = column(self._get(name), f"column {name!r}", times=True)
        if opened.length != self.rows:
            raise ValueError(
                f"column {name!r} has {opened.length} rows, but the first one has {self.rows}"
            )
        return opened


class Table:
    """Hands out the cells of chosen columns."""

    def __init__(self, X: Any) -> None:
        self._pieces, self.length = _pieces(X)
        self.position = 0
        #: The piece being read, or the first one until reading starts. None at the end.
        self.piece = next(self._pieces, None)
        self._start = 0
        self._columns: list[Column] | None = None

    def read(self, names: Sequence[Name], limit: int | None) -> list["Cells"]:
        """The next rows of the same columns as before. Nothing at the end."""
        while self.piece is not None:
            if self._columns is None:
                # Past the start of a stream of dicts, an absent key is only a missing cell.
                self._columns = [self.piece.open(name, self._start == 0) for name in names]
            left = self._start + self.piece.rows - self.position
            if rows := min(left, limit or left, max(1, BATCH_CELLS // len(names))):
                batch = []
                for name, source in zip(names, self._columns, strict=True):
                    with naming_column(name):
                        batch.append(source.cells(rows, self.position))
                self.position += rows
                return batch
            self.piece = self._columns = None  # before the next piece is read
            self.piece, self._start = next(self._pieces, None), self.position
        return []


@contextmanager
def naming_column(name: Name | None) -> Iterator[None]:
    """Say in which column an error about data arose. None is a text model's only one."""
    try:
        yield
    except (TypeError, ValueError) as error:
        raise error if name is None else type(error)(f"column {name!r}: {error}") from None


def check_name(name: Any) -> Name:
    if isinstance(name, str):
        return str(name)
    if is_integer(name):
        return int(name)
    raise ValueError(f"columns must be named by strings or integers, not {name!r}")


def is_table(X: Any) -> tuple[bool, Any]:
    """Whether ``X`` is a table rather than one column; and ``X``, with none of it used up."""
    if isinstance(X, (Mapping, *frame_types("DataFrame"))):
        return True, X
    if isinstance(X, np.ndarray):
        is_text = X.ndim == 2 and X.shape[1] == 1 and isinstance(peek(X)[0], str | bytes)
        if X.ndim != 1 or X.dtype.names:
            return X.ndim > 0 and not is_text, X
    elif is_arrow(X) and not hasattr(X, "iloc"):
        is_struct = str(getattr(X, "type", "")).startswith("struct")
        return is_struct or hasattr(X, "schema") or hasattr(X, "columns"), X
    first, X = peek(X)
    return isinstance(first, Mapping | list | tuple | np.ndarray), X


def _pieces(X: Any) -> tuple[Iterator[Piece], int | None]:
    """The pieces of a table, and its number of rows if that is known."""
    whole = None
    if isinstance(X, frame_types("DataFrame")):
        whole = Piece(len(X), X.columns, X.__getitem__)
    elif isinstance(X, np.ndarray) and X.dtype.names:
        whole = Piece(len(X), X.dtype.names, X.__getitem__)
    elif isinstance(X, np.ndarray) and X.ndim == 2:
        whole = Piece(len(X), range(X.shape[1]), X.T.__getitem__, by_place=True)
    elif isinstance(X, Mapping):
        sources = {name: _in_memory(name, source) for name, source in X.items()}
        whole = Piece(len(next(iter(sources.values()), ())), list(sources), sources.__getitem__)
    if whole is not None:
        return iter([whole]), whole.rows
    if is_arrow(X) and not isinstance(X, frame_types("Series")):
        return _arrow_pieces(X), getattr(X, "num_rows", None)
    records = column(X, "X")
    return _record_pieces(records), records.length


def _in_memory(name: object, source: Any) -> Any:
    if isinstance(source, str | bytes) or not hasattr(source, "__iter__"):
        raise TypeError(
            f"X[{name!r}] is one value, not a column; use predict_one for a single row, "
            "or wrap the row in a list"
        )
    if isinstance(source, Mapping | Set):
        raise TypeError(f"X[{name!r}] is a {type(source).__name__}, which has no rows; pass a list")
    return source if hasattr(source, "shape") or hasattr(source, "type") else list(source)


def _arrow_pieces(X: Any) -> Iterator[Piece]:
    reader = _backend.engine.ArrowReader(X)
    while True:
        rows, columns = reader.split(1 << 20, 4 * BATCH_SIZE)
        if rows == 0:
            return
        opened = {name: ArrowColumn(source, rows) for name, source in columns}
        yield Piece(rows, [name for name, _ in columns], opened.__getitem__)


def _record_pieces(records: Column) -> Iterator[Piece]:
    while batch := records.values(records.length or _RECORDS):
        yield _record_piece(batch, records.position - len(batch))


def _record_piece(batch: list[Any], first_row: int) -> Piece:
    """Rows that are all dicts, or all sequences of one length."""
    named = isinstance(batch[0], Mapping)
    kinds = Mapping if named else (list, tuple, np.ndarray)
    for row, record in enumerate(batch, first_row):
        if not isinstance(record, kinds):
            raise TypeError(
                f"X must be a table, but row {row} is a {type(record).__name__}; pass a data "
                "frame, a dict of columns, a list of dicts or a 2-D array"
            )
        if not named and len(record) != len(batch[0]):
            raise ValueError(f"row {row} of X has {len(record)} cells, not {len(batch[0])}")
    if not named:
        places = range(len(batch[0]))
        return Piece(len(batch), places, lambda at: [row[at] for row in batch], by_place=True)
    names: dict[Any, Any] = {}
    for record in batch:
        names.update(record)
    return Piece(len(batch), list(names), lambda name: [row.get(name) for row in batch])
