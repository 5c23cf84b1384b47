"""The features of numbers and categories. Each cell gets one id, and so does a pair of cells.

The id 0 is for a value that is unknown, 1 for a missing cell, and the rest for values.
"""

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from nbfast import _backend
from nbfast._checks import require
from nbfast._fitted.sample import position_keys
from nbfast._input.tables import Name
from nbfast._linear.names import Named, Names, name_reader
from nbfast._linear.sparse import Ids, Singles, Sparse, one_feature_each
from nbfast._terms.features import feature_name
from nbfast._terms.numeric import range_names
from nbfast._terms.term import Floats

if TYPE_CHECKING:
    from nbfast._native import Corpus, FrozenTerm
    from nbfast._saving.arrays import Arrays

MISSING, FIRST = 1, 2
#: The most bins that the engine takes, and the rows that their edges are found from.
_BINS, _BINNED_ROWS = 256, 30_000
#: A bin stands for the two nearest knots of each of these even grids over the bins, with this
#: value. So its weight is a sum of broken lines, of which the finer must show more to bend.
_GRIDS = {3: 1.0, 9: 0.6, 33: 0.4}
#: The value of the feature that is the bin alone, and of that of a category or a missing cell.
_BIN_VALUE, _CATEGORY_VALUE = 0.3, 0.8
#: In a pair, a column has no more levels than these.
_NUMBER_LEVELS, _CATEGORY_LEVELS = 8, 12


class Bins(NamedTuple):
    #: Each starts a bin, and the lowest bin has none.
    edges: Floats

    @property
    def id_limit(self) -> int:
        return FIRST + len(self.edges) + 1

    def frozen(self, weights: Sparse, mean: Singles) -> "FrozenTerm":
        return _backend.engine.FrozenTerm.binned(self.edges, weights, mean)

    def named(self, column: Name) -> Named:
        """A few ranges."""
        bins = len(self.edges) + 1
        ranges = np.arange(bins) * min(bins, _NUMBER_LEVELS) // bins
        cuts = self.edges[np.diff(ranges) > 0]
        names = [
            "",
            f"{column} is missing",
            *(range_names(column, cuts) if len(cuts) else [f"{column} is there"]),
        ]
        return Named(np.r_[0, MISSING, FIRST + ranges], names.__getitem__)

    def to_arrays(self) -> dict[str, NDArray[Any]]:
        return {"edges": self.edges.view(np.uint64)}

    @classmethod
    def from_arrays(cls, arrays: "Arrays") -> "Bins":
        edges = arrays.up_to("edges", _BINS).view(np.float64)
        is_valid = (
            len(edges) < _BINS and np.isfinite(edges).all() and (edges[1:] > edges[:-1]).all()
        )
        require(is_valid, "a column has wrong edges")
        return cls(edges)


class Categories(NamedTuple):
    names: Names

    @property
    def id_limit(self) -> int:
        return FIRST + len(self.names[0])

    def frozen(self, weights: Sparse, mean: Singles) -> "FrozenTerm":
        return _backend.engine.FrozenTerm.categorical(self.names, weights, mean)

    def named(self, column: Name) -> Named:
        value = name_reader(self.names)
        return Named(
            np.arange(self.id_limit),
            lambda id: (
                f"{column} is missing" if id == MISSING else feature_name(column, value(id - FIRST))
            ),
        )

    def to_arrays(self) -> dict[str, NDArray[Any]]:
        return {"category_lengths": self.names[0], "category_bytes": self.names[1]}

    @classmethod
    def from_arrays(cls, arrays: "Arrays") -> "Categories":
        return cls(arrays.names("category"))


