"""A linear support vector machine for each class against the rest.

With ``y = ±1`` and ``s`` the scale of each feature, each one minimizes

    ½ Σ w² / s + Σ C × sample weight × max(0, 1 − y w·x)²

by dual coordinate descent (Hsieh et al. 2008). A lane is one class, under one candidate's options,
with one fold held out. Arrays have a column for each lane, so one visit to a row serves them all.
"""

from collections.abc import Callable
from itertools import pairwise, product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nbfast._values.problem import Problem

Floats = NDArray[np.float64]
Singles = NDArray[np.float32]
Ids = NDArray[np.uint32]
#: The number of each row's entries; and by entry, its column and its value.
Sparse = tuple[Ids, Ids, Singles]

#: The most features, or rows, times the lanes that are solved at once.
_MAX_CELLS = 1 << 22


class SparseRows(list[tuple[Ids, Any]]):
    """Each row's columns, and their values."""


def as_rows(matrix: Sparse) -> SparseRows:
    counts, columns, values = matrix
    ends = [0, *counts.cumsum().tolist()]
    return SparseRows((columns[start:end], values[start:end]) for start, end in pairwise(ends))


def as_sparse(rows: list[Any]) -> Sparse:
    counts = np.array([len(columns) for columns, _ in rows], np.uint32)
    columns, values = (np.concatenate([[], *(row[half] for row in rows)]) for half in (0, 1))
    return counts, columns.astype(np.uint32), values.astype(np.float32)


