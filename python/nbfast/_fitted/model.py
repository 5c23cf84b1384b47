"""What a learner produces."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from nbfast._fitted.calibration import Calibration, TemperatureOnly
from nbfast._fitted.label_set_calibration import LabelSetCalibration
from nbfast._fitted.options import LiveOptions
from nbfast._fitted.report import Report
from nbfast._terms.features import feature_name
from nbfast._terms.schema import Schema
from nbfast._values.labels import Classes

if TYPE_CHECKING:
    from nbfast._native import Scorer
    from nbfast._saving.arrays import Arrays

#: Opens the arrays of a file whose names have a prefix, given the weight of each class.
OpenArrays = Callable[[str, NDArray[np.float64]], "Arrays"]
Params = dict[str, Any]
#: The callable tokenizers, by column. They come apart from a file, which holds no code.
Tokenizers = Mapping[Any, Callable[[str], Any]]


class Adjustments(NamedTuple):
    """What ``calibrate`` and ``tune`` found, and the user's notes. It outlasts further learning."""

    calibration: Calibration | LabelSetCalibration | TemperatureOnly | None = None
    #: On the rows that the calibration was fitted to.
    report: Report | None = None
    tuning: dict[str, list[Any]] | None = None
    metadata: Mapping[str, str] = {}


class Model(ABC):
    """Weights for the terms of a schema, or what they come from. Its classes never change."""

    __slots__ = ("adjustments", "classes", "schema")

    #: Its learner's name in a file, and the `LiveOptions` that are saved with it.
    learner: ClassVar[str]
    live_options: ClassVar[tuple[str, ...]]

    schema: Schema
    classes: Classes
    adjustments: Adjustments

    @abstractmethod
    def copy(self) -> Self:
        """One that later changes to this one do not reach."""

    @abstractmethod
    def class_sizes(self) -> list[float]:
        """The total sample weight of each class's training rows."""

    @abstractmethod
    def scorer(self, live: LiveOptions) -> "Scorer":
        """Its terms, bias and calibration under these options, frozen."""

    @abstractmethod
    def raw_scorer(self, live: LiveOptions) -> "Scorer":
        """The scores that a calibration starts from, which have none of the user's priors."""

    def namers(self) -> list[Callable[[str], str]]:
        """For each term of its scorer: what gives the name that users see of a feature."""
        return [
            str if name is None else partial(feature_name, name) for name, _ in self.schema.terms
        ]

    @abstractmethod
    def top_features(self, n: int, live: LiveOptions) -> list[list[tuple[str, float]]]:
        """By class, the ``n`` features that speak most for it."""

    @abstractmethod
    def describe(self) -> Params:
        """Its entries in the header of its file. "options" has those that need a fit to change."""

    @abstractmethod
    def to_arrays(self) -> dict[str, NDArray[Any]]:
        """The arrays of its file."""

    @classmethod
    @abstractmethod
    def from_file(
        cls,
        header: Any,
        options: Params,
        tokenizers: Tokenizers,
        classes: Classes,
        arrays: OpenArrays,
    ) -> Self:
        """Undo `describe` and `to_arrays`."""
