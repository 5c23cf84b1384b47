"""A fitted model at one moment, ready to predict."""

import math
from collections import defaultdict
from collections.abc import Iterator
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from nbfast._fitted.explanation import Explanation
from nbfast._fitted.model import Model
from nbfast._fitted.options import Costs, LiveOptions
from nbfast._input.columns import Column
from nbfast._input.tables import Table
from nbfast._input.targets import Targets
from nbfast._terms.features import feature_name
from nbfast._values.labels import Label

Output: TypeAlias = Literal["joint", "log_probability", "probability"]

#: The most scores held at once for a result that has one value per row.
_SCORES_PER_BATCH = 1 << 20


class Classified(NamedTuple):
    """By row."""

    predictions: NDArray[np.integer[Any]]
    #: The probability of the prediction.
    confidences: NDArray[np.float64]
    coverages: NDArray[np.float64]
    #: The likeliest classes, and their probabilities.
    top_classes: NDArray[np.uint32]
    top_probabilities: NDArray[np.float64]


class Predictor:
    """Later learning does not change it, so a call that holds one sees one model throughout."""

    def __init__(self, model: Model, live: LiveOptions) -> None:
        self.schema, self.classes, self.labels = model.schema, model.classes, model.classes.labels
        self.calibrated = model.adjustments.calibration is not None
        self._scorer, self._n_jobs = model.scorer(live), live.n_jobs
        self._costs = Costs(live.costs, self.classes) if live.costs else None
        is_direct = (text := self.schema.text) and not text.tokenize and not live.costs
        #: A shortcut from one string to the number of its class.
        self.decide_one = self._scorer.predict_one if is_direct else None

    def _scores(self, batch: Any, size: int, output: Output) -> NDArray[np.float64]:
        scores = np.empty((size, len(self.labels)))
        self._scorer.score(batch, output, scores, self._n_jobs)
        return scores

    def _bounded_batches(self, rows: Column | Table) -> Iterator[tuple[Any, int]]:
        limit = max(1, _SCORES_PER_BATCH // len(self.labels)) if self._costs else None
        return self.schema.batches(rows, limit)

    def decisions(self, rows: Column | Table) -> Iterator[NDArray[np.integer[Any]]]:
        """The number of each row's predicted class, a batch at a time."""
        for batch, size in self._bounded_batches(rows):
            yield self._decide_batch(batch, size)
            del batch

    def _decide_batch(self, batch: Any, size: int) -> NDArray[np.integer[Any]]:
        if self._costs is None:
            return self._scorer.predict(batch, self._n_jobs)
        return self._costs.decide(self._scores(batch, size, "probability"))

    def classify(self, rows: Column | Table, count: int) -> Classified:
        """With the ``count`` likeliest classes of each row."""
        parts = []
        for batch, size in self._bounded_batches(rows):
            coverages, classes, tops = self._scorer.classify(batch, max(count, 1), self._n_jobs)
            chosen: Any = classes[:, 0], tops[:, 0]
            if self._costs:
                probabilities = self._scores(batch, size, "probability")
                cheapest = self._costs.decide(probabilities)
                chosen = cheapest, probabilities[np.arange(size), cheapest]
            parts.append((*chosen, coverages, classes[:, :count], tops[:, :count]))
            del batch
        none = np.empty(0), np.empty((0, count))
        parts = parts or [(np.arange(0), none[0], none[0], none[1].astype(np.uint32), none[1])]
        return Classified(*map(np.concatenate, zip(*parts, strict=True)))

    def explain(self, x: object) -> Explanation:
        self.schema.check_one(x)
        if len(self.labels) == 1:
            return Explanation(self.predict_one(x), None, 0.0, [])
        batch = self.schema.read(self.schema.open([x]))
        first, (scores,) = int(self._decide_batch(batch, 1)[0]), self._scores(batch, 1, "joint")
        second = next(int(c) for c in np.argsort(-scores, kind="stable") if c != first)
        by_term = self._scorer.contributions(batch, (first, second))
        sums: defaultdict[str, float] = defaultdict(float)
        for (column, _), found in zip(self.schema.terms, by_term, strict=True):
            for feature, odds in found:
                sums[feature if column is None else feature_name(column, feature)] += odds
        baseline = float(scores[first] - scores[second]) - math.fsum(sums.values())
        contributions = sorted(sums.items(), key=lambda pair: -abs(pair[1]))
        return Explanation(self.labels[first], self.labels[second], baseline, contributions)

    def truths(self, targets: Targets, rows: int) -> tuple[NDArray[np.intp], Any]:
        """The class of each of the next rows, or -1 for a label it lacks, and any weights."""
        codes, places, _, weights = targets.read(rows)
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
        for batch, size in self.schema.batches(rows):
            if rows.position > len(scores):
                scores.resize((rows.position, len(self.labels)), refcheck=False)
            out = scores[rows.position - size : rows.position]
            self._scorer.score(batch, output, out, self._n_jobs)
            del batch
        return scores if rows.position == len(scores) else scores[: rows.position]
