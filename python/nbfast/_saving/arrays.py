"""Reads the counts in a model file, and checks that its arrays agree with each other."""

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from nbfast import _backend
from nbfast._saving import archive
from nbfast._table.density import MAX_BINS, Histogram
from nbfast._table.gaussian import Moments

if TYPE_CHECKING:
    from nbfast._native import Counts

_MAX_FEATURES, _MAX_CELLS = 2**30, 2**31


def require(condition: object, problem: str) -> None:
    if not condition:
        raise ValueError(problem)


class Arrays:
    """The arrays of one column. Each is read only as large as those before it allow."""

    def __init__(self, reader: archive.Reader, prefix: str, classes: int) -> None:
        self._reader, self._prefix, self._classes = reader, prefix, classes
        self._read: dict[str, NDArray[Any]] = {}

    def _up_to(self, name: str, length: int) -> NDArray[np.uint64]:
        array = self._reader.read(self._prefix + name, 8 * length)
        self._read[name] = array.astype(np.uint64, copy=not array.flags.aligned)
        return self._read[name]

    def _exactly(self, name: str, length: int) -> NDArray[np.uint64]:
        if self._up_to(name, length).size == 0 and name.endswith("fractions"):
            self._read[name] = np.zeros(length, np.uint64)
        require(self._read[name].size == length, f"the array {name!r} has the wrong length")
        return self._read[name]

    def _cells(self, cells: int, starts_row: Any) -> NDArray[np.uint64]:
        """Read the classes and counts of cells. ``starts_row`` indexes those first in a row."""
        require(cells < _MAX_CELLS, "it has too many counts")
        classes = self._exactly("cell_classes", cells)
        ascends = np.ones(cells + 1, bool)
        ascends[1:-1] = classes[1:] > classes[:-1]
        ascends[starts_row] = True
        require(ascends.all() and (classes < self._classes).all(), "a count has the wrong class")
        counts = self._exactly("cell_wholes", cells) | self._exactly("cell_fractions", cells)
        require(counts.all(), "a count is 0")
        return classes

    def features(self, frequencies: bool) -> "Counts":
        lengths = self._up_to("feature_lengths", _MAX_FEATURES)
        require(lengths.max(initial=0) < 2**32, "a feature is too long")
        text = self._reader.read(self._prefix + "feature_bytes", int(lengths.sum()))
        require(
            text.itemsize == 1 and text.size == lengths.sum(), "its features have the wrong size"
        )
        text.tobytes().decode(errors="surrogatepass")
        first_bytes = text[(lengths.cumsum() - lengths)[lengths > 0]]
        require((first_bytes & 0xC0 != 0x80).all(), "a feature is not UTF-8")
        self._read["feature_bytes"] = text

        occurrences = self._exactly("occurrences", len(lengths))
        row_lengths = self._exactly("row_lengths", len(lengths))
        documents = self._exactly("frequencies", len(lengths)) if frequencies else occurrences
        require(
            ((documents >= 1) & (row_lengths <= documents) & (documents <= occurrences)).all(),
            "a feature's counts contradict each other",
        )
        require(row_lengths.max(initial=0) <= self._classes, "a feature has too many classes")
        cell_classes = self._cells(int(row_lengths.sum()), row_lengths.cumsum())

        classes = self._classes
        empty = self._exactly("class_documents", classes) == 0
        weights = self._exactly("class_wholes", classes) | self._exactly("class_fractions", classes)
        require(
            not empty.any() or not (weights[empty].any() or empty[cell_classes].any()),
            "a class has counts but no documents",
        )
        return _backend.engine.Counts.from_arrays(self._read, frequencies)

    def moments(self) -> Moments:
        table = self._exactly("moments", 3 * self._classes).view(np.float64).reshape(-1, 3)
        require((table[:, ::2] >= 0).all() and (table[:, 0] <= 2.0**64).all(), "a moment is wrong")
        return Moments(table.copy())

    def histogram(self) -> Histogram:
        shift = int(self._exactly("shift", 1)[0])
        bins = self._up_to("cell_bins", MAX_BINS * self._classes)
        require((bins[1:] >= bins[:-1]).all(), "its bins are not in order")
        (changes,) = np.nonzero(bins[1:] != bins[:-1])
        # The bits of the least and of the greatest finite number.
        least, most = 1 << 52, (0xFFF << 52) - 1
        require(
            shift <= 53
            and len(changes) < MAX_BINS
            and all(least >> shift <= int(end) <= most >> shift for end in (*bins[:1], *bins[-1:])),
            "a bin is out of range",
        )
        classes = self._cells(len(bins), changes + 1)
        cells = [bins, classes, self._read["cell_wholes"], self._read["cell_fractions"]]
        return Histogram(shift, np.column_stack(cells), self._classes)
