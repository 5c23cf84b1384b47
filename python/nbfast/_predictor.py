"""A fitted model at one moment, ready to predict."""

from collections.abc import Iterator
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ._decision import Costs, LiveOptions
from ._labels import Label
from ._learned import Learned
from ._schema import Rows

Output: TypeAlias = Literal["joint", "log_probability", "probability"]

#: The most scores held at once for a result that has one value per row.
_SCORES_PER_BATCH = 1 << 20


class Predictor:
    """Later learning does not change it, so a call that holds one sees one model throughout."""

    __slots__ = ("_costs", "_scorer", "classes", "decide_one", "labels", "schema")

    def __init__(self, learned: Learned, live: LiveOptions) -> None:
        counts = learned.counts
        self.schema = schema = learned.schema
        self.classes = classes = learned.classes
        self.labels = classes.labels
        scales, priors = live.scales_and_priors(classes, counts.class_weights())
        self._costs = Costs(live.costs, classes) if live.costs else None
        self._scorer = schema.scorer(counts, live, scales, priors)
        self.decide_one = None if live.costs else schema.decider(self._scorer)

    def _batches(self, rows: Rows, limit: int | None = None) -> Iterator[tuple[Any, int]]:
        """Each batch, and its number of rows."""
        while (start := rows.position) != rows.length:
            batch = self.schema.read(rows, limit)
            if rows.position == start:
                return
            yield batch, rows.position - start
            del batch  # before the next one is read

    def decisions(self, rows: Rows) -> Iterator[NDArray[np.integer[Any]]]:
        """The number of each row's predicted class, a batch at a time."""
        limit = max(1, _SCORES_PER_BATCH // len(self.labels)) if self._costs else None
        for batch, size in self._batches(rows, limit):
            if self._costs is None:
                yield self._scorer.predict(batch)
            else:
                probabilities = np.empty((size, len(self.labels)))
                self._scorer.score(batch, "probability", probabilities)
                yield self._costs.decide(probabilities)
            del batch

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
