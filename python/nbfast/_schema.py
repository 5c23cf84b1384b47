"""What differs between kinds of model: how rows are read, counted, scored and stored."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import Any, Protocol, Self

import numpy as np
from numpy.typing import NDArray

from ._decision import LiveOptions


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
        self, counts: Any, live: LiveOptions, scales: list[float] | None, priors: list[float]
    ) -> Any:
        """Something with the engine scorer's ``predict`` and ``score``, for batches."""

    def decider(self, scorer: Any) -> Callable[[str], int] | None:
        """A shortcut from one string to the number of its likeliest class."""
        return None

    def tokenizers(self) -> Mapping[Any, Callable[[str], Any]]:
        """The callable tokenizers, by column. A text model's column is None."""
        return {}
