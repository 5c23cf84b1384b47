"""Reads the counts in a model file, and checks that its arrays agree with each other."""

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from nbfast import _backend
from nbfast._checks import require
from nbfast._saving import archive

if TYPE_CHECKING:
    from nbfast._native import RunningCounts

_MAX_FEATURES, _MAX_CELLS = 2**30, 2**31


class Arrays:
    """The arrays of one term. Each is read only as large as those before it allow."""

    def __init__(
        self, reader: archive.Reader, prefix: str, class_sizes: NDArray[np.float64]
    ) -> None:
        self._reader, self._prefix = reader, prefix
        #: The total sample weight of each class in the whole model, once that has been read.
        self.class_sizes, self.class_count = class_sizes, len(class_sizes)
        self._read: dict[str, NDArray[Any]] = {}

    def up_to(self, name: str, length: int) -> NDArray[np.uint64]:
        array = self._reader.read(self._prefix + name, 8 * length)
        self._read[name] = array.astype(np.uint64, copy=not array.flags.aligned)
        return self._read[name]

    def exactly(self, name: str, length: int) -> NDArray[np.uint64]:
        if self.up_to(name, length).size == 0 and name.endswith("fractions"):
            self._read[name] = np.zeros(length, np.uint64)
        require(self._read[name].size == length, f"the array {name!r} has the wrong length")
        return self._read[name]

    def classes(self, cells: int, starts_row: Any) -> NDArray[np.uint64]:
        """The classes of cells, which ascend in a row. ``starts_row`` indexes each row's first."""
        require(cells < _MAX_CELLS, "it has too many counts")
        classes = self.exactly("cell_classes", cells)
        ascends = np.ones(cells + 1, bool)
        ascends[1:-1] = classes[1:] > classes[:-1]
        ascends[starts_row] = True
        require(ascends.all() and (classes < self.class_count).all(), "a count has the wrong class")
        return classes

    def cells(self, cells: int, starts_row: Any) -> list[NDArray[np.uint64]]:
        """The `classes` of cells, and the wholes and fractions of their counts."""
        classes = self.classes(cells, starts_row)
        wholes, fractions = (
            self.exactly(f"cell_{part}", cells) for part in ("wholes", "fractions")
        )
        require((wholes | fractions).all(), "a count is 0")
        return [classes, wholes, fractions]

    def names(self, kind: str) -> tuple[NDArray[np.uint32], NDArray[np.uint8]]:
        """The length of each of some features, and their UTF-8 end to end."""
        lengths = self.up_to(f"{kind}_lengths", _MAX_FEATURES)
        require(lengths.max(initial=0) < 2**32, "a feature is too long")
        text = self._reader.read(f"{self._prefix}{kind}_bytes", int(lengths.sum()))
        require(
            text.itemsize == 1 and text.size == lengths.sum(), "its features have the wrong size"
        )
        text.tobytes().decode(errors="surrogatepass")
        first_bytes = text[(lengths.cumsum() - lengths)[lengths > 0]]
        require((first_bytes & 0xC0 != 0x80).all(), "a feature is not UTF-8")
        return lengths.astype(np.uint32), text

    def features(self, frequencies: bool) -> "RunningCounts":
        lengths, self._read["feature_bytes"] = self.names("feature")
        occurrences = self.exactly("occurrences", len(lengths))
        row_lengths = self.exactly("row_lengths", len(lengths))
        documents = self.exactly("frequencies", len(lengths)) if frequencies else occurrences
        require(
            ((documents >= 1) & (row_lengths <= documents) & (documents <= occurrences)).all(),
            "a feature's counts contradict each other",
        )
        require(row_lengths.max(initial=0) <= self.class_count, "a feature has too many classes")
        cell_classes, *_ = self.cells(int(row_lengths.sum()), row_lengths.cumsum())

        classes = self.class_count
        empty = self.exactly("class_documents", classes) == 0
        weights = self.exactly("class_wholes", classes) | self.exactly("class_fractions", classes)
        require(
            not empty.any() or not (weights[empty].any() or empty[cell_classes].any()),
            "a class has counts but no documents",
        )
        return _backend.engine.RunningCounts.from_arrays(self._read, frequencies)
