"""Naive Bayes, as in the textbook."""

import math
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from math import fsum, log
from typing import Any

import numpy as np
from numpy.typing import NDArray

#: A count of one, in the units that counts are kept in.
ONE = 2**64


def log_priors(priors: list[float]) -> list[float]:
    total = fsum(priors)
    return [log(prior / total) if prior > 0 else -math.inf for prior in priors]


class Decider(ABC):
    """Derives each kind of result from the joint log-probabilities."""

    @abstractmethod
    def _joints(self, batch: Any) -> Iterable[list[float]]: ...

    def predict(self, batch: Any) -> NDArray[np.uint32]:
        return np.array([joint.index(max(joint)) for joint in self._joints(batch)], np.uint32)

    def score(self, batch: Any, output: str, out: NDArray[np.float64]) -> None:
        for row, scores in enumerate(self._joints(batch)):
            if output != "joint":
                top = max(scores)
                log_total = log(fsum(math.exp(score - top) for score in scores))
                scores = [score - top - log_total for score in scores]
            out[row] = list(map(math.exp, scores)) if output == "probability" else scores


class Scorer(Decider):
    def __init__(
        self,
        bag: Callable[[str | bytes], Mapping[str, int]],
        values: Callable[[Mapping[str, int]], dict[str, float]],
        vocabulary: set[str],
        cells: Counter[tuple[str, int]],
        weights: Counter[int],
        scales: list[float],
        variant: str,
        alpha: float,
        priors: list[float] | None,
    ) -> None:
        self._values, self._cells, self._weights, self._scales = values, cells, weights, scales
        self._variant, self._alpha, self._size = variant, alpha, len(vocabulary)
        self._bag, self._classes = bag, range(len(scales))
        features_of: list[list[str]] = [[] for _ in scales]
        for feature, c in cells:
            if feature in vocabulary:
                features_of[c].append(feature)
        self._masses = [fsum(self._count(f, c) for f in features_of[c]) for c in self._classes]
        self._mass = fsum(self._masses)

        #: The joint scores of a document with no features.
        self._empty = [0.0] * len(scales) if priors is None else log_priors(priors)
        if variant == "bernoulli":
            for c, features in enumerate(features_of):
                self._empty[c] += fsum(self._log_absent(cells[f, c], c) for f in features)
                self._empty[c] += (self._size - len(features)) * self._log_absent(0, c)

    def _count(self, feature: str, c: int) -> float:
        return self._scales[c] * (self._cells[feature, c] / ONE)

    def _log_share(self, count: int, c: int) -> float:
        """The smoothed share that ``count`` is of the documents of a class."""
        part, whole = (self._scales[c] * (n / ONE) for n in (count, self._weights[c]))
        return log((part + self._alpha) / (whole + 2 * self._alpha))

    def _log_absent(self, count: int, c: int) -> float:
        return self._log_share(max(self._weights[c] - count, 0), c)

    def _feature_weights(self, feature: str) -> list[float]:
        """What one occurrence of a feature adds to the score of each class."""
        alpha, smoothing = self._alpha, self._alpha * self._size
        if self._variant == "bernoulli":  # it is present rather than absent
            cells = [self._cells[feature, c] for c in self._classes]
            return [self._log_share(n, c) - self._log_absent(n, c) for c, n in enumerate(cells)]
        counts = [self._count(feature, c) for c in self._classes]
        pairs = zip(counts, self._masses, strict=True)
        if self._variant == "multinomial":
            return [log((n + alpha) / (mass + smoothing)) for n, mass in pairs]
        total = fsum(counts)
        return [-log((total - n + alpha) / (self._mass - mass + smoothing)) for n, mass in pairs]

    def joint_of(self, bag: Mapping[str, int]) -> list[float]:
        rows = [[x * w for w in self._feature_weights(f)] for f, x in self._values(bag).items()]
        return [fsum(terms) for terms in zip(self._empty, *rows, strict=True)]

    def joint(self, document: str | bytes) -> list[float]:
        return self.joint_of(self._bag(document))

    def _joints(self, batch: list[str | bytes]) -> Iterable[list[float]]:
        return map(self.joint, batch)

    def predict_one(self, text: str | bytes) -> int:
        return int(self.predict([text])[0])
