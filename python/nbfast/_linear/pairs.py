"""Finds the pairs of columns that say more together than they do apart.

A model of single columns scores rows that it has not learned. If its errors differ between the
cells of a table of two columns by more than chance, the pair can mend them (Lou et al. 2013).
"""

from itertools import combinations
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nbfast._linear.cells import EncodedCells, Pair
from nbfast._linear.sparse import Ids, one_feature_each
from nbfast._terms.term import Floats

#: The most columns whose pairs are tried, the most classes that judge them, and the most pairs.
_MOST_COLUMNS, _MOST_CLASSES, _MOST_PAIRS = 32, 6, 16
#: The errors of a cell are averaged with this many of zero.
_PSEUDO_ROWS = 10
#: A pair must gain this many standard deviations more than chance would.
_CLEAR_LEAD = 3.0
#: The value of the feature that a pair's id is.
_PAIR_VALUE = 0.5


def promising_pairs(
    levels: dict[int, Ids], scores: Floats, truths: NDArray[np.bool_], weights: Floats
) -> list[tuple[int, int]]:
    """The keys of the best pairs of ``levels``, which are by row. The rest are by row and class."""
    if len(levels) > _MOST_COLUMNS:  # keep those that move the scores most
        spreads = {key: _spread(each, scores) for key, each in levels.items()}
        kept = sorted(sorted(levels, key=lambda key: -spreads[key])[:_MOST_COLUMNS])
        levels = {key: levels[key] for key in kept}
    pairs = list(combinations(levels, 2))
    gains, variances = np.zeros(len(pairs)), np.zeros(len(pairs))
    for place in np.argsort(-truths.sum(axis=0), kind="stable")[:_MOST_CLASSES]:
        # The gradient of the squared hinge, at the rows whose margin falls short.
        signs = np.where(truths[:, place], 1.0, -1.0)
        (rows,) = np.nonzero(signs * scores[:, place] < 1)
        errors = weights[rows] * (signs - scores[:, place])[rows]
        columns: dict[int, Any] = {key: each[rows].astype(np.intp) for key, each in levels.items()}
        width, squares = max(int(each.max()) for each in levels.values()) + 1, errors**2
        firsts, prior = (
            {key: each * width for key, each in columns.items()},
            _PSEUDO_ROWS * squares.sum() / max(len(rows), 1) + 1e-12,
        )
        for at, (first, second) in enumerate(pairs):
            cells = firsts[first] + columns[second]
            sums, noises = np.bincount(cells, errors), np.bincount(cells, squares)
            # By chance a sum has the variance ``noise``, and so its square has ``2 * noise**2``.
            chance = noises / (noises + prior)
            gains[at] += np.sum(sums**2 / (noises + prior) - chance)
            variances[at] += 2 * np.sum(chance**2)
    (clear,) = np.nonzero(gains > _CLEAR_LEAD * np.sqrt(variances))
    return [pairs[at] for at in clear[np.argsort(-gains[clear], kind="stable")][:_MOST_PAIRS]]


def _spread(levels: Ids, scores: Floats) -> float:
    """How much of the variance of the first few classes' scores lies between the levels."""
    counts, centered = np.maximum(np.bincount(levels), 1), (scores - scores.mean(axis=0)).T
    return sum(
        float(np.sum(np.bincount(levels, x) ** 2 / counts)) for x in centered[:_MOST_CLASSES]
    )


def encode_pair(terms: tuple[int, int], first: EncodedCells, second: EncodedCells) -> EncodedCells:
    pair = Pair(terms, (first.levels * (second.levels.max() + 1) + 1, second.levels))
    ids = pair.parts[0][first.ids] + pair.parts[1][second.ids]
    return EncodedCells(pair, ids, one_feature_each(pair.id_limit, _PAIR_VALUE), ids[:0])
