"""The counts of a table: those of its classes, and those of each column."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from nbfast._input.tables import Name, naming_column
from nbfast._table.density import Floats, Histogram, Steps
from nbfast._table.gaussian import Moments, Normals
from nbfast._top_features import FeatureCounts, of_ranges

if TYPE_CHECKING:
    from nbfast._native import Counts


class TableCounts:
    """An `add` that fails may be half done, so a model's counts are only added to on a copy."""

    def __init__(self, totals: "Counts", columns: dict[Name, Any]) -> None:
        #: The rows and weight of each class.
        self.totals = totals
        #: `Moments`, a `Histogram` or the engine's counts, for each column that is not ignored.
        self.columns = columns

    def copy(self) -> "TableCounts":
        columns = {name: counts.copy() for name, counts in self.columns.items()}
        return TableCounts(self.totals.copy(), columns)

    def add(self, other: "TableCounts") -> None:
        self.totals.add(other.totals)
        for name, counts in self.columns.items():
            with naming_column(name):
                counts.add(other.columns[name])

    def with_classes(self, places: Sequence[int | None], class_count: int) -> "TableCounts":
        columns = {name: c.with_classes(places, class_count) for name, c in self.columns.items()}
        return TableCounts(self.totals.with_classes(list(places), class_count), columns)

    def class_documents(self) -> list[int]:
        return self.totals.class_documents()

    def class_weights(self) -> list[float]:
        return self.totals.class_weights()

    def distribution(self, name: Name, alpha: float) -> Normals | Steps:
        """The distributions of a numeric column."""
        if isinstance(counts := self.columns[name], Moments):
            return counts.distribution()
        assert isinstance(counts, Histogram)
        return counts.distribution(alpha, self._mean_weight())

    def _mean_weight(self) -> float:
        return sum(self.class_weights()) / max(1, sum(self.class_documents()))

    def left_out(
        self, name: Name, alpha: float, values: Floats, classes: NDArray[np.int64], weights: Floats
    ) -> Floats:
        """The log-likelihoods of values that a numeric column has learned, each without itself."""
        if isinstance(counts := self.columns[name], Moments):
            return counts.left_out(values, classes, weights)
        assert isinstance(counts, Histogram)
        return counts.left_out(alpha, self._mean_weight(), values, classes, weights)

    def ranges(self, name: Name, alpha: float) -> FeatureCounts:
        """A numeric column's counts in a few ranges."""
        rows = np.array(self.class_weights()) / self._mean_weight()
        return of_ranges(name, self.distribution(name, alpha), rows)

    def to_arrays(self) -> dict[str, NDArray[Any]]:
        arrays = self.totals.to_arrays()
        for place, counts in enumerate(self.columns.values()):
            arrays.update({f"{place}.{name}": array for name, array in counts.to_arrays().items()})
        return arrays
