"""The engine interface, which the Rust extension and the reference both implement.

Classes are numbers here, and options have been checked. ``n_jobs=None`` is all CPUs.
"""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, Literal, Self, TypeAlias, final

import numpy as np
from numpy.typing import NDArray

from nbfast._text.options import AnalyzerOptions

__all__ = [
    "Analyzer",
    "ArrowReader",
    "Bags",
    "Cells",
    "Corpus",
    "Counts",
    "Documents",
    "Idf",
    "Lexicon",
    "Scorer",
    "TableScorer",
    "class_moments",
    "column_maxima",
    "count_matrix",
    "count_table",
    "factorize",
    "join_tokens",
    "log_odds",
    "log_table",
    "score_gaussians",
    "score_linear",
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

def join_tokens(tokens: list[Any]) -> bytes | None:
    """A document for the tokenizer "given", or None unless each token is a str."""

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

    def fingerprints(self, n_jobs: int | None) -> NDArray[np.int64]:
        """A hash of each text's features, in any order, that holds for this process."""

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

# The rest serves nbfast.sklearn. It has no twin in the reference, as scikit-learn is its fallback.

@final
class Lexicon:
    """Features, as UTF-8, and the column of each."""

    def __new__(cls, features: list[bytes], columns: list[int]) -> Lexicon: ...
    @staticmethod
    def learn(analyzer: Analyzer, batches: Iterable[Documents]) -> tuple[Lexicon, Bags]:
        """All features of the documents, in sorted columns, and the documents' rows."""

    def __len__(self) -> int: ...
    def entries(self) -> tuple[list[str], list[int]]:
        """The features in order of first appearance, and their columns."""

    def keep(self, places: NDArray[np.uint32]) -> Lexicon:
        """With column ``c`` at ``places[c]``, which ascend. The greatest value drops a column."""

    def bags(self, analyzer: Analyzer, batches: Iterable[Documents]) -> Bags: ...

@final
class Bags:
    """How often each document has each column."""

    @staticmethod
    def hashed(
        analyzer: Analyzer, batches: Iterable[Documents], buckets: int, signed: bool
    ) -> Bags: ...
    def __len__(self) -> int: ...
    def totals(self, width: int) -> NDArray[np.int64]:
        """For each column: the rows that have it, and the sum of its counts."""

    def keep(self, places: NDArray[np.uint32]) -> None: ...
    def to_csr(
        self,
        whole: bool,
        binary: bool,
        sublinear: bool = False,
        idf: NDArray[np.float64] | None = None,
        norm: int | None = None,
    ) -> tuple[NDArray[Any], NDArray[np.int32], NDArray[np.int64]]:
        """SciPy's ``data`` (int64 if ``whole``, else float64), ``indices`` and ``indptr``."""

# Tables of floats are flat. These raise ArithmeticError on a value that is out of range, or on
# scores that give no probabilities.
_Floats: TypeAlias = NDArray[np.float64]
# Either indptr, indices, data, the number of columns and any threshold; or categories by row and
# feature, with the first column of each feature and the end of the last.
_Source: TypeAlias = tuple[Any, ...]
# The codes, the class of each code, the number of classes, and any weights.
_Labelled: TypeAlias = tuple[NDArray[np.uint32], list[int], int, _Floats | None]
# A form of scores and the array to fill, or None to get each row's class.
_Output: TypeAlias = tuple[str, _Floats] | None

def count_matrix(source: _Source, labels: _Labelled) -> _Floats:
    """The weighted sum of each class's rows."""

def column_maxima(categories: NDArray[np.int64]) -> list[int]: ...
def class_moments(values: _Floats, labels: _Labelled) -> _Floats:
    """By part of the rows and class: the weight, each mean, and each sum of squares about it."""

def log_table(counts: _Floats, totals: _Floats | None, alpha: float, logs: list[float]) -> _Floats:
    """From counts by class, ``ln(n + alpha) - logs[class]`` by feature.

    With each feature's ``totals``, it is ``logs[class] - ln(total - n + alpha)``.
    """

def log_odds(logs: _Floats, classes: int) -> tuple[_Floats, list[float]]:
    """From ``ln p`` by feature: ``ln p - ln(1 - p)``, and each class's sum of ``ln(1 - p)``."""

def score_linear(source: _Source, weights: _Floats, offsets: _Floats, output: _Output) -> Any: ...
def score_gaussians(
    values: _Floats, means: _Floats, variances: _Floats, offsets: _Floats, output: _Output
) -> Any: ...
