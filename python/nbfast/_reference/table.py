"""Counting and scoring the columns of a table."""

import math
import struct
from bisect import bisect_right
from collections import Counter
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nbfast._reference.counts import Analyzer, Counts
from nbfast._reference.input import Cells, category
from nbfast._reference.scorer import ONE, Decider, Row, Scorer, log_priors
from nbfast._table.density import MAX_BINS
from nbfast._table.gaussian import Normals
from nbfast._text.options import AnalyzerOptions

#: Counts documents that are one given token each.
_WHOLE_VALUES = Analyzer(
    AnalyzerOptions("given", "word", (1, 1), False, None, 1, (), None, "count", False, False)
)


def _moments(rows: list[tuple[Any, int, float]], class_count: int) -> NDArray[np.float64]:
    table = [(0.0, 0.0, 0.0)] * class_count
    for value, label, given in rows:
        if weight := int(given * ONE) / ONE:
            before, mean, squares = table[label]
            distance = float(value) - mean
            step = distance * (weight / (before + weight))
            table[label] = (before + weight, mean + step, squares + before * distance * step)
    return np.array(table).reshape(-1, 3)


def _histogram(rows: list[tuple[Any, int, float]]) -> tuple[int, NDArray[np.uint64]]:
    def sortable(number: float) -> int:
        bits = int.from_bytes(struct.pack(">d", number + 0.0))
        return bits ^ (2**64 - 1 if number < 0 else 2**63)

    keyed = [(sortable(value), label, int(weight * ONE)) for value, label, weight in rows]
    shift, bins = 0, {key for key, _, count in keyed if count}
    while len(bins) > MAX_BINS:
        shift, bins = shift + 1, {key >> 1 for key in bins}
    counts: Counter[tuple[int, int]] = Counter()
    for key, label, count in keyed:
        counts[key >> shift, label] += count
    cells = [(*cell, *divmod(count, ONE)) for cell, count in sorted(counts.items()) if count]
    return shift, np.array(cells, np.uint64).reshape(-1, 4)


def count_table(
    columns: list[Cells],
    plans: list[Any],
    codes: NDArray[np.uint32],
    places: list[int],
    class_count: int,
    weights: NDArray[np.float64] | None,
    n_jobs: int | None,
) -> tuple[Counts, list[Any]]:
    labels = [places[code] for code in codes]
    all_weights = [1.0] * len(labels) if weights is None else weights.tolist()

    def count_texts(analyzer: Analyzer, rows: list[Any], idf: Any = None) -> Counts:
        texts, classes, weights = ([row[at] for row in rows] for at in range(3))
        codes = np.arange(len(rows), dtype=np.uint32)
        return analyzer.count(texts, codes, classes, class_count, np.array(weights), idf, n_jobs)

    def count(cells: list[Any], plan: Any) -> Any:
        rows = [row for row in zip(cells, labels, all_weights, strict=True) if row[0] is not None]
        if plan == "gaussian":
            return _moments(rows, class_count)
        if plan == "density":
            return _histogram(rows)
        if plan == "categorical":
            return count_texts(
                _WHOLE_VALUES, [(category(value) + b"\xff", *rest) for value, *rest in rows]
            )
        return count_texts(plan[0], rows, plan[1])

    totals = count([b""] * len(labels), (_WHOLE_VALUES, None))
    return totals, list(map(count, columns, plans))


def _term(kind: str, *parts: Any) -> Callable[[Any], Row]:
    """A function from a cell that is not missing to its log-likelihood in each class."""
    if kind == "text":
        return parts[0].row  # type: ignore[no-any-return]
    if kind == "categorical":
        return lambda value: parts[0].row_of(_WHOLE_VALUES.counted(category(value) + b"\xff"))
    if kind == "gaussian":
        return lambda value: Row(
            Normals(*parts).log_densities(np.array(float(value))).tolist(), 1, 1
        )
    edges = parts[0].tolist()
    rows = parts[1].reshape(len(edges) + 1, -1).tolist()
    return lambda value: Row(rows[bisect_right(edges, float(value))], 1, 1)


class TableScorer(Decider):
    def __init__(self, terms: list[Any], priors: list[float], n_jobs: int | None) -> None:
        self._terms, self._log_priors = [_term(*term) for term in terms], log_priors(priors)
        self._texts = [parts[0] if kind == "text" else None for kind, *parts in terms]

    def contributions(self, batch: list[Cells], first: int, second: int) -> list[list[Any]]:
        def of_cell(term: Callable[[Any], Row], text: Scorer | None, cell: Any) -> list[Any]:
            if cell is None or (not (row := term(cell)).known and not text):
                return [None]
            if text:
                return text.contributions(cell, first, second)
            return [row.joint[first] - row.joint[second]]

        return list(map(of_cell, self._terms, self._texts, (cells[0] for cells in batch)))

    def _rows(self, batch: list[Cells]) -> list[Row]:
        def row(*cells: Any) -> Row:
            pairs = zip(self._terms, cells, strict=True)
            terms = [term(cell) for term, cell in pairs if cell is not None]
            by_class = zip(self._log_priors, *(term.joint for term in terms), strict=True)
            return Row(
                [math.fsum(each) for each in by_class],
                sum(term.known for term in terms),
                sum(term.coverage for term in terms) / len(cells),
            )

        return list(map(row, *batch))
