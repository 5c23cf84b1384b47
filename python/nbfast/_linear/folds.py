"""Splits the training rows into folds, and picks the rows to score with their fold held out."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nbfast._fitted.sample import MAX_ROWS, MAX_SCORES, position_keys
from nbfast._linear.examples import Examples
from nbfast._terms.term import Floats

FOLDS = 5


class Folds(NamedTuple):
    #: By row.
    numbers: NDArray[np.uint8]
    #: In a random order: one row for each distinct text and class.
    rows: NDArray[np.uint32]
    #: For each of those: its weight as if its text had come once for each of its classes.
    #: Repeats are no more evidence.
    evidence: Floats

    def sample(self, fold_count: int, class_count: int) -> "Folds":
        """With only the rows of the first folds, and no more than can be scored."""
        most = max(200, min(MAX_ROWS, MAX_SCORES // class_count))
        kept = np.flatnonzero(self.numbers[self.rows] < fold_count)[:most]
        return Folds(self.numbers, self.rows[kept], self.evidence[kept])


def split(examples: Examples) -> Folds:
    """The copies of a text stay in one fold, and each class is dealt out evenly."""
    (rows,) = np.nonzero(examples.weights)
    truths, keys = examples.truths[rows].astype(np.intp), examples.fingerprints[rows]
    keys = np.where(keys > 0, keys, position_keys(0, len(rows)))
    _, firsts, groups, copies = np.unique(
        keys, return_index=True, return_inverse=True, return_counts=True
    )
    turns = np.empty(len(firsts), np.intp)
    turns[np.argsort(truths[firsts], kind="stable")] = np.arange(len(firsts))
    numbers = np.full(len(examples.weights), FOLDS, np.uint8)
    numbers[rows] = turns[groups] % FOLDS

    _, firsts, entries = np.unique(
        groups * len(examples.classes) + truths, return_index=True, return_inverse=True
    )
    texts = groups[firsts]
    evidence = np.bincount(entries, examples.weights[rows]) * (np.bincount(texts) / copies)[texts]
    return Folds(numbers, rows[firsts].astype(np.uint32), evidence)
