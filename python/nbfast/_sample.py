"""A bounded, seeded sample of labelled rows, which knows how often each of its texts came."""

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ._labels import Classes
from ._targets import Targets

if TYPE_CHECKING:
    from ._schema import Schema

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


class Sample:
    """Which rows it has depends only on their number. Of the others it keeps only fingerprints."""

    def __init__(
        self, schema: "Schema", X: object, y: object, sample_weight: object, classes: Classes
    ) -> None:
        limit = max(MIN_ROWS, min(MAX_ROWS, MAX_SCORES // len(classes)))
        source, random = schema.open(X), np.random.default_rng(0)
        targets = Targets(source.length, y, sample_weight, classes, classes)
        #: The rows as the schema gives them, and their numbers in X.
        self.rows: list[Any] = []
        self.positions: Wholes = np.arange(0)
        lots, batches = np.zeros(0), []
        while True:
            start = source.position
            take, texts = schema.read_to_sample(source)
            if (size := source.position - start) == 0:
                break
            codes, places, weights = targets.read(size)
            prints = [np.fromiter(map(hash, column), np.int64, size) for column in texts]
            weights = np.ones(size) if weights is None else weights
            batches.append((np.array(places, np.int64)[codes], weights, *prints))

            held, lots = len(lots), np.r_[lots, random.random(size)]
            kept = np.sort(np.argpartition(lots, min(limit, len(lots)) - 1)[:limit])
            old, new = kept[kept < held], kept[kept >= held] - held
            self.rows = [*map(self.rows.__getitem__, old.tolist()), *take(new.tolist())]
            lots, self.positions = lots[kept], np.r_[self.positions[old], start + new]
        targets.finish()
        if not batches:
            raise ValueError("X has no rows; give rows that the model was trained on")
        self._all = [np.concatenate(parts) for parts in zip(*batches, strict=True)]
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
