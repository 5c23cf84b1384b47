"""Texts and labels from Python objects."""

from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

MAX_DOCUMENT_LENGTH = 2**30


class Documents(list[str | bytes]):
    def __init__(
        self, items: list[Any], first_row: int, check_missing: Callable[[object, int], None]
    ) -> None:
        for row, item in enumerate(items, first_row):
            if not isinstance(item, str | bytes):
                check_missing(item, row)
                item = ""
            if len(item) > MAX_DOCUMENT_LENGTH:
                raise ValueError(
                    f"row {row}: a document is longer than the limit of "
                    f"{MAX_DOCUMENT_LENGTH} characters; split it"
                )
            self.append(item)


def factorize(values: list[Any]) -> tuple[NDArray[np.uint32], list[Any]]:
    seen: dict[object, tuple[int, Any]] = {}
    codes = []
    for value in values:
        try:
            code, _ = seen.setdefault((type(value), value), (len(seen), value))
        except TypeError:  # it cannot be hashed; the caller will refuse it
            code, _ = seen.setdefault(object(), (len(seen), value))
        codes.append(code)
    return np.array(codes, np.uint32), [value for _, value in seen.values()]


class ArrowReader:
    def __init__(self, source: Any) -> None:
        self._values = _arrow_values(source)

    def values(self, rows: int) -> list[Any]:
        return list(islice(self._values, rows))

    def factorize(self, rows: int) -> tuple[NDArray[np.uint32], list[Any]]:
        return factorize(self.values(rows))

    def documents(
        self, rows: int, size: int, first_row: int, check_missing: Callable[[object, int], None]
    ) -> Documents:
        return Documents(self.values(min(rows, 1024)), first_row, check_missing)


def _arrow_values(source: Any) -> Iterator[Any]:
    if hasattr(source, "to_list"):  # Polars, which does not need PyArrow
        yield from source
        return
    import pyarrow as pa

    if not hasattr(source, "__arrow_c_stream__"):
        chunks = [pa.array(source)]
    elif isinstance(source, pa.RecordBatchReader):
        chunks = (batch.to_struct_array() for batch in source)  # type: ignore[assignment]
    else:
        chunks = pa.chunked_array(source).chunks
    for chunk in chunks:
        if pa.types.is_struct(chunk.type):
            if len(names := [field.name for field in chunk.type]) != 1:
                raise ValueError(
                    f"expected one column, but the table has {len(names)}; select one of {names}"
                )
            (chunk,) = chunk.flatten()
        for start in range(0, len(chunk), 1024):
            yield from chunk.slice(start, 1024).to_pylist()
