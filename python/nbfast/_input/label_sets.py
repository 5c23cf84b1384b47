"""Reads a ``y`` that gives each row any number of labels: as lists, or as a matrix of 0 and 1."""

import sys
from itertools import chain
from typing import Any, NamedTuple, cast

import numpy as np
from numpy.typing import NDArray

from nbfast import _backend
from nbfast._input.columns import column, frame_types, is_arrow, peek
from nbfast._values.labels import Classes, as_label, check_same_kind, is_label_set, is_missing

#: How ``y`` came, which is how predictions go back. A sparse matrix is one of SciPy's two kinds.
FORMS = ("lists", "dense", "csr_matrix", "csr_array")


class LabelSets(NamedTuple):
    """The numbers of each row's classes."""

    #: By row: how many it has.
    counts: NDArray[np.intp]
    #: Row after row.
    classes: NDArray[np.intp]

    @classmethod
    def of_matrix(cls, matrix: NDArray[Any]) -> "LabelSets":
        rows, classes = np.nonzero(matrix)
        return cls(np.bincount(rows, minlength=len(matrix)), classes)

    def entry_rows(self) -> NDArray[np.intp]:
        return np.repeat(np.arange(len(self.counts)), self.counts)

    def of_rows(self, rows: NDArray[np.integer[Any]]) -> "LabelSets":
        counts, ends = self.counts[rows], self.counts.cumsum()[rows]
        places = np.arange(counts.sum()) + np.repeat(ends - counts.cumsum(), counts)
        return LabelSets(counts, self.classes[places])

    def matrix(self, rows: NDArray[np.integer[Any]], width: int) -> NDArray[np.bool_]:
        """For these rows, whether each has each of ``width`` classes."""
        chosen, found = self.of_rows(rows), np.zeros((len(rows), width), bool)
        found[chosen.entry_rows(), chosen.classes] = True
        return found


def form_of(y: Any) -> tuple[str | None, Any]:
    """One of `FORMS`, or None for one label to a row; and ``y``, none of which has been used up."""
    if hasattr(y, "tocsr"):
        return "csr_array" if type(y).__name__.endswith("array") else "csr_matrix", y
    if isinstance(y, (np.ndarray, *frame_types("DataFrame"))) and cast(Any, y).shape[1:] not in (
        (),
        (1,),
    ):
        return "dense", y
    if is_arrow(y) and not hasattr(y, "iloc"):
        kind = str(getattr(y, "type", None) or getattr(y, "dtype", "")).lower()
        return "lists" if "list" in kind or kind.startswith("array") else None, y
    first, y = peek(y)
    if not is_label_set(first):
        return None, y
    return "dense" if _spells_matrix(y) else "lists", y


def _spells_matrix(y: Any) -> bool:
    """Rows of one length that hold only 0 and 1 would make no sense as lists of labels."""
    if not isinstance(y, list | tuple) or not all(
        isinstance(row, list | tuple | np.ndarray) for row in y
    ):
        return False
    values = chain.from_iterable(y)
    is_binary = all(
        isinstance(x, int | float | np.number | np.bool_) and x in (0, 1) for x in values
    )
    return is_binary and len(y[0]) > 1 and len(set(map(len, y))) == 1


def read_label_sets(y: Any, form: str) -> tuple[Classes, LabelSets]:
    """The classes of a matrix are the numbers of its columns."""
    if form == "lists":
        return _read_lists(y)
    if form == "dense":
        matrix = np.asarray(y)
        if matrix.ndim != 2:
            raise ValueError(f"y must have one or two dimensions, not the shape {matrix.shape}")
        values, sets = matrix.ravel(), LabelSets.of_matrix(matrix == 1)
    else:
        (matrix := y.tocsr(copy=True)).sum_duplicates()
        matrix.eliminate_zeros()
        values = matrix.data
        sets = LabelSets(np.diff(matrix.indptr).astype(np.intp), matrix.indices.astype(np.intp))
    if len(wrong := values[(values != 0) & (values != 1)]):
        raise ValueError(
            f"a y with several columns must hold only 0 and 1, not {wrong[:1].tolist()[0]!r}; or "
            "give a list of labels for each row"
        )
    return Classes(range(matrix.shape[1])), sets


def _read_lists(y: Any) -> tuple[Classes, LabelSets]:
    convert = getattr(y, "to_pylist", None) or getattr(y, "to_list", None)
    rows = convert() if convert else column(y, "y").values(sys.maxsize)
    for row, labels in enumerate(rows):
        if not is_label_set(labels):
            hint = "give [] for a row with none" if is_missing(labels) else "put it in a list"
            raise TypeError(f"row {row} of y is {labels!r:.80}, not a list of labels; {hint}")
    entry_rows = np.repeat(np.arange(len(rows)), np.fromiter(map(len, rows), np.intp))
    codes, distinct = _backend.engine.factorize(list(chain.from_iterable(rows)))
    for code, value in enumerate(distinct):
        try:
            distinct[code] = as_label(value)
            check_same_kind(distinct[code], distinct[0])
        except (TypeError, ValueError) as error:
            raise type(error)(f"row {entry_rows[np.argmax(codes == code)]} of y: {error}") from None
    classes = Classes(distinct)
    places = np.array([classes.places[label] for label in distinct], np.intp)[codes]
    # A label that a row lists twice counts once.
    entry_rows, places = np.divmod(np.unique(entry_rows * len(classes) + places), len(classes) or 1)
    return classes, LabelSets(np.bincount(entry_rows, minlength=len(rows)), places)
