"""Counting and scoring the columns of a table."""

import math
import struct
from bisect import bisect_right
from collections import Counter
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._density import MAX_BINS
from .._normalize import as_str, encode
from .._text_options import AnalyzerOptions
from .counts import Analyzer, Counts
from .input import Cells
from .scorer import ONE, Decider, log_priors

#: Counts documents that are one given token each.
_WHOLE_VALUES = Analyzer(
    AnalyzerOptions("given", "word", (1, 1), False, None, 1, (), None, "count", False, False)
)


def _category(value: Any) -> bytes:
    """A cell as a document of one token."""
    if isinstance(value, bytes) and encode(as_str(value)) != value:
        return b"\0x%s\xff" % value.hex().encode()
    if isinstance(value, str | bytes):
        return encode(as_str(value)) + b"\xff"
    if value == int(value) and abs(value) < 2**127:
        return b"%d\xff" % value
    return b"\0%s\xff" % struct.pack(">d", value).hex().encode()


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
            return count_texts(_WHOLE_VALUES, [(_category(value), *rest) for value, *rest in rows])
        return count_texts(plan[0], rows, plan[1])

    totals = count([b""] * len(labels), (_WHOLE_VALUES, None))
    return totals, list(map(count, columns, plans))


def _term(kind: str, *parts: Any) -> Callable[[Any], list[float]]:
    """A function from a cell that is not missing to its log-likelihood in each class."""
    if kind == "text":
        return parts[0].joint  # type: ignore[no-any-return]
    if kind == "categorical":
        return lambda value: parts[0].joint_of(_WHOLE_VALUES.bag(_category(value)))
    first, second = (part.tolist() for part in parts)
    if kind == "density":
        rows = np.reshape(second, (len(first) + 1, -1)).tolist()
        return lambda value: rows[bisect_right(first, float(value))]

    def normal(value: float, mean: float, deviation: float) -> float:
        distance = (value - mean) / deviation
        return -math.log(deviation * math.sqrt(math.tau)) - min(distance * distance, 1e250) / 2

    return lambda value: [normal(value, *class_) for class_ in zip(first, second, strict=True)]


class TableScorer(Decider):
    def __init__(self, terms: list[Any], priors: list[float], n_jobs: int | None) -> None:
        self._terms, self._log_priors = [_term(*term) for term in terms], log_priors(priors)

    def _joints(self, batch: list[Cells]) -> list[list[float]]:
        def joint(*cells: Any) -> list[float]:
            pairs = zip(self._terms, cells, strict=True)
            terms = [term(cell) for term, cell in pairs if cell is not None]
            return [math.fsum(each) for each in zip(self._log_priors, *terms, strict=True)]

        return list(map(joint, *batch))
