"""Naive Bayes, as in the textbook."""

import math
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable, Mapping
from copy import copy
from math import fsum, log
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from nbfast._tuning.temperature import Temperature

if TYPE_CHECKING:
    from nbfast._reference.counts import Analyzer

#: A count of one, in the units that counts are kept in.
ONE = 2**64


def log_priors(priors: list[float]) -> list[float]:
    total = fsum(priors)
    return [log(prior / total) if prior > 0 else -math.inf for prior in priors]


class Row(NamedTuple):
    joint: list[float]
    #: The number of its known features and cells, and their share.
    known: float
    coverage: float


class Decider(ABC):
    """Derives each kind of result from the joint log-probabilities."""

    _calibration: tuple[Temperature, list[float]] | None = None

    @abstractmethod
    def _rows(self, batch: Any) -> Iterable[Row]: ...

    def calibrated(self, temperature: Temperature, shift: list[float]) -> Self:
        other = copy(self)
        other._calibration = temperature, shift
        return other

    def _joint(self, row: Row) -> list[float]:
        if self._calibration is None:
            return row.joint
        temperature, shift = self._calibration
        joint = np.array(row.joint) / temperature.of(np.array([row.joint]), np.array([row.known]))
        return list((joint + (shift or 0)).tolist())

    def _log_probabilities(self, row: Row) -> list[float]:
        top = max(scores := self._joint(row))
        log_total = log(fsum(math.exp(score - top) for score in scores))
        return [score - top - log_total for score in scores]

    def predict(self, batch: Any) -> NDArray[np.uint32]:
        joints = map(self._joint, self._rows(batch))
        return np.array([joint.index(max(joint)) for joint in joints], np.uint32)

    def score(self, batch: Any, output: str, out: NDArray[np.float64]) -> None:
        for at, row in enumerate(self._rows(batch)):
            scores = self._joint(row) if output == "joint" else self._log_probabilities(row)
            out[at] = list(map(math.exp, scores)) if output == "probability" else scores

    def rank(self, batch: Any, out: NDArray[np.float64]) -> None:
        for at, row in enumerate(self._rows(batch)):
            joint, logs = self._joint(row), self._log_probabilities(row)
            best = sorted(range(len(joint)), key=lambda c: -joint[c])[: out.shape[1] // 2]
            out[at] = [row.coverage, *(part for c in best for part in (c, math.exp(logs[c])))]


class Scorer(Decider):
    def __init__(
        self,
        analyzer: "Analyzer",
        idf: Mapping[str, float] | None,
        vocabulary: set[str],
        cells: Counter[tuple[str, int]],
        tallies: list[Counter[int]],
        weights: Counter[int],
        scales: list[float],
        variant: str,
        alpha: float,
        priors: list[float] | None = None,
    ) -> None:
        self._analyzer, self._idf, self._vocabulary = analyzer, idf, vocabulary
        self._cells, self._weights, self._scales = cells, weights, scales
        self._variant, self._alpha, self._size = variant, alpha, len(vocabulary)
        self._classes = range(len(scales))
        self._masses = [
            scale * (sum(count * features for count, features in tally.items()) / ONE)
            for scale, tally in zip(scales, tallies, strict=True)
        ]
        self._mass = fsum(self._masses)

        #: The joint scores of a document with no features.
        self._empty = [0.0] * len(scales) if priors is None else log_priors(priors)
        if variant == "bernoulli":
            for c, tally in enumerate(tallies):
                self._empty[c] += fsum(n * self._log_absent(count, c) for count, n in tally.items())

    @staticmethod
    def tally(
        cells: Counter[tuple[str, int]], vocabulary: set[str], class_count: int
    ) -> list[Counter[int]]:
        """By class, how many features have each count."""
        tallies = [Counter({0: len(vocabulary)}) for _ in range(class_count)]
        for (feature, c), count in cells.items():
            if feature in vocabulary:
                tallies[c][count] += 1
                tallies[c][0] -= 1
        return tallies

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

    def _known(self, bag: Mapping[str, int]) -> dict[str, int]:
        return {feature: n for feature, n in bag.items() if feature in self._vocabulary}

    def joint_of(self, known: Mapping[str, int]) -> list[float]:
        values = self._analyzer.values(known, self._idf)
        rows = [[x * w for w in self._feature_weights(f)] for f, x in values.items()]
        return [fsum(terms) for terms in zip(self._empty, *rows, strict=True)]

    def row_of(self, features: list[str]) -> Row:
        known = self._known(Counter(features))
        count = sum(known.values())
        return Row(self.joint_of(known), count, count / max(len(features), 1))

    def row(self, document: str | bytes) -> Row:
        return self.row_of(self._analyzer.counted(document))

    def _rows(self, batch: list[str | bytes]) -> Iterable[Row]:
        return map(self.row, batch)

    def contributions(self, text: str | bytes, first: int, second: int) -> list[float | None]:
        features = self._analyzer.counted(text)
        known, shares = self._known(Counter(features)), {}
        for feature, value in self._analyzer.values(known, self._idf).items():
            weights = self._feature_weights(feature)
            shares[feature] = (weights[first] - weights[second]) * value / known[feature]
        return list(map(shares.get, features))

    def predict_one(self, text: str | bytes) -> int:
        return int(self.predict([text])[0])