class Pair(NamedTuple):
    """Its id is the sum of a part for each of two cells."""

    #: The places of their terms.
    terms: tuple[int, int]
    #: For each, by its id.
    parts: tuple[Ids, Ids]

    @property
    def id_limit(self) -> int:
        return int(self.parts[0].max()) + int(self.parts[1].max()) + 1

    def frozen(self, weights: Sparse, mean: Singles) -> "FrozenTerm":
        return _backend.engine.FrozenTerm.pair(self.terms, self.parts, weights, mean)

    def to_arrays(self) -> dict[str, NDArray[Any]]:
        return {
            "terms": np.array(self.terms, np.uint32),
            "first_parts": self.parts[0],
            "second_parts": self.parts[1],
        }

    @classmethod
    def from_arrays(cls, arrays: "Arrays", features: list[Any]) -> "Pair":
        """``features`` has those of each column's term."""
        first, second = arrays.exactly("terms", 2).tolist()
        both = {"first_parts": features[first], "second_parts": features[second]}
        require(
            all(isinstance(each, Bins | Categories) for each in both.values()), "a pair has text"
        )
        firsts, seconds = (arrays.exactly(name, each.id_limit) for name, each in both.items())
        require(max(firsts.max(), seconds.max()) < 2**16, "a pair has too many levels")
        return cls((first, second), (firsts.astype(np.uint32), seconds.astype(np.uint32)))


class EncodedCells(NamedTuple):
    """A column of the training rows, or a pair of columns."""

    features: Bins | Categories | Pair
    #: By row.
    ids: Ids
    #: By id: the features that it stands for.
    expansion: Sparse
    #: By id: a few levels, from 0 up, to make pairs of. A pair has none.
    levels: Ids


def encode_numbers(numbers: Floats) -> EncodedCells:
    sample = numbers
    if len(numbers) > _BINNED_ROWS:
        sample = numbers[position_keys(0, _BINNED_ROWS) % np.uint64(len(numbers))]
    if np.count_nonzero(is_number := ~np.isnan(sample)) < _BINNED_ROWS // 10:
        sample, is_number = numbers, ~np.isnan(numbers)
    values, counts = np.unique(sample[is_number], return_counts=True)
    # Quantiles, but by the root of each value's count, or one common value would take most bins.
    shares = np.sqrt(counts) / np.sqrt(counts).sum()
    places = shares.cumsum() - shares / 2
    wanted = np.arange(len(values)) if len(values) <= _BINS else (places * _BINS).astype(np.intp)
    (lasts,) = np.nonzero(np.diff(wanted))
    below, above = values[lasts], values[lasts + 1]
    edges = np.where(below / 2 + above / 2 > below, below / 2 + above / 2, above)
    places = (
        (places[np.r_[0, lasts + 1]] + places[np.r_[lasts, -1]]) / 2 if len(values) else np.zeros(1)
    )
    places = (places - places[0]) / max(places[-1] - places[0], 1e-9)

    columns, worths, width = (
        [np.arange(len(places))],
        [np.full(len(places), _BIN_VALUE)],
        len(places),
    )
    for knots, worth in _GRIDS.items():
        if knots > max(3, len(places)):
            break
        left = np.minimum(places * (knots - 1), knots - 2).astype(np.intp)
        toward_right = places * (knots - 1) - left
        columns += [width + left, width + left + 1]
        worths += [worth * (1 - toward_right), worth * toward_right]
        width += knots
    by_bin = Sparse.of_dense(np.transpose(columns), np.transpose(worths))
    expansion = Sparse(
        np.r_[0, 1, by_bin.counts].astype(np.uint32),
        np.r_[width, by_bin.columns].astype(np.uint32),
        np.r_[_CATEGORY_VALUE, by_bin.values].astype(np.float32),
    )
    ranges = (
        np.arange(len(places))
        if len(places) <= _NUMBER_LEVELS
        else places * (_NUMBER_LEVELS - 1e-6)
    )
    levels = np.r_[0, 0, 1 + ranges].astype(np.uint32)
    return EncodedCells(Bins(edges), _backend.engine.bin_ids(edges, numbers), expansion, levels)


def encode_categories(corpus: "Corpus") -> EncodedCells:
    names, ids = corpus.categories()
    features, ids = Categories(names), ids + np.uint32(MISSING)
    # The rarer categories share the last level.
    ranks = np.argsort(
        np.argsort(-np.bincount(ids, minlength=features.id_limit)[FIRST:], kind="stable")
    )
    levels = np.r_[0, 0, 1 + np.minimum(ranks, _CATEGORY_LEVELS - 1)].astype(np.uint32)
    return EncodedCells(features, ids, one_feature_each(features.id_limit, _CATEGORY_VALUE), levels)
