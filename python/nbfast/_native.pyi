"""The engine interface, which the Rust extension and the reference both implement.

Classes are numbers here, and options have been checked. ``n_jobs=None`` is all CPUs.
"""

from collections.abc import Callable, Mapping
from typing import Any, Literal, Self, TypeAlias, final

import numpy as np
from numpy.typing import NDArray

from ._text_options import AnalyzerOptions

__all__ = [
    "Analyzer",
    "ArrowReader",
    "Cells",
    "Corpus",
    "Counts",
    "Documents",
    "Idf",
    "Scorer",
    "TableScorer",
    "count_table",
    "factorize",
]

# The least and most documents that a feature may be in, the most features to keep, and whether
# those are the ones in most documents rather than with most occurrences. None keeps all.
_Pruning: TypeAlias = tuple[tuple[int, int] | None, int | None, bool] | None
# The variant, alpha, the pruning, and what each class's counts are multiplied by.
_Recipe: TypeAlias = tuple[str, float, _Pruning, list[float] | None]
# Given a value that is not text and its row, raises unless the value stands for a missing one.
_CheckMissing: TypeAlias = Callable[[object, int], None]

def factorize(values: list[Any]) -> tuple[NDArray[np.uint32], list[Any]]:
    """A code for each value, and the distinct values. Values of different types are distinct."""

@final
class Documents:
    """A batch of texts. A missing one is empty, and bytes are UTF-8."""

    def __new__(
        cls, items: list[Any], first_row: int, check_missing: _CheckMissing
    ) -> Documents: ...
    def __len__(self) -> int: ...

@final
class ArrowReader:
    """Hands out the rows of one Arrow column. Each call takes ``rows``, or all that are left."""

    def __new__(cls, source: object) -> ArrowReader: ...
    def values(self, rows: int) -> list[Any]: ...
    def factorize(self, rows: int) -> tuple[NDArray[np.uint32], list[Any]]: ...
    def documents(
        self, rows: int, size: int, first_row: int, check_missing: _CheckMissing
    ) -> Documents:
        """May stop short once it holds ``size`` bytes."""

    def cells(self, rows: int) -> Cells: ...
    def every(self, step: int) -> list[Any]:
        """Every so many of the values that are left, without taking them."""

    def split(self, rows: int, size: int) -> tuple[int, list[tuple[str, ArrowReader]]]:
        """Of a table: the rows taken, about ``size`` bytes at most, and a reader per column."""

@final
class Cells:
    """A batch of one column of a table, from a list or an array of float64, int64 or objects."""

    def __new__(cls, values: Any, first_row: int, convert: Callable[[Any, int], Any]) -> Cells:
        """``convert`` makes any other value in a list a text, a number or None."""

    def __len__(self) -> int: ...
    def find(self, text: bool) -> int | None:
        """The first row that has a text or, if not ``text``, a finite number."""

    def values(self, rows: list[int]) -> list[Any]:
        """Texts, finite numbers and None."""

    def categories(self) -> list[bytes | None]:
        """The feature that a categorical column counts each cell as."""

@final
class Corpus:
    """Texts that are tokenized already."""

    def unigrams(self) -> Corpus:
        """Of a corpus of word 1-grams and 2-grams, just the former."""

@final
class Analyzer:
    """Turns texts into features, and counts them."""

    def __new__(cls, options: AnalyzerOptions) -> Analyzer: ...
    def features(self, text: str | bytes) -> list[str]:
        """The features of one text in order, before any hashing."""

    def corpus(self, documents: Documents, n_jobs: int | None) -> Corpus: ...
    def count(
        self,
        documents: Documents | Corpus,
        codes: NDArray[np.uint32],
        places: list[int],
        class_count: int,
        weights: NDArray[np.float64] | None,
        idf: Idf | None,
        n_jobs: int | None,
    ) -> Counts:
        """Count documents whose classes are ``places[codes]``.

        TF-IDF takes two passes. The first, with no ``idf``, is only good for ``Counts.idf``.
        """

@final
class Idf:
    """The inverse document frequencies of a corpus."""

