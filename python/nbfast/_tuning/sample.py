"""A bounded, seeded sample of labelled rows, which knows how often each of its texts came."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from nbfast._input.labels import Classes
from nbfast._input.targets import Targets

Wholes = NDArray[np.int64]

#: The most rows in a sample, the most rows times classes, and the rows it has room for regardless.
MAX_ROWS, MAX_SCORES, MIN_ROWS = 20_000, 1_000_000, 200


class Copies(NamedTuple):
    """The training rows that have some texts: an entry per text and class, in order of text."""

    #: The text's place in a corpus.
    rows: Wholes
    classes: Wholes
    copies: Wholes
    #: The sum of the copies' sample weights.
    weights: NDArray[np.float64]

    def texts(self) -> NDArray[np.intp]:
        """The number of each entry's text, from 0."""
        return np.unique(self.rows, return_inverse=True)[1]

    def shares(self) -> NDArray[np.float64]:
        """Each entry's share of its text, which is one piece of evidence however often it came."""
        texts = self.texts()
        totals: NDArray[np.float64] = np.maximum(np.bincount(texts, self.weights), 1e-300)
        return self.weights / totals[texts]


class Batch(NamedTuple):
    size: int
    #: Gives the rows at some places, as Python values.
    take: Callable[[list[int]], list[Any]]
    #: For each column of texts, the fingerprints of their features.
    prints: list[Wholes]


class Sample:
    """Which rows it has depends only on their number. Of the others it keeps only fingerprints."""

    def __init__(
        self,
        length: int | None,
        batches: Iterable[Batch],
        y: object,
        sample_weight: object,
        classes: Classes,
    ) -> None:
        limit = max(MIN_ROWS, min(MAX_ROWS, MAX_SCORES // len(classes)))
        targets = Targets(length, y, sample_weight, classes, classes)
        #: The rows as the schema gives them, and their numbers in X.
        self.rows: list[Any] = []
        self.positions: Wholes = np.arange(0)
        random, lots, start, seen = np.random.default_rng(0), np.zeros(0), 0, []
        for size, take, prints in batches:
            codes, places, weights = targets.read(size)
            weights = np.ones(size) if weights is None else weights
            seen.append((np.array(places, np.int64)[codes], weights, *prints))

            held, lots = len(lots), np.r_[lots, random.random(size)]
            kept = np.sort(np.argpartition(lots, min(limit, len(lots)) - 1)[:limit])
            old, new = kept[kept < held], kept[kept >= held] - held
            self.rows = [*map(self.rows.__getitem__, old.tolist()), *take(new.tolist())]
            lots, self.positions = lots[kept], np.r_[self.positions[old], start + new]
            start += size
        targets.finish()
        if not seen:
            raise ValueError("X has no rows; give rows that the model was trained on")
        self._all = [np.concatenate(parts) for parts in zip(*seen, strict=True)]
        self.classes: Wholes = self._all[0][self.positions]
        self.weights: NDArray[np.float64] = self._all[1][self.positions]
        self._class_count = len(classes)

    def copies(self, column: int, rows: Wholes) -> tuple[Copies, Wholes]:
        """The copies of the texts that ``rows`` of the sample have in their ``column``-th text
        column, and the number of each one's text. A text's place is its first among ``rows``.
        """
        classes, weights, prints = *self._all[:2], self._all[2 + column]
        distinct, firsts, numbers = np.unique(
            prints[self.positions[rows]], return_index=True, return_inverse=True
        )
        places = np.minimum(np.searchsorted(distinct, prints), len(distinct) - 1)
        (same,) = np.nonzero(distinct[places] == prints)
        # Fingerprints differ from process to process, so the texts go in order of first row.
        firsts, rank = np.unique(firsts, return_inverse=True)
        keys = rank[places[same]] * self._class_count + classes[same]
        entries, entry, counts = np.unique(keys, return_inverse=True, return_counts=True)
        texts, entry_classes = np.divmod(entries, self._class_count)
        total = np.bincount(entry, weights[same]).astype(float)
        return Copies(firsts[texts], entry_classes, counts, total), rank[numbers]

    def singly(self, rows: Wholes) -> tuple[Copies, Wholes]:
        """Like `copies`, for cells that are left out one at a time."""
        places = np.arange(len(rows))
        return Copies(places, self.classes[rows], np.ones_like(places), self.weights[rows]), places
