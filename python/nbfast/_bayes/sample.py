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

#: The most rows in a sample, the most rows times classes, and the most characters of text.
MAX_ROWS, MAX_SCORES, MAX_TEXT = 20_000, 1_000_000, 32 << 20

#: Odd, so that multiplying by it keeps distinct numbers distinct. It is 2**64 / the golden ratio.
_SPREAD = np.uint64(0x9E3779B97F4A7C15)

_INTEGERS = [(name, np.int64) for name in ("label", "copies", "position", "length")]
_ENTRY = np.dtype([("key", np.uint64), ("weight", np.float64), *_INTEGERS])


class Sample:
    """Each row has a pseudo-random key, and the rows with the lowest keys are kept.

    Leaving out one copy of a repeated row would flatter the model. So the key of a row with text is
    a hash of its features and cells, and all its copies are in or out together. Rows with no text
    repeat by chance, so theirs is a hash of their position.
    """

    def __init__(
        self, schema: Schema, n_jobs: int | None, max_text: float = MAX_TEXT, min_rows: int = 200
    ) -> None:
        self._schema, self._n_jobs, self._limits = schema, n_jobs, (max_text, min_rows)
        self._seen, self._ceiling = 0, np.uint64(2**64 - 1)
        self._label_numbers: dict[Label, int] = {}
        #: An entry for each row and label, sorted by key; and its cell, for each term.
        self._entries = np.zeros(0, _ENTRY)
        self._cells = np.zeros((0, len(schema.terms)), object)

    def read(self, X: object, y: object, sample_weight: object, classes: Classes) -> Self:
        rows = self._schema.open(X)
        targets = Targets(rows.length, y, sample_weight, classes, classes)
        for batch, size in self._schema.batches(rows):
            self.add(batch, targets.read(size), classes)
        targets.finish()
        return self

    def add(self, batch: Any, labels: "_Labels", classes: Classes) -> None:
        (codes, places, _, weights), (max_text, min_rows) = labels, self._limits
        columns = [batch] if self._schema.text else batch
        keys, numbers = self._keys(columns, len(codes)), self._label_numbers
        distinct = np.sort(np.r_[self._entries["key"], keys[keys <= self._ceiling]])
        distinct = distinct[_starts(distinct)]
        if len(distinct) > (limit := max(min_rows, min(MAX_ROWS, MAX_SCORES // len(classes)))):
            self._ceiling = distinct[limit - 1]
        (rows,) = np.nonzero(keys <= self._ceiling)
        new = np.ones(len(rows), _ENTRY)
        new["key"], new["position"] = keys[rows], self._seen + rows
        by_code = [numbers.setdefault(classes.labels[at], len(numbers)) for at in places]
        new["label"] = np.take(by_code, codes[rows])
        new["weight"] = 1 if weights is None else weights[rows]

        # Equal entries are added up, and the first of them stands for all.
        both = np.concatenate([self._entries, new])
        order = np.lexsort((both["label"], both["key"]))
        starts = np.flatnonzero(_starts(both["key"][order]) | _starts(both["label"][order]))
        entries, is_new = both[firsts := order[starts]], order[starts] >= len(self._entries)
        for name in ("copies", "weight"):
            entries[name] = np.add.reduceat(both[name][order], starts)
        cells = np.empty((len(entries), len(columns)), object)
        cells[~is_new] = self._cells[firsts[~is_new]]
        wanted = entries["position"][is_new] - self._seen
        for at, (key, column) in enumerate(zip(self._schema.terms, columns, strict=True)):
            cells[is_new, at] = np.fromiter(values := column.values(wanted.tolist()), object)
            if key in self._schema.texts:
                entries["length"][is_new] += np.fromiter(map(length_hint, values), int)
        room = max(min_rows, int(np.searchsorted(entries["length"].cumsum(), max_text)))
        if room < len(entries):
            self._ceiling = min(self._ceiling, entries["key"][room - 1])
        kept = entries["key"] <= self._ceiling
        self._entries, self._cells = entries[kept], cells[kept]
        self._seen += len(codes)

    def _keys(self, columns: list[Any], size: int) -> NDArray[np.uint64]:
        keys, has_text = np.zeros(size, np.uint64), np.zeros(size, bool)
        terms = zip(self._schema.terms.items(), columns, strict=True)
        for (key, term), cells in terms if self._schema.texts else ():
            keys = keys * _SPREAD + (fingerprints := term.fingerprints(cells, self._n_jobs))
            has_text |= (fingerprints > 0) & (key in self._schema.texts)
        positions = np.arange(self._seen + 1, self._seen + 1 + size, dtype=np.uint64) * _SPREAD
        return np.where(has_text, keys, (positions ^ positions >> np.uint64(32)) * _SPREAD)

    def finish(self, classes: Classes) -> tuple[NDArray[np.int64], list[list[Any]], Copies]:
        """In order of position: the rows' positions, their cells by term, and their copies."""
        if not len(entries := self._entries):
            raise ValueError("X has no rows; give rows that the model was trained on")
        starts = np.flatnonzero(is_start := _starts(entries["key"]))
        positions = np.minimum.reduceat(entries["position"], starts)
        rows = np.argsort(by_position := np.argsort(positions))[is_start.cumsum() - 1]
        labels = np.take([classes.places[label] for label in self._label_numbers], entries["label"])
        order, fields = np.lexsort((labels, rows)), (entries["copies"], entries["weight"])
        copies = Copies._make(each[order] for each in (rows, labels, *fields))
        return positions[by_position], self._cells[starts[by_position]].T.tolist(), copies


def _starts(values: NDArray[Any]) -> NDArray[np.bool_]:
    """Whether each value differs from the one before it."""
    return np.concatenate([np.ones(len(values[:1]), bool), values[1:] != values[:-1]])