@final
class Counts:
    """All that is learned. One thread at a time may use it. A call that fails changes nothing."""

    def copy(self) -> Counts:
        """Costs nothing until one of the two changes."""

    def add(self, other: Counts) -> None: ...
    def subtract(self, other: Counts) -> None: ...
    def shrink_to_fit(self) -> None: ...
    def with_classes(self, places: list[int | None], class_count: int) -> Counts:
        """A copy with class ``c`` at ``places[c]``, which ascend. None drops an empty class."""

    def class_documents(self) -> list[int]: ...
    def class_weights(self) -> list[float]: ...
    def feature_count(self, pruning: _Pruning) -> int: ...
    def features(self, pruning: _Pruning) -> list[str]:
        """The features that pruning keeps, sorted."""

    def idf(self, pruning: _Pruning) -> Idf: ...
    def scorer(
        self, analyzer: Analyzer, recipe: _Recipe, priors: list[float] | None, n_jobs: int | None
    ) -> Scorer:
        """Derive weights. ``priors`` need not sum to 1, and None adds no prior."""

    def left_out(
        self,
        analyzer: Analyzer,
        recipe: _Recipe,
        alphas: list[float],
        corpus: Corpus,
        learned: tuple[NDArray[Any], ...],
        n_jobs: int | None,
    ) -> NDArray[np.float64]:
        """Score each text in ``learned``, which are `Copies`, as if it had not been counted.

        Its row is its number of known features, then for each of up to 8 ``alphas`` the
        log-likelihood of each class, up to a shared term. The vocabulary's size and the IDF stay.
        """

    def to_arrays(self) -> dict[str, NDArray[Any]]:
        """The arrays that ``docs/model-file.md`` lists: 64 bits wide, but for the bytes."""

    @staticmethod
    def from_arrays(arrays: Mapping[str, NDArray[Any]], frequencies: bool) -> Counts: ...

@final
class Scorer:
    """Scores with the counts as they were when it was made. Any thread may use it."""

    def calibrated(self, temperature: tuple[float, ...], shift: list[float]) -> Self:
        """One whose scores are ``joint / temperature + shift``. An empty shift is none."""

    def predict_one(self, text: str | bytes) -> int: ...
    def predict(self, documents: Documents) -> NDArray[np.uint32]: ...
    def score(
        self,
        documents: Documents,
        output: Literal["joint", "log_probability", "probability"],
        out: NDArray[np.float64],
    ) -> None: ...
    def rank(self, documents: Documents, out: NDArray[np.float64]) -> None:
        """Fill each row with its coverage, then its likeliest classes and their probabilities."""

    def contributions(self, text: str | bytes, first: int, second: int) -> list[float | None]:
        """For each feature in order, its uncalibrated log-odds between two classes, if known."""

def count_table(
    cells: list[Cells],
    plans: list[str | tuple[Analyzer, Idf | None]],
    codes: NDArray[np.uint32],
    places: list[int],
    class_count: int,
    weights: NDArray[np.float64] | None,
    n_jobs: int | None,
) -> tuple[Counts, list[Any]]:
    """The totals of the classes, and the counts of each column's cells that are not missing.

    The plan "gaussian" gives the table of `Moments`, and "density" the shift and cells of a
    `Histogram`. "categorical", and an analyzer for text, give `Counts`.
    """

@final
class TableScorer:
    """A term is ("gaussian", means, deviations), ("density", edges, log densities by interval and
    class), or "categorical" or "text" with a `Scorer` that has no prior.
    """

    def __new__(cls, terms: list[Any], priors: list[float], n_jobs: int | None) -> TableScorer: ...
    def calibrated(self, temperature: tuple[float, ...], shift: list[float]) -> Self: ...
    def contributions(self, cells: list[Cells], first: int, second: int) -> list[list[Any]]:
        """Of the first row, by column. A cell that is not a text is one feature."""

    def predict(self, cells: list[Cells]) -> NDArray[np.uint32]: ...
    def score(self, cells: list[Cells], output: str, out: NDArray[np.float64]) -> None: ...
    def rank(self, cells: list[Cells], out: NDArray[np.float64]) -> None: ...
