"""The decision rule, and its error, when one column is all that is known."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from nbfast._decision import LiveOptions
from nbfast._input.labels import Label
from nbfast._learned import Learned
from nbfast._predictor import Predictor
from nbfast._table.counts import TableCounts
from nbfast._table.density import Steps
from nbfast._table.gaussian import Normals
from nbfast._table.schema import TableSchema

Region: TypeAlias = tuple[float, float, Label]


class OneColumn:
    """A fitted table model, cut down to one column."""

    def __init__(
        self, learned: Learned, live: LiveOptions, name: Any, kinds: tuple[str, ...]
    ) -> None:
        schema, counts = learned.schema, learned.counts
        assert isinstance(schema, TableSchema)
        columns = schema.columns or {}
        if name not in columns:
            raise ValueError(f"the model has no column {name!r}; it has {list(columns)!r:.300}")
        self.kind = columns[name].kind
        if self.kind not in kinds:
            raise ValueError(
                f"column {name!r} is of the kind {self.kind!r}, and this needs one of {kinds}"
            )
        self._name, self._live = name, live
        self._counts = alone = TableCounts(counts.totals, {name: counts.columns[name]})
        schema = TableSchema({}, {name: columns[name]})
        self._learned = Learned(schema, learned.classes, alone, learned.adjustments)
        self.classes = learned.classes
        _, priors = live.scales_and_priors(self.classes, counts.class_weights())
        self.priors: NDArray[np.float64] = np.array(priors) / sum(priors)

    def distribution(self) -> Normals | Steps:
        return self._counts.distribution(self._name, self._live.alpha)

    def regions(self) -> list[Region]:
        cuts, winners = self._boundaries(Predictor(self._learned, self._live))
        edges, labels = [-np.inf, *cuts.tolist(), np.inf], self.classes.labels
        return [(edges[at], edges[at + 1], labels[winner]) for at, winner in enumerate(winners)]

    def bayes_error(self) -> float:
        live = self._live._replace(costs=None)
        plain = Learned(self._learned.schema, self.classes, self._counts)
        predictor = Predictor(plain, live)
        if self.kind == "categorical":
            # With no value seen, the missing one stands for all.
            values = self._counts.columns[self._name].features(None) or [None]
            step = 1 + 10**6 // len(self.classes)
            parts = ({self._name: values[at : at + step]} for at in range(0, len(values), step))
            right = sum(np.exp(predictor.scores(part, "joint").max(axis=1)).sum() for part in parts)
        else:
            cuts, winners = self._boundaries(predictor)
            shares = np.diff(self.distribution().cdf(np.r_[-np.inf, cuts, np.inf]), axis=0)
            right = (self.priors[winners] * shares[np.arange(len(winners)), winners]).sum()
        return max(0.0, float(1 - right))

    def _boundaries(self, predictor: Predictor) -> tuple[NDArray[np.float64], NDArray[np.intp]]:
        """Where the decision changes, and the decision before, between and after those points."""
        points = self.distribution().landmarks()
        decisions = predictor.decide({self._name: points})
        while True:
            (changes,) = np.nonzero(np.diff(decisions))
            middles = points[changes] / 2 + points[changes + 1] / 2
            fits = (points[changes] < middles) & (middles < points[changes + 1])
            if not fits.any():
                return points[changes + 1], decisions[np.r_[0, changes + 1]].astype(np.intp)
            # Halve each gap across which the decision changes, until no float lies in it.
            places, middles = changes[fits] + 1, middles[fits]
            points = np.insert(points, places, middles)
            decisions = np.insert(decisions, places, predictor.decide({self._name: middles}))
