"""A sum of terms, and what is derived from it. Nothing here knows how weights were learned."""

import math
from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Iterator
from math import fsum, log
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from nbfast._reference.features import Analyzer
from nbfast._reference.input import Documents, category

Floats = NDArray[np.float64]


class Scored(NamedTuple):
    """What a term makes of one cell."""

    constant: list[float]
    #: Each time that a known feature comes: its name, and what it adds to each class.
    parts: list[tuple[str, list[float]]]
    coverage: float


class FrozenTerm:
    def __init__(self, score: Callable[[Any], Scored]) -> None:
        self.score = score

    @staticmethod
    def of_features(weights: Any, analyzer: Analyzer | None) -> "FrozenTerm":
        """For text or, with no analyzer, for a category. Over the features in ``vocabulary``,
        ``score[c] = constant[c] + sum(values(bag)[f] * weights(f)[c])``.
        """

        def score(cell: Any) -> Scored:
            names = analyzer.features(cell) if analyzer else [category(cell)]
            features = analyzer.counted(cell) if analyzer else names
            bag = Counter(feature for feature in features if feature in weights.vocabulary)
            values = weights.values(bag).items()
            rows = {f: [weight * x / bag[f] for weight in weights.weights(f)] for f, x in values}
            parts = [(name, rows[f]) for name, f in zip(names, features, strict=True) if f in rows]
            return Scored(weights.constant, parts, len(parts) / max(len(features), 1))

        return FrozenTerm(score)

    @staticmethod
    def gaussian(means: Floats, deviations: Floats) -> "FrozenTerm":
        def score(cell: Any) -> Scored:
            with np.errstate(over="ignore"):
                squares = np.minimum(((float(cell) - means) / deviations) ** 2, 1e250)
            logs = -np.log(deviations * math.sqrt(math.tau)) - squares / 2
            return Scored([0.0] * len(means), [(category(cell), logs.tolist())], 1)

        return FrozenTerm(score)

    @staticmethod
    def steps(edges: Floats, weights: Floats) -> "FrozenTerm":
        starts, rows, zeros = edges.tolist(), weights.tolist(), [0.0] * weights.shape[1]
        return FrozenTerm(
            lambda x: Scored(zeros, [(category(x), rows[bisect_right(starts, float(x))])], 1)
        )


def temperature_terms(known: Any, margins: Any, knee: float) -> Floats:
    logs = np.log(np.maximum(known, 1)), np.log1p(np.minimum(margins, 1e6) / knee)
    return np.column_stack([np.ones_like(logs[0]), *logs])


class _Row(NamedTuple):
    scores: list[float]
    inverse_temperature: float
    coverage: float
    #: For each term. None for a missing cell.
    terms: list[Scored | None]

    def log_probabilities(self) -> list[float]:
        top = max(self.scores)
        log_total = log(fsum(math.exp(score - top) for score in self.scores))
        return [score - top - log_total for score in self.scores]


class Scorer:
    def __init__(self, terms: list[FrozenTerm], bias: Floats, calibration: Any) -> None:
        self._terms, self._bias, self._calibration = terms, bias, calibration

    def _rows(self, batch: Any) -> Iterator[_Row]:
        return map(self._row, *([batch] if isinstance(batch, Documents) else batch))

    def _row(self, *cells: Any) -> _Row:
        pairs = zip(self._terms, cells, strict=True)
        terms = [None if cell is None else term.score(cell) for term, cell in pairs]
        parts = [weights for term in terms if term for _, weights in term.parts]
        constants = (term.constant for term in terms if term)
        scores, factor = list(map(fsum, zip(self._bias, *constants, *parts, strict=True))), 1.0
        if self._calibration:
            (scale, known_power, margin_power, knee, blank), shift = self._calibration
            factor = 1 / blank
            if parts and len(scores) > 1:
                second, first = sorted(scores)[-2:]
                (logs,) = temperature_terms(len(parts), first - second, knee)
                factor = math.exp(-logs @ [log(scale), known_power, margin_power])
            scores = (np.multiply(scores, factor) + (shift or 0)).tolist()
        return _Row(
            scores, factor, sum(term.coverage for term in terms if term) / len(cells), terms
        )

    def predict(self, batch: Any, n_jobs: object) -> NDArray[np.uint32]:
        return np.array([np.argmax(row.scores) for row in self._rows(batch)], np.uint32)

    def predict_one(self, text: str | bytes) -> int:
        return int(np.argmax(self._row(text).scores))

    def score(self, batch: Any, output: str, out: Floats, n_jobs: object) -> None:
        for at, row in enumerate(self._rows(batch)):
            scores = row.scores if output == "joint" else row.log_probabilities()
            out[at] = list(map(math.exp, scores)) if output == "probability" else scores

    def classify(self, batch: Any, count: int, n_jobs: object) -> tuple[NDArray[Any], ...]:
        rows = list(self._rows(batch))
        classes = np.argsort([np.negative(row.scores) for row in rows], kind="stable")[:, :count]
        logs = np.take_along_axis(np.array([row.log_probabilities() for row in rows]), classes, 1)
        return np.array([row.coverage for row in rows]), classes.astype(np.uint32), np.exp(logs)

    def contributions(self, batch: Any, classes: tuple[int, int]) -> list[list[tuple[str, float]]]:
        (first, second), row = classes, next(self._rows(batch))
        return [
            [(name, (w[first] - w[second]) * row.inverse_temperature) for name, w in term.parts]
            if term
            else []
            for term in row.terms
        ]
