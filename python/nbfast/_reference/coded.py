"""The terms that give each cell one id: 0 if it is unknown, 1 if it is missing, and so on."""

from bisect import bisect_right
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nbfast._reference.linear import Ids, Singles, Sparse, as_rows

UNKNOWN, MISSING, FIRST = 0, 1, 2


def bin_id(edges: list[float], number: Any) -> int:
    return FIRST + bisect_right(edges, float(number))


def bin_ids(edges: NDArray[np.float64], numbers: NDArray[np.float64]) -> Ids:
    starts = edges.tolist()
    return np.array([MISSING if np.isnan(x) else bin_id(starts, x) for x in numbers], np.uint32)


def coder(of_value: Callable[[Any], int], weights: Sparse) -> Callable[[Any], int]:
    """Being missing is unknown, unless it has weights."""
    missing = MISSING if weights[0][MISSING] else UNKNOWN
    return lambda cell: missing if cell is None else of_value(cell)


def centered(weights: Sparse, mean: Singles) -> Callable[[int], list[float]]:
    """What gives the weights of an id by class, less their mean."""
    by_id = as_rows(weights)
    return lambda id: list(np.bincount(*by_id[id], minlength=len(mean)) - mean)
