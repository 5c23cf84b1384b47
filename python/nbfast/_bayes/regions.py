"""The decision rule, and its error, when one column is all that is known."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from nbfast._bayes.model import TOTALS, BayesModel
from nbfast._fitted.options import LiveOptions
from nbfast._fitted.predictor import Predictor
from nbfast._terms.category import CategoryTerm
from nbfast._terms.numeric import Distributions, NumericTerm
from nbfast._terms.schema import TERMS, Schema, kind_of
from nbfast._values.labels import Label

Region: TypeAlias = tuple[float, float, Label]


class OneColumn:
    """A fitted table model, cut down to one column."""

    def __init__(self, model: BayesModel, live: LiveOptions, name: Any, *types: type) -> None:
        """The column must feed one term, of one of the ``types``."""
        columns = model.schema.columns or {}
        if name not in columns:
            raise ValueError(f"the model has no column {name!r}; it has {list(columns)!r:.300}")
        kinds = tuple(kind for kind, each in TERMS.items() if issubclass(each, types))
        if (kind := kind_of(columns[name])) not in kinds:
            raise ValueError(
                f"column {name!r} is of the kind {kind!r}, and this needs one of {kinds}"
            )
        (self.term,), self.classes = columns[name], model.classes
        self._name, self._live, self._counts = name, live, model.counts[name, 0]
        schema, counts = Schema({name: columns[name]}, {}), {(name, 0): self._counts}
        self._model = BayesModel(schema, self.classes, counts | {TOTALS: model.totals})
        self._model.adjustments = model.adjustments
        _, priors = live.scales_and_priors(self.classes, model.class_sizes())
        self.priors: NDArray[np.float64] = np.array(priors) / sum(priors)

    def distributions(self) -> Distributions:
        assert isinstance(self.term, NumericTerm)
        return self.term.distributions(self._counts, self._model.settings(self._live))

    def regions(self) -> list[Region]:
        cuts, winners = self._boundaries(Predictor(self._model, self._live))
        edges, labels = [-np.inf, *cuts.tolist(), np.inf], self.classes.labels
        return [(edges[at], edges[at + 1], labels[winner]) for at, winner in enumerate(winners)]

    def bayes_error(self) -> float:
        live = self._live._replace(costs=None)
        plain = BayesModel(self._model.schema, self.classes, self._model.counts)
        predictor = Predictor(plain, live)
        if isinstance(self.term, CategoryTerm):
            # With no value seen, the missing one stands for all.
            values = self._counts.features(None) or [None]
            step = 1 + 10**6 // len(self.classes)
            parts = ({self._name: values[at : at + step]} for at in range(0, len(values), step))
            right = sum(np.exp(predictor.scores(part, "joint").max(axis=1)).sum() for part in parts)
        else:
            cuts, winners = self._boundaries(predictor)
            shares = np.diff(self.distributions().cdf(np.r_[-np.inf, cuts, np.inf]), axis=0)
            right = (self.priors[winners] * shares[np.arange(len(winners)), winners]).sum()
        return max(0.0, float(1 - right))

    def _boundaries(self, predictor: Predictor) -> tuple[NDArray[np.float64], NDArray[np.intp]]:
        """Where the decision changes, and the decision before, between and after those points."""
        points = self.distributions().grid()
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
