"""Splits the training rows into folds, and picks the rows to score with their fold held out."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nbfast._fitted.sample import MAX_ROWS, most_rows, position_keys
from nbfast._input.label_sets import LabelSets
from nbfast._linear.examples import Examples
from nbfast._terms.term import Floats

FOLDS = 5
#: Past this many rows, chance deals the classes out evenly enough, and most need not be sorted.
_MANY_ROWS = 10 * MAX_ROWS
#: Beside numbers or categories, a text that comes more often than this is a stock phrase. Its rows
#: are no copies of each other.
_STOCK_PHRASE = 20


class Folds(NamedTuple):
    #: By row. One that weighs nothing is in no fold, and has the number `FOLDS`.
    numbers: NDArray[np.uint8]
    #: In a random order: one row for each distinct text and class.
    rows: NDArray[np.uint32]
    #: For each of those: its weight as if its text had come once for each of its classes. Repeats
    #: are no more evidence.
    evidence: Floats

    def sample(self, fold_count: int, class_count: int) -> "Folds":
        """With only the rows of the first folds, and no more than can be scored."""
        kept = np.flatnonzero(self.numbers[self.rows] < fold_count)[: most_rows(class_count)]
        return Folds(self.numbers, self.rows[kept], self.evidence[kept])


def split(examples: Examples) -> Folds:
    """The copies of a text stay in one fold, and each class is dealt out evenly."""
    weights, keys = examples.weights, _keys(examples)
    numbers = np.where(weights > 0, (keys >> np.uint64(8)) % np.uint64(FOLDS), FOLDS).astype(
        np.uint8
    )
    (rows,) = np.nonzero(weights)
    if len(rows) > _MANY_ROWS:
        rows = rows[keys[rows] <= np.partition(keys[rows], _MANY_ROWS // 2)[_MANY_ROWS // 2]]
    answers = _answers(examples.truths.of_rows(rows), len(examples.classes))

    _, firsts, texts, copies = np.unique(
        keys[rows], return_index=True, return_inverse=True, return_counts=True
    )
    turns = np.empty(len(firsts), np.intp)
    turns[np.argsort(answers[firsts], kind="stable")] = np.arange(len(firsts))
    numbers[rows] = turns[texts] % FOLDS

    _, firsts, entries = np.unique(
        texts * (answers.max() + 1) + answers, return_index=True, return_inverse=True
    )
    texts = texts[firsts]
    evidence = np.bincount(entries, weights[rows]) * (np.bincount(texts) / copies)[texts]
    return Folds(numbers, rows[firsts].astype(np.uint32), evidence)


def _keys(examples: Examples) -> NDArray[np.uint64]:
    """By row: a pseudo-random number that it shares only with its copies."""
    keys = examples.fingerprints
    is_own = keys == 0
    if len(examples.schema.texts) < len(examples.schema.terms) and not is_own.all():
        _, texts, copies = np.unique(keys, return_inverse=True, return_counts=True)
        is_own |= copies[texts] > _STOCK_PHRASE
    return np.where(is_own, position_keys(0, len(keys)), keys)


def _answers(truths: LabelSets, class_count: int) -> NDArray[np.intp]:
    """By row: a number that it shares with the rows that have just the same classes."""
    if (truths.counts == 1).all():
        return truths.classes
    sums = np.zeros(len(truths.counts), np.uint64)
    np.add.at(sums, truths.entry_rows(), position_keys(0, class_count)[truths.classes])
    return np.unique(sums, return_inverse=True)[1]
