"""Naive Bayes, as in the textbook."""

import math
from collections import Counter
from collections.abc import Mapping
from math import fsum, log
from typing import Any

import numpy as np

from nbfast._reference.features import feature_values

#: A count of one, in the units that counts are kept in.
ONE = 2**64


def log_priors(priors: list[float]) -> Any:
    total = fsum(priors)
    return np.array([log(prior / total) if prior > 0 else -math.inf for prior in priors])


def count_frequencies(
    cells: Counter[tuple[str, int]], vocabulary: set[str], class_count: int
) -> list[Counter[int]]:
    """By class, how many features have each count."""
    frequencies = [Counter({0: len(vocabulary)}) for _ in range(class_count)]
    for (feature, c), count in cells.items():
        if feature in vocabulary:
            frequencies[c][count] += 1
            frequencies[c][0] -= 1
    return frequencies


class Likelihood:
    """``ln P(document | class)``, as the weights of features. ``cells`` has the counts by feature
    and class, and ``weights`` those of the classes.
    """

    def __init__(
        self,
        options: Any,
        idf: Any,
        vocabulary: set[str],
        cells: Any,
        frequencies: Any,
        weights: Any,
    ) -> None:
        self._variant, self._weighting, self._sublinear, self._alpha, _, scales = options
        self._idf, self.vocabulary, self._cells, self._weights = idf, vocabulary, cells, weights
        self._classes = range(len(frequencies))
        self._scales: list[float] = scales or [1.0] * len(frequencies)
        self._totals = [
            scale * (sum(count * n for count, n in each.items()) / ONE)
            for scale, each in zip(self._scales, frequencies, strict=True)
        ]
        self.constant = [
            fsum(n * self._log_absent(count, c) for count, n in frequencies[c].items())
            if self._variant == "bernoulli"
            else 0.0
            for c in self._classes
        ]

    def values(self, bag: Mapping[str, int]) -> dict[str, float]:
        return feature_values(bag, self._weighting, self._sublinear, self._idf)

    def _count(self, feature: str, c: int) -> Any:
        return self._scales[c] * (self._cells[feature, c] / ONE)

    def _log_share(self, count: int, c: int) -> float:
        """The smoothed share that ``count`` is of the documents of a class."""
        part, whole = (self._scales[c] * (n / ONE) for n in (count, self._weights[c]))
        return log((part + self._alpha) / (whole + 2 * self._alpha))

    def _log_absent(self, count: int, c: int) -> float:
        return self._log_share(max(self._weights[c] - count, 0), c)

    def weights(self, feature: str) -> list[float]:
        """What one occurrence of a feature adds to the score of each class."""
        alpha, smoothing = self._alpha, self._alpha * len(self.vocabulary)
        if self._variant == "bernoulli":  # it is present rather than absent
            cells = [self._cells[feature, c] for c in self._classes]
            return [self._log_share(n, c) - self._log_absent(n, c) for c, n in enumerate(cells)]
        counts = [self._count(feature, c) for c in self._classes]
        pairs = zip(counts, self._totals, strict=True)
        if self._variant == "multinomial":
            return [log((n + alpha) / (total + smoothing)) for n, total in pairs]
        everywhere, all_totals = fsum(counts), fsum(self._totals)
        return [
            -log((everywhere - n + alpha) / (all_totals - total + smoothing)) for n, total in pairs
        ]
