"""Reads the training rows, a batch at a time. It keeps the ids of their words, and no text."""

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from nbfast import _backend
from nbfast._fitted.sample import position_keys
from nbfast._input.label_sets import LabelSets, form_of, read_label_sets
from nbfast._input.tables import is_table
from nbfast._input.targets import Targets, all_weights, check_length
from nbfast._limits import MIN_TOTAL_WEIGHT
from nbfast._linear.options import text_schema
from nbfast._terms.category import CategoryTerm
from nbfast._terms.schema import Schema
from nbfast._terms.term import Floats
from nbfast._terms.text import TextTerm
from nbfast._values.labels import Classes, Label

if TYPE_CHECKING:
    from nbfast._native import Corpus

#: ``X``, ``y`` and ``sample_weight``, for one part of the rows after another.
Parts = Iterable[tuple[Any, Any, Any]]


class Examples(NamedTuple):
    schema: Schema
    #: For each term: the words or the categories of its cells, or its numbers.
    columns: list["Corpus | Floats"]
    classes: Classes
    #: How ``y`` gave several labels to a row. None if each has one.
    form: str | None
    truths: LabelSets
    weights: Floats
    #: By row: a hash of its words but not its punctuation, which is 0 if it has none.
    fingerprints: NDArray[np.uint64]


class _Cells:
    """The batches of ``X`` so far."""

    def __init__(self, schema: Schema, n_jobs: int | None) -> None:
        self.schema, self._n_jobs = schema, n_jobs
        self._columns: list[list[Any]] = [[] for _ in schema.terms]
        self._fingerprints: list[NDArray[np.uint64]] = []

    def add(self, batch: Any, size: int) -> None:
        fingerprints, factors = np.zeros(size, np.uint64), position_keys(0, len(self._columns))
        by_term = zip(
            self.schema.terms.values(), [batch] if self.schema.text else batch, strict=True
        )
        for (term, cells), held, factor in zip(by_term, self._columns, factors, strict=True):
            if isinstance(term, TextTerm):
                held.append(term.analyzer.corpus(cells, self._n_jobs))
                # A text is a repeat however it is punctuated. One of no words has the hash 0 or 1.
                found = TextTerm(term.options).analyzer.fingerprints(cells, self._n_jobs)
                fingerprints += (found >> np.uint64(1)) * (factor | np.uint64(1))
            elif isinstance(term, CategoryTerm):
                held.append(_backend.engine.category_corpus(cells))
            else:
                held.append(cells.numbers())
            if len(held) > 1 and not isinstance(held[0], np.ndarray):
                held[0].take_over(held.pop())
        self._fingerprints.append(fingerprints)

    def finish(self) -> tuple[list[Any], NDArray[np.uint64]]:
        columns = [held[0] if len(held) == 1 else np.concatenate(held) for held in self._columns]
        return columns, np.concatenate(self._fingerprints)


def read(schema: Schema, parts: Parts, n_jobs: int | None, show: Callable[[str], None]) -> Examples:
    """``schema`` is for a table whose columns are not known yet. ``X`` may prove to be texts."""
    cells, classes, form, seen = None, Classes(), None, 0
    # Some labels, and sets of rows whose classes index those.
    labelled: list[tuple[list[Label], LabelSets]] = []
    weights = []
    for X, y, sample_weight in parts:
        if cells is None:
            has_columns, X = is_table(X)
            schema = schema if has_columns or schema.given else text_schema(schema.options)
        rows, (form, y) = schema.open(X), form_of(y, form == "lists")
        targets = None if form else Targets(rows.length, y, sample_weight, classes)
        if (resolved := schema.resolve(rows)) is None:
            break
        cells = cells or _Cells(schema := resolved, n_jobs)
        for batch, size in schema.batches(rows):
            if targets:
                codes, places, _, given = targets.read(size)
                sets = LabelSets(np.ones(size, np.intp), codes.astype(np.intp))
                labelled.append(([targets.classes.labels[at] for at in places], sets))
                weights.append(np.ones(size) if given is None else given)
            cells.add(batch, size)
            del batch  # before the next one is read
            show(f"reading: {(seen := seen + size):,} rows")
        if targets:
            targets.finish()
            classes = targets.classes
        elif form:
            found, sets = read_label_sets(y, form)
            check_length(rows.position, len(sets.counts))
            labelled.append((list(found.labels), sets))
            weights.append(all_weights(sample_weight, rows.position))
            classes = classes.including(found.labels)
    if cells is None or not seen:
        raise ValueError("X has no rows to learn from")
    if not classes.labels:
        raise ValueError("no row of y has a label")
    if (total := sum(each.sum() for each in weights)) < MIN_TOTAL_WEIGHT:
        raise ValueError(
            f"the rows weigh {total:g} in all; give a sample_weight that sums to "
            f"{MIN_TOTAL_WEIGHT:g} or more"
        )
    numbers = (
        np.array([classes.places[x] for x in labels], np.intp)[sets.classes]
        for labels, sets in labelled
    )
    truths = LabelSets(
        np.concatenate([sets.counts for _, sets in labelled]), np.concatenate(list(numbers))
    )
    columns, fingerprints = cells.finish()
    return Examples(schema, columns, classes, form, truths, np.concatenate(weights), fingerprints)
