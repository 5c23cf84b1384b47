"""A bounded sample of the rows that stream past, to calibrate on."""

from collections.abc import Mapping
from functools import reduce
from typing import Any
from zlib import crc32

import numpy as np
import pyarrow as pa

#: The most distinct rows, and about the most bytes unless that would leave too few.
MAX_ROWS, MAX_BYTES, MIN_ROWS = 20_000, 8 << 20, 200


class Reservoir:
    """Each row draws a lot, and the lowest are kept. A text's lot is its checksum, so its copies
    are kept together, as one row and their number: calibration must leave them all out.
    """

    def __init__(self, text: Any) -> None:
        self._text, self._random = text, np.random.default_rng(0)
        self._parts: list[Any] = []
        self._names: list[Any] = []
        self._ceiling = 2**32

    def add(self, rows: Mapping[Any, Any], labels: Any) -> None:
        lots = self._random.integers(2**32, size=len(labels), dtype=np.uint32)
        if self._text is not None:
            texts = rows[self._text].cast(pa.binary()).fill_null(b"").to_pylist()
            sums = np.fromiter(map(crc32, texts), np.uint32, len(texts))
            lots = np.where(sums > 0, sums * np.uint32(0x9E3779B1), lots)
        (low,) = np.nonzero(lots < self._ceiling)
        self._names, columns = list(rows), [*rows.values(), labels, lots]
        table = pa.table(columns, list(map(str, range(len(columns))))).take(low)
        self._parts.append(table.append_column("copies", [np.ones(len(low))]))
        if sum(part.nbytes for part in self._parts) > 3 * MAX_BYTES:
            self._compact()

    def _compact(self) -> None:
        table = reduce(_joined, self._parts)
        *keys, _ = table.column_names
        table = table.group_by(keys, use_threads=False).aggregate([("copies", "sum")])
        table = table.select([*keys, "copies_sum"]).rename_columns([*keys, "copies"])
        room = min(MAX_ROWS, max(MIN_ROWS, MAX_BYTES * len(table) // (table.nbytes + 1)))
        table = table.take(np.argsort(table[keys[-1]].to_numpy(), kind="stable")[: room + 1])
        if len(table) > room:
            self._ceiling = table[keys[-1]][room].as_py()
        self._parts = [table[:room]]

    def sample(self) -> tuple[dict[Any, Any], Any, Any]:
        """The rows, their labels, and the copies of each."""
        self._compact()
        *columns, labels, _, copies = self._parts[0].columns
        return dict(zip(self._names, columns, strict=True)), labels, copies


def _joined(old: Any, new: Any) -> Any:
    try:
        return pa.concat_tables([old, new], promote_options="permissive")
    except pa.ArrowException:  # files of two formats gave a column two types; one will do
        return old
