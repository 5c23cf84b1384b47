"""A fitted model at one moment, ready to predict."""

import math
from collections.abc import Iterator
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from nbfast._decision import Costs, LiveOptions
from nbfast._explanation import Explanation
from nbfast._input.labels import Label
from nbfast._input.targets import Targets
from nbfast._learned import Learned
from nbfast._priors import Priors
from nbfast._schema import Rows

Output: TypeAlias = Literal["joint", "log_probability", "probability"]

#: The most scores held at once for a result that has one value per row.
_SCORES_PER_BATCH = 1 << 20


class Predictor:
    """Later learning does not change it, so a call that holds one sees one model throughout."""

    __slots__ = (
        "_costs",
        "_plain",
        "_scorer",
        "calibration",
        "classes",
        "decide_one",
        "labels",
        "schema",
    )

    def __init__(self, learned: Learned, live: LiveOptions) -> None:
        self.schema = schema = learned.schema
        self.classes = classes = learned.classes
        self.labels = classes.labels
        self.calibration = calibration = learned.adjustments.calibration
        priors = Priors(learned, live)
        self._costs = Costs(live.costs, classes) if live.costs else None
        self._scorer = self._plain = schema.scorer(
            learned.counts, live, priors.scales, priors.scored
        )
        if calibration:
            self._scorer = self._plain.calibrated(calibration.temperature, priors.shift)
        self.decide_one = None if live.costs else schema.decider(self._scorer)

    def _batches(self, rows: Rows, limit: int | None = None) -> Iterator[tuple[Any, int]]:
        """Each batch, and its number of rows."""
        while (start := rows.position) != rows.length:
            batch = self.schema.read(rows, limit)
            if rows.position == start:
                return
            yield batch, rows.position - start
            del batch  # before the next one is read

    def _scores(self, scorer: Any, batch: Any, size: int, output: Output) -> NDArray[np.float64]:
        scores = np.empty((size, len(self.labels)))
        scorer.score(batch, output, scores)
        return scores

    def _bounded_batches(self, rows: Rows) -> Iterator[tuple[Any, int]]:
        limit = max(1, _SCORES_PER_BATCH // len(self.labels)) if self._costs else None
        return self._batches(rows, limit)

    def decisions(self, rows: Rows) -> Iterator[NDArray[np.integer[Any]]]:
        """The number of each row's predicted class, a batch at a time."""
        for batch, size in self._bounded_batches(rows):
            yield self._decide_batch(batch, size)
            del batch

    def _decide_batch(self, batch: Any, size: int) -> NDArray[np.integer[Any]]:
        if self._costs is None:
            likeliest: NDArray[np.uint32] = self._scorer.predict(batch)
            return likeliest
        return self._costs.decide(self._scores(self._scorer, batch, size, "probability"))

    def ranks(self, rows: Rows, count: int) -> NDArray[np.float64]:
        """For each row: its coverage, then pairs of a class and its probability. The first pair is
        of the predicted class, and the last ``count`` are of the likeliest.
        """
        parts = [np.empty((0, 1 + 2 * (max(count, 1) + bool(self._costs and count))))]
        for batch, size in self._bounded_batches(rows):
            self._scorer.rank(batch, ranks := np.empty((size, 1 + 2 * max(count, 1))))
            if self._costs:
                probabilities = self._scores(self._scorer, batch, size, "probability")
                chosen = self._costs.decide(probabilities)
                pair = chosen, probabilities[np.arange(size), chosen]
                ranks = np.column_stack([ranks[:, 0], *pair, ranks[:, 1 : 1 + 2 * count]])
            parts.append(ranks)
            del batch
        return parts[1] if len(parts) == 2 else np.concatenate(parts)

    def explain(self, x: object) -> Explanation:
        self.schema.check_one(x)
        if len(self.labels) == 1:
            return Explanation(self.predict_one(x), None, 0.0, [])
        batch = self.schema.read(self.schema.open([x]))
        first = int(self._decide_batch(batch, 1)[0])
        (joint,) = self._scores(self._scorer, batch, 1, "joint")
        second = next(int(c) for c in np.argsort(-joint, kind="stable") if c != first)
        found, temperature = self.schema.contributions(self._plain, x, first, second), 1.0
        if self.calibration:
            plain = self._scores(self._plain, batch, 1, "joint")
            temperature = float(self.calibration.temperature.of(plain, np.array([len(found)]))[0])
        sums: dict[str, float] = {}
        for feature, odds in found:
            sums[feature] = sums.get(feature, 0) + odds / temperature
        baseline = float(joint[first] - joint[second]) - math.fsum(sums.values())
        contributions = sorted(sums.items(), key=lambda pair: -abs(pair[1]))
        return Explanation(self.labels[first], self.labels[second], baseline, contributions)

    def truths(self, targets: Targets, rows: int) -> tuple[NDArray[np.intp], Any]:
        """The class of each of the next rows, or -1 for a label it lacks, and any weights."""
        codes, places, weights = targets.read(rows)
        labels, known = targets.classes.labels, self.classes.places
        return np.array([known.get(labels[at], -1) for at in places], np.intp)[codes], weights

    def decide(self, X: object) -> NDArray[np.integer[Any]]:
        batches = list(self.decisions(self.schema.open(X)))
        return batches[0] if len(batches) == 1 else np.concatenate([*batches, np.arange(0)])

    def predict(self, X: object) -> NDArray[Any]:
        return self.classes.array.take(self.decide(X))

    def predict_one(self, x: object) -> Label:
        self.schema.check_one(x)
        return self.labels[int(self.decide([x])[0])]

    def scores(self, X: object, output: Output) -> NDArray[np.float64]:
        rows = self.schema.open(X)
        scores = np.empty((rows.length or 0, len(self.labels)))
        for batch, size in self._batches(rows):
            if rows.position > len(scores):
                scores.resize((rows.position, len(self.labels)), refcheck=False)
            self._scorer.score(batch, output, scores[rows.position - size : rows.position])
            del batch
        return scores if rows.position == len(scores) else scores[: rows.position]
