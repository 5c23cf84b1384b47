"""Sparse matrices as the engine takes them, and as a file holds them."""

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from nbfast._checks import require

if TYPE_CHECKING:
    from nbfast._saving.arrays import Arrays

Ids = NDArray[np.uint32]
Singles = NDArray[np.float32]

#: No weight or length is larger, so no sum of them leaves a float.
_LARGEST = 1e20


class Sparse(NamedTuple):
    """The entries lie row after row."""

    #: By row: its number of entries.
    counts: Ids
    #: By entry.
    columns: Ids
    values: Singles

    def entry_rows(self) -> NDArray[np.intp]:
        return np.repeat(np.arange(len(self.counts)), self.counts)

    def to_arrays(self) -> dict[str, NDArray[Any]]:
        return {
            "row_lengths": self.counts,
            "cell_classes": self.columns,
            "weights": bits(self.values),
        }

    @classmethod
    def from_arrays(cls, arrays: "Arrays", rows: int) -> "Sparse":
        """Weights, with a column for each class. The first row is the unknown's, and has none."""
        counts = arrays.exactly("row_lengths", rows)
        require(
            counts[0] == 0 and counts.max() <= arrays.class_count, "a feature has too many weights"
        )
        columns = arrays.classes(int(counts.sum()), counts.cumsum())
        values = singles(arrays, "weights", len(columns))
        return cls(counts.astype(np.uint32), columns.astype(np.uint32), values)


def bits(values: Singles) -> Ids:
    """A file holds only unsigned integers."""
    return values.view(np.uint32)


def singles(arrays: "Arrays", name: str, length: int) -> Singles:
    """Undo `bits`."""
    values = arrays.exactly(name, length).astype(np.uint32).view(np.float32)
    require((np.abs(values) < _LARGEST).all(), f"the array {name!r} has a wrong number")
    return values
