"""A model that is weights. It holds only what predicting needs."""

from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from nbfast import _backend, _checks
from nbfast._fitted.calibration import Calibration
from nbfast._fitted.model import Adjustments, Model, OpenArrays, Params, Tokenizers
from nbfast._fitted.options import LiveOptions
from nbfast._limits import MAX_COUNT
from nbfast._linear.options import LinearOptions
from nbfast._linear.sparse import Singles, Sparse, bits, singles
from nbfast._linear.text import TextFeatures
from nbfast._terms.schema import Schema
from nbfast._terms.term import Floats
from nbfast._values.labels import Classes

if TYPE_CHECKING:
    from nbfast._native import FrozenTerm, Scorer


def text_schema(options: LinearOptions) -> Schema:
    return Schema({None: (options.text_term(),)}, {}, options=options)


class LinearModel(Model):
    """Nothing in it changes but its adjustments."""

    learner = "linear"
    live_options = ("priors", "costs", "class_weight")

    def __init__(
        self,
        schema: Schema,
        classes: Classes,
        sizes: Floats,
        C: float,
        bias: Singles,
        features: TextFeatures,
        weights: Sparse,
    ) -> None:
        self.schema, self.classes, self.adjustments = schema, classes, Adjustments()
        self._sizes, self.C, self.bias = sizes, float(C), bias
        #: The weights have a row for each id of the features, and a column for each class.
        self.features, self.weights = features, weights

    def copy(self) -> "LinearModel":
        from copy import copy  # slow to import

        return copy(self)

    def class_sizes(self) -> list[float]:
        sizes: list[float] = self._sizes.tolist()
        return sizes

    @cached_property
    def _terms(self) -> list["FrozenTerm"]:
        (term,) = self.schema.texts.values()
        return [self.features.frozen(term, self.weights, len(self.classes))]

    def scorer(self, live: LiveOptions) -> "Scorer":
        if not isinstance(found := self.adjustments.calibration, Calibration):
            return self.raw_scorer(live)
        calibration, offsets = found.for_engine(self.classes, self.class_sizes(), live)
        return _backend.engine.Scorer(
            self._terms, self.bias.astype(np.float64), calibration, offsets
        )

    def raw_scorer(self, live: LiveOptions) -> "Scorer":
        return _backend.engine.Scorer(self._terms, self.bias.astype(np.float64), None, None)

    def top_features(self, n: int, live: LiveOptions) -> list[list[tuple[str, float]]]:
        is_named, name = self.features.names()
        ids, (_, classes, values) = self.weights.entry_rows(), self.weights
        if len(self.classes) == 2:  # what speaks against the second class speaks for the first
            classes, values = (values > 0).astype(np.uint32), np.abs(values)
        (entries,) = np.nonzero(is_named[ids] & (values > 0))
        entries = entries[np.lexsort((-values[entries], classes[entries]))]
        by_class = np.split(entries, np.searchsorted(classes[entries], range(1, len(self.classes))))
        return [[(name(ids[at]), float(values[at])) for at in each[:n]] for each in by_class]

    def describe(self) -> Params:
        options = self.schema.options.params()
        if callable(options["tokenizer"]):
            options["tokenizer"] = None
        return {
            "learner": self.learner,
            "version": 2,
            "model": "text",
            "options": options,
            "C": self.C,
        }

    def to_arrays(self) -> dict[str, NDArray[Any]]:
        arrays: dict[str, Any] = {
            "class_sizes": self._sizes.view(np.uint64),
            "bias": bits(self.bias),
        }
        return arrays | self.features.to_arrays() | self.weights.to_arrays()

    @classmethod
    def from_file(
        cls,
        header: Any,
        options: Params,
        tokenizers: Tokenizers,
        classes: Classes,
        arrays: OpenArrays,
    ) -> "LinearModel":
        _checks.require(header["model"] == "text", "it holds an unknown kind of model")
        checked = LinearOptions.check(
            options | {"tokenizer": tokenizers.get(None, options["tokenizer"])}
        )
        _checks.require(options.keys() == checked.params().keys(), "its options are wrong")
        read = arrays("", np.zeros(len(classes)))
        sizes = read.exactly("class_sizes", len(classes)).view(np.float64)
        _checks.require(
            ((sizes >= 0) & (sizes < MAX_COUNT**2)).all() and sizes.any(),
            "its classes have wrong sizes",
        )
        C, bias = (
            _checks.number("C", header["C"], 1e-100, 1e100),
            singles(read, "bias", len(classes)),
        )
        features = TextFeatures.from_arrays(read, checked)
        weights = Sparse.from_arrays(read, len(features.lengths))
        return cls(text_schema(checked), classes, sizes, C, bias, features, weights)
