"""Counting the columns of a table."""

import struct
from collections import Counter
from functools import reduce
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from nbfast._limits import MAX_BINS
from nbfast._reference.counts import RunningCounts, count_features, count_texts, examples
from nbfast._reference.input import Cells, category
from nbfast._reference.likelihood import ONE

if TYPE_CHECKING:
    from nbfast._native import _Labels


def _plus(first: list[float], second: list[float]) -> list[float]:
    """Each is a weight, a mean, and the squares about the mean."""
    weight, distance = first[0] + second[0], second[1] - first[1]
    step = distance * (second[0] / weight if weight > 0 else 0)
    return [weight, first[1] + step, first[2] + second[2] + first[0] * distance * step]


def pool_moments(table: NDArray[np.float64]) -> NDArray[np.float64]:
    sums = [reduce(_plus, column, [0.0] * 3) for column in table.swapaxes(0, 1).tolist()]
    return np.reshape(sums, (-1, 3))


def _moments(rows: list[tuple[Any, int, float]], class_count: int) -> NDArray[np.float64]:
    table = [[0.0] * 3] * class_count
    for value, label, given in rows:
        if weight := int(given * ONE) / ONE:
            table[label] = _plus(table[label], [weight, float(value), 0.0])
    return np.reshape(table, (-1, 3))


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
    columns: list[Cells], counters: list[Any], labels: "_Labels", n_jobs: object
) -> tuple[RunningCounts, list[Any]]:
    codes, places, class_count, weights = labels

    def count(cells: Cells, counter: Any) -> Any:
        rows = [row for row in examples(cells, labels) if row[0] is not None]
        if counter == "moments":
            return _moments(rows, class_count)
        if counter == "histogram":
            return _histogram(rows)
        if counter == "categories":
            return count_features([([category(x)], c, w) for x, c, w in rows], class_count)
        present = np.array([cell is not None for cell in cells], bool)
        some = codes[present], places, class_count, None if weights is None else weights[present]
        return count_texts([row[0] for row in rows], counter[0], counter[1], some, n_jobs)

    return count_features(examples([[]] * len(codes), labels), class_count), list(
        map(count, columns, counters)
    )
