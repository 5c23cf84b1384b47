"""A fitted model at one moment, ready to predict."""

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ._columns import Column, check_missing, column
from ._decision import Costs, LiveOptions
from ._labels import Label
from ._learned import Learned

if TYPE_CHECKING:
    from ._native import Documents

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
        #: From one string to the number of its class. None if that takes more than the engine.
        self.decide_one: Callable[[str], int] | None = (
            None if live.costs or schema.tokenize else self._scorer.predict_one
        )

    def _batches(self, texts: Column, rows: int | None = None) -> Iterator["Documents"]:
        while texts.position != texts.length and len(documents := self.schema.read(texts, rows)):
            yield documents
            del documents  # before the next batch is read

    def decisions(self, texts: Column) -> Iterator[NDArray[np.integer[Any]]]:
        """The number of each row's predicted class, a batch at a time."""
        if self._costs is None:
            return map(self._scorer.predict, self._batches(texts))
        batches = self._batches(texts, max(1, _SCORES_PER_BATCH // len(self.labels)))
        return map(self._costs.decide, (self._score(batch, "probability") for batch in batches))

    def predict(self, X: object) -> NDArray[Any]:
        batches = list(self.decisions(column(X, "X")))
        decisions = batches[0] if len(batches) == 1 else np.concatenate([*batches, np.arange(0)])
        return self.classes.array.take(decisions)

    def predict_one(self, x: object) -> Label:
        if not isinstance(x, str | bytes):
            check_missing(x, None)
        return self.labels[int(next(self.decisions(column([x], "X")))[0])]

    def scores(self, X: object, output: Output) -> NDArray[np.float64]:
        texts = column(X, "X")
        scores = np.empty((texts.length or 0, len(self.labels)))
        for documents in self._batches(texts):
            if texts.position > len(scores):
                scores.resize((texts.position, len(self.labels)), refcheck=False)
            self._scorer.score(
                documents, output, scores[texts.position - len(documents) : texts.position]
            )
        return scores if texts.position == len(scores) else scores[: texts.position]

    def _score(self, documents: "Documents", output: Output) -> NDArray[np.float64]:
        scores = np.empty((len(documents), len(self.labels)))
        self._scorer.score(documents, output, scores)
        return scores
