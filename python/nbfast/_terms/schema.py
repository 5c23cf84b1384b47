"""The terms of a model, and the columns that feed them."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any, Self, TypeAlias

import numpy as np

from nbfast import _backend
from nbfast._input.columns import Column, check_missing, column
from nbfast._input.tables import Name, Table
from nbfast._terms.category import CategoryTerm
from nbfast._terms.density import DensityTerm
from nbfast._terms.gaussian import GaussianTerm
from nbfast._terms.kinds import infer_kind
from nbfast._terms.term import Term
from nbfast._terms.text import TextTerm
from nbfast._values.cells import as_cell

#: Every kind of term, by its name.
TERMS: dict[str, type[Term]] = {
    each.kind: each for each in (GaussianTerm, DensityTerm, CategoryTerm, TextTerm)
}
KINDS = (*TERMS, "ignore")

#: The terms that each column feeds: none if it is ignored. The column None is X itself.
Columns: TypeAlias = Mapping[Any, tuple[Term, ...]]
#: A term's column, and its place among the terms of that column.
Key: TypeAlias = tuple[Any, int]


def kind_of(terms: tuple[Term, ...]) -> str:
    return "+".join(term.kind for term in terms) or "ignore"


def kinds(columns: Columns) -> dict[Name, str]:
    return {name: kind_of(terms) for name, terms in columns.items()}


class Schema:
    """Immutable, and shared by the models that are made from one another.

    A table's ``columns`` are None until `resolve` has seen rows. It takes the terms that were
    ``given`` and, for each other column, those that ``of_kind`` makes for its inferred kind.
    """

    def __init__(
        self,
        columns: Columns | None,
        given: Columns,
        by_place: bool = False,
        of_kind: Any = None,
        options: Any = None,
    ) -> None:
        #: Any options of the learner that no term holds. They have a method ``difference``.
        self.options = options
        self.columns, self.given, self._of_kind = columns, given, of_kind
        #: Whether it was resolved on an array, whose columns have only places.
        self.by_place = by_place
        self.used = {name: terms for name, terms in (columns or self.given).items() if terms}
        self.terms: dict[Key, Term] = {
            (name, place): term for name in self.used for place, term in enumerate(self.used[name])
        }
        self.texts = {key: term for key, term in self.terms.items() if isinstance(term, TextTerm)}
        self.is_tf_idf = any(text.options.weighting == "tfidf" for text in self.texts.values())
        #: The one term of a model that takes bare texts, which go by a faster path than a table.
        self.text = self.texts.get((None, 0))

    def tokenizers(self) -> dict[Any, Callable[[str], Any]]:
        """The callable tokenizers, by column."""
        return {name: text.tokenize for (name, _), text in self.texts.items() if text.tokenize}

    def difference(self, other: Self) -> str | None:
        """The first option in which ``other``, made from options alone, differs from this one."""
        if found := self.options and self.options.difference(other.options):
            return str(found)
        if self.text and other.text:
            return self.text.difference(other.text)
        known = {**self.given, **(self.columns or {})}
        for name in {**self.given, **other.given}:
            # Naming the kind that was inferred changes nothing.
            ours, theirs = known.get(name), other.given.get(name)
            if ours is None or theirs is None or _difference(ours, theirs, alphas=True):
                return f"columns[{name!r}]"
        return None

    def conflict(self, other: Self) -> str | None:
        """What keeps the counts of two schemas from being added."""
        for name in {**self.used, **other.used}:
            if found := _difference(self.used.get(name, ()), other.used.get(name, ())):
                return found if name is None else f"column {name!r} ({found})"
        return None

    def open(self, X: object) -> Column | Table:
        if self.text:
            return column(X, "X")
        table = Table(X)
        piece, width = table.piece, len(self.columns or ())
        if self.by_place and piece and piece.by_place and len(piece.names) != width:
            raise ValueError(f"X has {len(piece.names)} columns, but the model has {width}")
        return table

    def resolve(self, rows: Any) -> "Schema | None":
        """The schema to learn these rows with. None if that takes rows, and there are none."""
        if self.columns is not None:
            return self
        if (piece := rows.piece) is None or piece.rows == 0:
            return None
        for name in self.used:
            if name not in piece.names:
                raise ValueError(f"columns names {name!r}, but X has {piece.names!r:.300}")
        columns = {name: self.given.get(name, ()) for name in piece.checked_names()}
        for name in (name for name in columns if name not in self.given):
            columns[name] = self._of_kind(infer_kind(name, piece.open(name)))
        if not any(columns.values()):
            raise ValueError(
                f"no column is left to learn from: {list(columns)!r:.300} are ignored, or hold "
                "ids, dates or nothing; give one a kind with columns="
            )
        return Schema(columns, self.given, piece.by_place, options=self.options)

    def read(self, rows: Any, limit: int | None = None) -> Any:
        """The next batch, of up to ``limit`` rows: ``Documents``, or ``Cells`` for each term."""
        if self.text:
            return self.text.read(rows, limit)
        first_row = rows.position
        cells = dict(zip(self.used, rows.read(list(self.used), limit), strict=False))
        terms = self.terms.items() if cells else ()
        return [term.prepare(cells[name], name, first_row) for (name, _), term in terms]

    def batch_of(self, columns: list[list[Any]]) -> Any:
        """The batch that has these values, taken from other batches, for each term."""
        if self.text:
            return _backend.engine.Documents(columns[0], 0, check_missing)
        return [_backend.engine.Cells(values, 0, as_cell) for values in columns]

    def batches(self, rows: Column | Table, limit: int | None = None) -> Iterator[tuple[Any, int]]:
        """Each batch that is left, and its number of rows."""
        while (start := rows.position) != rows.length:
            batch = self.read(rows, limit)
            if rows.position == start:
                return
            yield batch, rows.position - start
            del batch  # before the next one is read

    def check_one(self, x: object) -> None:
        """Refuse what is not one row."""
        if self.text:
            if not isinstance(x, str | bytes):
                check_missing(x, None)
        elif not isinstance(x, Mapping | list | tuple | np.ndarray):
            raise TypeError(
                f"a row is a dict from column names to values, not a {type(x).__name__}"
            )


def _difference(ours: tuple[Any, ...], theirs: tuple[Any, ...], alphas: bool = False) -> str | None:
    if kind_of(ours) != kind_of(theirs):
        return f"{kind_of(ours)!r} and {kind_of(theirs)!r}"
    for a, b in zip(ours, theirs, strict=True):
        if found := a.difference(b) or (alphas and a.alpha != b.alpha and "alpha"):
            return str(found)
    return None
