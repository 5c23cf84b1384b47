"""Reads one column of texts, labels or weights, a batch at a time, from whatever holds it."""

import sys
from collections.abc import Iterator, Mapping, Set
from itertools import islice
from operator import length_hint
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from . import _backend
from ._labels import is_missing

if TYPE_CHECKING:
    from ._native import Documents

#: The most rows in a batch, and about the most text that is taken from a stream for one.
BATCH_ROWS = 1 << 20
BATCH_SIZE = 16 << 20
#: What a row counts for beside its text, as a Python object with a label.
_ROW_SIZE = 128


def check_missing(value: object, row: int | None) -> None:
    """Refuse a value that is not text, unless it stands for a missing one."""
    if not is_missing(value):
        where = "" if row is None else f"row {row} of X: "
        raise TypeError(
            f"{where}expected a text (str or bytes), not the {type(value).__name__} {value!r:.80}"
        )


class Column:
    """A list, and the base of the other sources. Each call moves on by the rows it returns."""

    __slots__ = ("length", "position", "source")

    def __init__(self, source: Any, length: int | None) -> None:
        self.source = source
        #: None for a stream.
        self.length = length
        self.position = 0

    def values(self, rows: int) -> list[Any]:
        """The next ``rows`` values, or all that are left."""
        values: list[Any] = self.source
        if self.position or rows < len(values):
            values = values[self.position : self.position + rows]
        self.position += len(values)
        return values

    def numbers(self, rows: int) -> NDArray[np.float64]:
        """Like `values`, as floats. A missing one is NaN."""
        return np.array(self.values(rows), dtype=np.float64)

    def factorize(self, rows: int) -> tuple[NDArray[np.uint32], list[Any]]:
        """Like `values`, as codes and the distinct values that they index."""
        return _backend.engine.factorize(self.values(rows))

    #: Like `values`, but stops short if that would take much memory.
    texts = values

    def documents(self, rows: int | None) -> "Documents":
        """Like `texts`, for the engine. None is as many rows as make a good batch."""
        first_row = self.position
        return _backend.engine.Documents(self.texts(rows or BATCH_ROWS), first_row, check_missing)


class _Array(Column):
    __slots__ = ()

    def _take(self, rows: int) -> NDArray[Any]:
        piece: NDArray[Any] = self.source[self.position : self.position + rows]
        self.position += len(piece)
        return piece

    def values(self, rows: int) -> list[Any]:
        values: list[Any] = self._take(rows).tolist()
        return values

    def numbers(self, rows: int) -> NDArray[np.float64]:
        if np.ma.isMaskedArray(self.source):
            return super().numbers(rows)
        return np.array(self._take(rows), dtype=np.float64)

    def texts(self, rows: int) -> list[Any]:
        if self.source.dtype == object:
            return self.values(rows)
        return _take_bounded(self, rows)


class _Stream(Column):
    __slots__ = ()

    def values(self, rows: int) -> list[Any]:
        values = list(islice(self.source, rows))
        self.position += len(values)
        return values

    def texts(self, rows: int) -> list[Any]:
        return _take_bounded(self, rows)


class _Arrow(Column):
    __slots__ = ()

    def values(self, rows: int) -> list[Any]:
        values: list[Any] = self.source.values(rows)
        self.position += len(values)
        return values

    def factorize(self, rows: int) -> tuple[NDArray[np.uint32], list[Any]]:
        codes, distinct = self.source.factorize(rows)
        self.position += len(codes)
        return codes, distinct

    def texts(self, rows: int) -> list[Any]:
        return _take_bounded(self, rows)

    def documents(self, rows: int | None) -> "Documents":
        # What has a length is in memory already.
        size = BATCH_SIZE if self.length is None else sys.maxsize
        documents: Documents = self.source.documents(
            rows or BATCH_ROWS, size, self.position, check_missing
        )
        self.position += len(documents)
        return documents


def _take_bounded(column: Column, rows: int) -> list[Any]:
    """Take about `BATCH_SIZE` of text, in steps that grow while the texts stay short."""
    texts: list[Any] = []
    size, step = 0, 1
    while size < BATCH_SIZE and (piece := column.values(min(step, rows - len(texts)))):
        texts += piece
        added = sum(map(length_hint, piece)) + _ROW_SIZE * len(piece)
        size += added
        step = max(1, min(2 * step, 256, step * BATCH_SIZE // (16 * added)))
    return texts


def column(source: Any, name: str) -> Column:
    """Open the argument called ``name`` for reading."""
    if type(source) is list:
        return Column(source, len(source))
    if isinstance(source, str | bytes | bytearray):
        hint = "use predict_one for a single text, or " if name == "X" else ""
        raise TypeError(f"{name} is one string, not a column of rows; {hint}wrap it in a list")
    if isinstance(source, Mapping | Set) and not isinstance(source, type({}.keys())):
        raise TypeError(f"{name} is a {type(source).__name__}, which has no rows; pass a list")
    source = _unwrap(source, name)
    if isinstance(source, np.ndarray):
        if source.ndim == 0 or source.shape[1:] not in ((), (1,)):
            raise ValueError(f"{name} must be one column, not an array of shape {source.shape}")
        if source.dtype.kind in "mMV":
            raise TypeError(f"{name} has dtype {source.dtype}; convert it to strings or numbers")
        return _Array(source.reshape(-1), len(source))
    # Asking a database query for its length would run it.
    sized = hasattr(source, "__len__") and not hasattr(source, "fetchall")
    length = len(source) if sized else None
    if hasattr(source, "__arrow_c_stream__") or hasattr(source, "__arrow_c_array__"):
        return _Arrow(_backend.engine.ArrowReader(source), length)
    try:
        rows = iter(source)
    except TypeError:
        raise TypeError(
            f"{name} must be a list, array, column or other iterable, not {type(source).__name__}"
        ) from None
    return _Stream(_lines(rows) if hasattr(source, "readline") else rows, length)


def _unwrap(source: Any, name: str) -> Any:
    """Take from a pandas or Polars object the array inside it, without importing either."""
    pandas, polars = sys.modules.get("pandas"), sys.modules.get("polars")
    frames = tuple(library.DataFrame for library in (pandas, polars) if library is not None)
    if isinstance(source, frames):
        names = list(source.columns)
        if len(names) != 1:
            raise ValueError(
                f"{name} must be one column, but the table has {len(names)}; select one of {names}"
            )
        source = source[names[0]]
    if polars is not None:
        if isinstance(source, polars.LazyFrame):
            raise TypeError(f"{name} is a LazyFrame; call collect() on it")
        if isinstance(source, polars.Series) and source.dtype in (polars.Object, polars.Null):
            return source.to_list()
    if pandas is not None:
        if isinstance(source, pandas.Series | pandas.Index):
            source = source.array
        if isinstance(source, pandas.arrays.ArrowExtensionArray):
            return source.__arrow_array__()
        if isinstance(source, pandas.arrays.NumpyExtensionArray):
            return np.asarray(source)
        if isinstance(source, pandas.api.extensions.ExtensionArray):
            return np.asarray(source, dtype=object)
    return source


def _lines(file: Iterator[Any]) -> Iterator[Any]:
    """The lines of an open file, without their ends or a byte-order mark."""
    first = next(file, None)
    if first is None:
        return
    mark, ends = ("\ufeff", "\r\n") if isinstance(first, str) else (b"\xef\xbb\xbf", b"\r\n")
    yield first.removeprefix(mark).rstrip(ends)
    for line in file:
        yield line.rstrip(ends)
