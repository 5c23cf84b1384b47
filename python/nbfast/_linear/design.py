"""Turns the columns of the training rows into the matrix that the solver learns from."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from nbfast import _backend
from nbfast._linear import cells, text
from nbfast._linear.cells import EncodedCells
from nbfast._linear.examples import Examples
from nbfast._linear.sparse import Sparse, one_feature_each
from nbfast._linear.text import EncodedTexts
from nbfast._terms.term import Floats
from nbfast._terms.text import TextTerm

if TYPE_CHECKING:
    from nbfast._native import Design

#: A text is a vector of length 1. Numbers and categories are in nearly every row, so they need less
#: room to move, and their features are scaled by this.
_CELL_SCALE = 0.15
#: Several text columns share their features, and each also has its own copies, with these values.
_SHARED_VALUE, _OWN_VALUE = 0.9, 0.3
#: A shorter text has less to say, so it is scaled by this power of its share of the longest one.
_LENGTH_POWER = 0.15


class TextColumn(NamedTuple):
    #: Where its rows start among those of all text columns.
    first_row: int
    scale: float


class Encoded(NamedTuple):
    rows: int
    #: The rows of each text column, one column after another. They share a dictionary.
    texts: EncodedTexts | None
    #: For each term, and then each pair.
    terms: Sequence[EncodedCells | TextColumn]

    def cells(self) -> dict[int, EncodedCells]:
        """The terms that are not text, by their places."""
        return {at: term for at, term in enumerate(self.terms) if isinstance(term, EncodedCells)}

    def known(self, rows: Any) -> Floats:
        """For these rows, the number of known words and cells."""
        known = np.zeros(len(rows))
        for term in self.terms:
            if self.texts and isinstance(term, TextColumn):
                known += self.texts.known[term.first_row + rows]
            elif isinstance(term, EncodedCells) and not isinstance(term.features, cells.Pair):
                known += 1
        return known

    def design(self, n_jobs: int | None) -> "Design":
        engine, texts = _backend.engine, self.texts
        width = texts.features.id_limit if texts else 0
        if texts and texts.expansion is None and len(self.terms) == 1:
            return engine.Design.plain(texts.rows, width)
        terms: list[Any] = []
        for term in self.terms:
            if isinstance(term, EncodedCells):
                expansion = _scaled(term.expansion, _CELL_SCALE).shifted(width)
                terms.append((term.ids, expansion))
                width = max(width, int(expansion.columns.max()) + 1)
            elif texts:
                expansion = texts.expansion or one_feature_each(texts.features.id_limit, 1)
                if len(texts.known) > self.rows:
                    own = one_feature_each(
                        texts.features.id_limit, _OWN_VALUE * term.scale
                    ).shifted(width)
                    expansion = _scaled(expansion, _SHARED_VALUE * term.scale).beside(own)
                    width += texts.features.id_limit
                terms.append(((texts.rows, term.first_row), expansion))
        return engine.Design(terms, self.rows, width, n_jobs)


def encode(examples: Examples, n_jobs: int | None) -> Encoded:
    """It uses up the examples' columns."""
    terms: list[Any] = []
    corpora: list[Any] = []
    for term in examples.schema.terms.values():
        if isinstance(column := examples.columns.pop(0), np.ndarray):
            terms.append(cells.encode_numbers(column))
        elif isinstance(term, TextTerm):
            terms.append(None)
            corpora.append(column)
        else:
            terms.append(cells.encode_categories(column))
    rows, words = (
        len(examples.weights),
        np.array([each.lengths().sum() + 1 for each in corpora], float),
    )
    scales = ((words / words.max(initial=1)) ** _LENGTH_POWER).tolist()
    text_columns = (TextColumn(at * rows, scale) for at, scale in enumerate(scales))
    terms = [term or next(text_columns) for term in terms]
    for corpus in corpora[1:]:
        corpora[0].take_over(corpus)
    options, class_count = examples.schema.options, len(examples.classes)
    texts = text.encode(corpora[0], options, class_count, n_jobs) if corpora else None
    return Encoded(rows, texts, terms)


def _scaled(matrix: Sparse, factor: float) -> Sparse:
    return matrix._replace(values=matrix.values * np.float32(factor))
