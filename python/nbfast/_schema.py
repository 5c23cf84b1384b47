"""What differs between kinds of model: how rows are read, counted, scored and stored."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from itertools import repeat, takewhile
from typing import Any, NamedTuple, Protocol, Self

import numpy as np
from numpy.typing import NDArray

from nbfast._decision import LiveOptions
from nbfast._input.labels import Classes
from nbfast._top_features import FeatureCounts
from nbfast._tuning.sample import Batch, Copies, Sample


class LeftOut(NamedTuple):
    """Rows that were each scored without their own counts."""

    #: By row and class: the log-likelihood, up to a term that the classes share.
    scores: NDArray[np.float64]
    #: By row: its known features and cells.
    known: NDArray[np.float64]
    #: What was left out, in the order of the rows.
    copies: Copies


class Rows(Protocol):
    """An open source of rows."""

    #: None for a stream.
    length: int | None
    position: int


class Schema(ABC):
    """Immutable, and shared by the models that are made from one another.

    Its batches, counts and scorers are of types that only it knows. The counts have the
    engine's ``copy``, ``add``, ``with_classes``, ``class_*`` and ``to_arrays``.
    """

    #: Whether counting takes two passes, the second with the `idf` of the first.
    needs_idf = False
    #: Whether its counts can be subtracted. If not, a model adds to a copy, as it has no undo.
    can_subtract = False
    #: Whether the scores have a prior even if ``priors`` is None.
    has_prior = True
    #: A shortcut to the counts of one row, given the row, its class and the number of classes.
    count_one: Callable[[Any, int, int], Any] | None = None

    @abstractmethod
    def difference(self, other: Self) -> str | None:
        """The first option in which two schemas differ, with both values."""

    def conflict(self, other: Self) -> str | None:
        """What keeps the counts of two schemas from being added."""
        return self.difference(other)

    @abstractmethod
    def open(self, X: object) -> Rows: ...

    def resolve(self, rows: Any) -> "Schema | None":
        """The schema to count these rows with. None if it would take rows to settle it."""
        return self

    @abstractmethod
    def read(self, rows: Any, limit: int | None = None) -> Any:
        """The next batch, of up to ``limit`` rows. It moves the position on, unless at the end."""

    @abstractmethod
    def check_one(self, x: object) -> None:
        """Refuse what is not one row."""

    @abstractmethod
    def count(
        self,
        batch: Any,
        codes: NDArray[np.uint32],
        places: list[int],
        class_count: int,
        weights: NDArray[np.float64] | None,
        idf: Any,
        n_jobs: int | None,
    ) -> Any: ...

    @abstractmethod
    def idf(self, counts: Any) -> Any: ...

    @abstractmethod
    def finish_fit(self, counts: Any) -> None:
        """Refuse the counts of a ``fit`` if they could tell no row from another."""

    @abstractmethod
    def check_additive(self, call: str) -> None:
        """Refuse ``call`` unless the counts of different rows simply add up."""

    @abstractmethod
    def scorer(
        self, counts: Any, live: LiveOptions, scales: list[float] | None, priors: Any
    ) -> Any:
        """An engine scorer for its batches."""

    @abstractmethod
    def read_to_sample(self, rows: Any, n_jobs: int | None) -> Batch:
        """Like `read`. At the end, the batch is empty."""

    def sample(
        self, X: object, y: object, sample_weight: object, classes: Classes, n_jobs: int | None
    ) -> Sample:
        rows = self.open(X)
        batches = takewhile(
            lambda batch: batch.size, map(self.read_to_sample, repeat(rows), repeat(n_jobs))
        )
        return Sample(rows.length, batches, y, sample_weight, classes)

    @abstractmethod
    def left_out(
        self, counts: Any, sample: Sample, live: LiveOptions, scales: list[float] | None
    ) -> LeftOut: ...

    @abstractmethod
    def contributions(
        self, scorer: Any, x: Any, first: int, second: int
    ) -> list[tuple[str, float]]:
        """Each time a known feature comes in one row: its name and log-odds between two classes."""

    @abstractmethod
    def feature_counts(self, counts: Any, live: LiveOptions) -> Iterable[FeatureCounts]:
        """The counts of each column, by named feature."""

    def decider(self, scorer: Any) -> Callable[[str], int] | None:
        """A shortcut from one string to the number of its likeliest class."""
        return None

    def tokenizers(self) -> Mapping[Any, Callable[[str], Any]]:
        """The callable tokenizers, by column. A text model's column is None."""
        return {}
