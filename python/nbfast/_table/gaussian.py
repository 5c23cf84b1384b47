"""A Gaussian column: its counts, and the normal distributions that they give."""

import math
from collections.abc import Sequence
from copy import copy
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from nbfast._table.density import Floats, Steps

#: Added to each variance, as a share of the column's own. It is scikit-learn's ``var_smoothing``.
_VARIANCE_SMOOTHING = 1e-9


class Normals(NamedTuple):
    """A normal distribution for each class."""

    means: Floats
    deviations: Floats

    def term(self) -> tuple[str, Floats, Floats]:
        return "gaussian", self.means, self.deviations

    def log_densities(self, points: Floats) -> Floats:
        with np.errstate(over="ignore"):
            squares = np.minimum(((points - self.means) / self.deviations) ** 2, 1e250)
        logs: Floats = -np.log(self.deviations * math.sqrt(math.tau)) - squares / 2
        return logs

    def cdf(self, points: Floats) -> Floats:
        """P(value < point | class), with a row for each point."""
        with np.errstate(over="ignore"):
            distances = (self.means - points[:, None]) / (self.deviations * math.sqrt(2))
        shares: Floats = np.vectorize(math.erfc, otypes=[float])(distances) / 2
        return shares

    def landmarks(self) -> Floats:
        """Points so close together that no decision region is likely to lie between two."""
        steps = np.r_[np.arange(0, 8, 0.05), np.geomspace(8, 1e6, 100)]
        offsets = np.outer(self.deviations, np.r_[-steps, steps])
        return np.unique(self.means[:, None] + offsets)

    def span(self) -> tuple[float, float]:
        """The stretch that holds nearly all values."""
        reach = 4 * self.deviations
        return float((self.means - reach).min()), float((self.means + reach).max())


class Moments:
    """For each class: the weight of its values, their mean, and their squares about the mean."""

    def __init__(self, table: Floats) -> None:
        self.table = table
        with np.errstate(all="ignore"):
            variances = table[:, 2] / np.where(table[:, 0] > 0, table[:, 0], 1)
            finite = np.isfinite([*table.T, variances]).all() and math.isfinite(self._pooled()[1])
        if not finite:
            raise ValueError("its values are too large for a variance; use the kind 'density'")

    def copy(self) -> "Moments":
        return copy(self)

    def add(self, other: "Moments") -> None:
        (weight, mean, squares), (more, other_mean, other_squares) = self.table.T, other.table.T
        total, distance = weight + more, other_mean - mean
        step = distance * np.divide(more, total, out=np.zeros_like(total), where=total > 0)
        with np.errstate(over="ignore"):
            squares = squares + other_squares + weight * distance * step
        self.table = Moments(np.column_stack([total, mean + step, squares])).table

    def with_classes(self, places: Sequence[int | None], class_count: int) -> "Moments":
        table = np.zeros((class_count, 3))
        table[np.array(places, dtype=np.intp)] = self.table
        return Moments(table)

    def to_arrays(self) -> dict[str, NDArray[Any]]:
        return {"moments": self.table.ravel().view(np.uint64)}

    def _pooled(self) -> tuple[float, float]:
        """The mean and variance of all classes together."""
        weights, means, squares = self.table.T
        if (total := weights.sum()) == 0:
            return 0.0, 0.0
        anchor = means[weights.argmax()]  # so that a constant column has no variance at all
        offsets = np.where(weights > 0, means - anchor, 0)
        offset = (weights * offsets).sum() / total
        return anchor + offset, (squares + weights * (offsets - offset) ** 2).sum() / total

    def distribution(self) -> Normals | Steps:
        mean, variance = self._pooled()
        if _VARIANCE_SMOOTHING * variance == 0:
            return Steps.constant(float(mean), len(self.table))
        return self._normals(*self.table.T)

    def _normals(self, weights: Floats, means: Floats, squares: Floats) -> Normals:
        mean, variance = self._pooled()
        variances = np.divide(squares, weights, out=np.zeros_like(squares), where=weights > 0)
        # A class that has shown no spread borrows the column's: all of it if it has no values,
        # and less with each one that it has.
        variances = np.where(
            np.sqrt(variances) > 1e-15 * np.abs(means), variances, variance / (1 + weights) ** 2
        )
        floor = _VARIANCE_SMOOTHING * variance
        return Normals(np.where(weights > 0, means, mean), np.sqrt(variances + floor))

    def left_out(self, values: Floats, classes: NDArray[np.int64], weights: Floats) -> Floats:
        """The log densities of values that were learned, each without itself in its class."""
        if not isinstance(normals := self.distribution(), Normals):
            return np.zeros((len(values), len(self.table)))
        before, means, squares = self.table[classes].T
        rest = np.where(before - weights > 1e-9 * before, before - weights, 0)
        steps = (values - means) * np.divide(weights, rest, out=np.zeros_like(rest), where=rest > 0)
        left = squares - before * (values - means) * steps
        own = self._normals(rest, means - steps, np.where(left > 1e-9 * squares, left, 0))
        scores = normals.log_densities(values[:, None])
        scores[np.arange(len(values)), classes] = own.log_densities(values)
        return scores
