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

    @classmethod
    def of_dense(cls, columns: NDArray[np.integer[Any]], values: NDArray[Any]) -> "Sparse":
        """From two arrays with a row for each row, of whose entries those above zero are kept."""
        is_kept = values > 0
        counts = is_kept.sum(axis=1).astype(np.uint32)
        return cls(counts, columns[is_kept].astype(np.uint32), values[is_kept].astype(np.float32))

    def shifted(self, columns: int) -> "Sparse":
        return self._replace(columns=self.columns + np.uint32(columns))

    def beside(self, other: "Sparse") -> "Sparse":
        """Each row has its own entries, and then those of the same row of ``other``."""
        order = np.argsort(np.r_[self.entry_rows(), other.entry_rows()], kind="stable")
        columns, values = (np.r_[self[at], other[at]][order] for at in (1, 2))
        return Sparse(self.counts + other.counts, columns, values)

    def split(self, sizes: list[int]) -> list["Sparse"]:
        """Into parts with these numbers of rows."""
        counts = np.split(self.counts, np.cumsum(sizes[:-1], dtype=np.intp))
        ends = np.cumsum([each.sum() for each in counts[:-1]], dtype=np.intp)
        return list(map(Sparse, counts, np.split(self.columns, ends), np.split(self.values, ends)))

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


def one_feature_each(id_limit: int, value: float) -> Sparse:
    """The expansion in which each id but the unknown stands for itself."""
    ids = np.arange(id_limit)[:, None]
    return Sparse.of_dense(ids, value * (ids > 0))


def bits(values: Singles) -> Ids:
    """A file holds only unsigned integers."""
    return values.view(np.uint32)


def singles(arrays: "Arrays", name: str, length: int) -> Singles:
    """Undo `bits`."""
    values = arrays.exactly(name, length).astype(np.uint32).view(np.float32)
    require((np.abs(values) < _LARGEST).all(), f"the array {name!r} has a wrong number")
    return values
