"""A bounded sample of the distinct rows that stream past, with the number of copies of each."""

from operator import length_hint
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from nbfast._input.targets import Targets
from nbfast._terms.schema import Schema
from nbfast._terms.term import Copies
from nbfast._values.labels import Classes, Label

if TYPE_CHECKING:
    from nbfast._native import _Labels

#: The most rows in a sample, the most rows times classes, and the rows it has room for regardless.
MAX_ROWS, MAX_SCORES, MIN_ROWS = 20_000, 1_000_000, 200
#: The most text that it holds, in characters.
MAX_TEXT = 32 << 20

#: Odd, so that multiplying by it keeps distinct numbers distinct. It is 2**64 / the golden ratio.
_SPREAD = np.uint64(0x9E3779B97F4A7C15)


class Sample:
    """Each row has a pseudo-random key, and the rows with the lowest keys are kept.

    Leaving out one copy of a repeated row would flatter the model. So the key of a row with text is
    a hash of its features and cells, and all its copies are in or out together. Rows with no text
    repeat by chance, so theirs is a hash of their position.
    """

    def __init__(
        self,
        schema: Schema,
        n_jobs: int | None,
        max_text: float = MAX_TEXT,
        min_rows: int = MIN_ROWS,
    ) -> None:
        self._schema, self._n_jobs, self._limits = schema, n_jobs, (max_text, min_rows)
        self._seen, self._ceiling = 0, np.uint64(2**64 - 1)
        #: By key: the row's first position, the length of its text, and its cell for each term.
        self._rows: dict[int, tuple[Any, ...]] = {}
        #: By key and label: the copies, and the sum of their weights.
        self._copies: dict[tuple[int, Label], tuple[int, float]] = {}

    def read(self, X: object, y: object, sample_weight: object, classes: Classes) -> Self:
        rows = self._schema.open(X)
        targets = Targets(rows.length, y, sample_weight, classes, classes)
        for batch, size in self._schema.batches(rows):
            self.add(batch, targets.read(size), classes)
        targets.finish()
        return self

    def add(self, batch: Any, labels: "_Labels", classes: Classes) -> None:
        codes, places, _, weights = labels
        columns = [batch] if self._schema.text else batch
        keys = self._keys(columns, len(codes))
        (low,) = np.nonzero(keys <= self._ceiling)
        distinct, firsts = np.unique(keys[low], return_index=True)
        limit = max(self._limits[1], min(MAX_ROWS, MAX_SCORES // len(classes)))
        rows = low[firsts[:limit]]
        cells = zip(*(column.values(rows.tolist()) for column in columns), strict=True)
        for key, position, row in zip(
            distinct.tolist(), (self._seen + rows).tolist(), cells, strict=False
        ):
            self._rows.setdefault(key, (position, sum(map(length_hint, row)), *row))
        self._seen += len(codes)
        self._trim(limit, len(distinct) > limit)

        low = low[keys[low] <= self._ceiling]
        pairs = np.searchsorted(distinct, keys[low]) * len(places) + codes[low]
        pairs, inverse, copies = np.unique(pairs, return_inverse=True, return_counts=True)
        sums = np.bincount(inverse, None if weights is None else weights[low])
        ranks, codes = np.divmod(pairs, len(places))
        for key, code, n, weight in zip(
            *(a.tolist() for a in (distinct[ranks], codes, copies, sums)), strict=True
        ):
            before = self._copies.get(pair := (key, classes.labels[places[code]]), (0, 0.0))
            self._copies[pair] = before[0] + n, before[1] + weight

    def _keys(self, columns: list[Any], size: int) -> NDArray[np.uint64]:
        keys, has_text = np.zeros(size, np.uint64), np.zeros(size, bool)
        terms = zip(self._schema.terms.items(), columns, strict=True)
        for (key, term), cells in terms if self._schema.texts else ():
            keys = keys * _SPREAD + (fingerprints := term.fingerprints(cells, self._n_jobs))
            has_text |= (fingerprints > 0) & (key in self._schema.texts)
        positions = np.arange(self._seen + 1, self._seen + 1 + size, dtype=np.uint64) * _SPREAD
        return np.where(has_text, keys, (positions ^ positions >> np.uint64(32)) * _SPREAD)

    def _trim(self, limit: int, has_dropped: bool) -> None:
        keys = sorted(self._rows)
        within = int(
            np.searchsorted(np.cumsum([self._rows[key][1] for key in keys]), self._limits[0])
        )
        if (room := min(limit, max(within, self._limits[1]))) < len(keys) or has_dropped:
            self._ceiling = np.uint64(keys[room - 1])
            self._rows = {key: self._rows[key] for key in keys[:room]}
            self._copies = {pair: n for pair, n in self._copies.items() if pair[0] in self._rows}

    def finish(self, classes: Classes) -> tuple[NDArray[np.int64], list[list[Any]], Copies]:
        """In order of first position: those positions, the cells by term, and the rows' copies."""
        if not self._rows:
            raise ValueError("X has no rows; give rows that the model was trained on")
        keys = sorted(self._rows, key=lambda key: self._rows[key][0])
        positions, _, *columns = map(list, zip(*map(self._rows.__getitem__, keys), strict=True))
        ranks = {key: rank for rank, key in enumerate(keys)}
        entries = sorted(
            (ranks[key], classes.places[label], *n) for (key, label), n in self._copies.items()
        )
        rows, labels, copies, weights = map(np.array, zip(*entries, strict=True))
        return np.array(positions), columns, Copies(rows, labels, copies, weights.astype(float))