class Design:
    """Training rows as vectors of features: the sum over terms of ``vector @ expansion``."""

    def __init__(self, terms: list[tuple[Any, Sparse]], rows: int, width: int, n_jobs: object):
        self._width, self._expansions = width, [expansion for _, expansion in terms]
        self._rows, by_id = SparseRows(), list(map(as_rows, self._expansions))
        for row in range(rows):
            parts = [
                (expansion[id][0], value * expansion[id][1])
                for (vectors, _), expansion in zip(terms, by_id, strict=True)
                for id, value in zip(*_vector(vectors, row), strict=True)
            ]
            _, columns, values = as_sparse(parts)
            features, places = np.unique(columns[values > 0], return_inverse=True)
            self._rows.append((features, np.bincount(places, values[values > 0])))

    @staticmethod
    def plain(rows: SparseRows, width: int) -> "Design":
        design = Design([], 0, width, None)
        design._rows = rows
        return design

    def size(self) -> int:
        return sum(len(features) for features, _ in self._rows)

    def solve(
        self, problem: Problem, show: Callable[[float], None], n_jobs: object
    ) -> tuple[Singles, list[tuple[Singles, Sparse]]]:
        shape = len(problem.candidates), len(problem.scored), problem.class_count
        scores, kept = np.zeros(shape, np.float32), []
        # The fold after the last stands for holding none out.
        folds = range(problem.fold_count + problem.wants_weights)
        lanes = np.array(list(product(folds, range(shape[0]), range(shape[2]))))
        step = max(1, _MAX_CELLS // max(self._width, len(self._rows), 1))
        for first in range(0, len(lanes), step):
            held_out, candidates, classes = lanes[first : first + step].T

            def show_part(done: float, first: int = first, count: int = len(classes)) -> None:
                show((first + done * count) / len(lanes))

            weights, bias = self._learn(problem, held_out, candidates, classes, show_part)
            for place, row in enumerate(problem.scored):
                (features, x), own = self._rows[row], held_out == problem.folds[row]
                scores[candidates[own], place, classes[own]] = (x @ weights[features] + bias)[own]
            for lane in np.flatnonzero(held_out == problem.fold_count):
                kept.append((bias[lane], *_largest(self._folded(weights[:, lane]), problem)))
        ids = sum(len(counts) for counts, _, _ in self._expansions) or self._width
        starts = range(0, len(kept), problem.class_count)
        return scores, [_by_id(kept[start : start + problem.class_count], ids) for start in starts]

    def _learn(
        self,
        problem: Problem,
        held_out: Any,
        candidates: Any,
        classes: Any,
        show: Callable[[float], None],
    ) -> tuple[Floats, Floats]:
        """The weights by feature and lane, and the bias by lane.

        Each row has an ``α ≥ 0``, and ``w = s Σ α y x``. With ``d = 1 / (2 C × sample weight)``, a
        visit sets ``α ← max(0, α − step × (y w·x − 1 + d α) / (Σ s x² + d))``.
        """
        C, scaling = np.array(problem.candidates, float)[candidates].T
        is_held_out = (problem.folds[:, None] == held_out) & (held_out < problem.fold_count)
        sample_weights = np.where(is_held_out, 0, problem.weights[:, None].astype(float))
        y = np.full(sample_weights.shape, -1.0)
        for row, (start, end) in enumerate(pairwise(problem.class_starts)):
            for label in problem.classes[start:end]:
                y[row, classes == label] = 1
        scales = 1 - scaling + scaling * self._bayes_scales(problem, sample_weights, y > 0)

        weights, bias, alphas = np.zeros_like(scales), np.zeros(len(C)), np.zeros_like(y)
        is_active, d = sample_weights > 0, 0.5 / np.maximum(C * sample_weights, 1e-30)
        for visit, row in enumerate(problem.visits.tolist()):
            done, (features, x) = visit / len(problem.visits), self._rows[row]
            if visit % 1024 == 0:
                show(done)
            step, scaled = 1 + (problem.last_step - 1) * done, scales[features] * x[:, None]
            gradient = y[row] * (x @ weights[features] + bias) - 1 + d[row] * alphas[row]
            change = -step * gradient / (x @ scaled + problem.bias_scale + d[row])
            change = np.maximum(change, -alphas[row]) * is_active[row]
            alphas[row] += change
            weights[features] += scaled * (y[row] * change)
            bias += problem.bias_scale * y[row] * change
        return weights, bias

    def _bayes_scales(self, problem: Problem, sample_weights: Floats, is_own: Any) -> Floats:
        """By feature and lane, ``|r|^1.5`` over its mean (Wang and Manning 2012).

        If a feature is in ``p`` rows of the class and in ``q`` others, and the class has the share
        ``π`` of all the rows' features, then ``r = ln((p / π + 2) / (q / (1 − π) + 2))``. The mean
        weighs each feature by its squared values.
        """
        unit = np.count_nonzero(problem.weights) / problem.weights.sum(dtype=float)
        p, q = np.zeros((2, self._width, is_own.shape[1]))
        squares = np.zeros(self._width)
        for row, (features, x) in enumerate(self._rows):
            p[features] += unit * sample_weights[row] * is_own[row]
            q[features] += unit * sample_weights[row] * ~is_own[row]
            squares[features] += unit * problem.weights[row] * x**2
        share = (p.sum(axis=0) + 1) / ((p + q).sum(axis=0) + 2)
        powers = np.abs(np.log((p / share + 2) / (q / (1 - share) + 2))) ** 1.5
        mean = squares @ powers / (squares.sum() or 1)
        scales: Floats = powers / np.maximum(mean, 1e-6)
        return scales

    def _folded(self, weights: Floats) -> Floats:
        """From the weights of features to those of the ids of all terms."""
        by_term = [
            np.bincount(np.arange(len(counts)).repeat(counts), x * weights[features], len(counts))
            for counts, features, x in self._expansions
        ]
        return np.concatenate(by_term, dtype=float) if by_term else weights


def _vector(vectors: Any, row: int) -> tuple[Any, Any]:
    if isinstance(vectors, tuple):
        rows, first = vectors
        ids, values = rows[first + row]
        return ids.tolist(), values.tolist()
    return [vectors[row]], [1]


def _largest(weights: Floats, problem: Problem) -> tuple[Any, Floats]:
    """The ids and the weights that a class keeps."""
    sizes = np.abs(weights)
    (ids,) = np.nonzero(sizes > problem.negligible * sizes.max(initial=0))
    ids = ids[np.argsort(-sizes[ids], kind="stable")[: problem.most_weights]]
    return ids, weights[ids]


def _by_id(by_class: list[Any], id_count: int) -> tuple[Singles, Sparse]:
    """From each class's bias, ids and weights, to all biases and a row of weights for each id."""
    counts, ids, weights = as_sparse([each[1:] for each in by_class])
    classes, order = (
        np.arange(len(counts), dtype=np.uint32).repeat(counts),
        ids.argsort(kind="stable"),
    )
    by_id = np.bincount(ids, minlength=id_count).astype(np.uint32), classes[order], weights[order]
    return np.array([bias for bias, _, _ in by_class], np.float32), by_id
