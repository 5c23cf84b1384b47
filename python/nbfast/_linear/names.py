"""The names of features, and those that speak most for each class."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nbfast._linear.sparse import Ids, Singles, Sparse

#: The length of each name, and their UTF-8 end to end.
Names = tuple[Ids, NDArray[np.uint8]]


def name_reader(names: Names) -> Callable[[int], str]:
    """What gives a name from its place."""
    ends, text = np.r_[0, names[0].cumsum(dtype=np.int64)], names[1]
    return lambda at: text[ends[at] : ends[at + 1]].tobytes().decode(errors="surrogatepass")


class Named(NamedTuple):
    """The ids of a term, in groups that a person can read."""

    #: By id: its group, or 0 if it is not to be shown.
    groups: NDArray[np.intp]
    #: Gives the name of a group.
    name: Callable[[int], str]


def strongest(
    named: Named, weights: Sparse, mean: Singles, n: int, is_binary: bool
) -> list[list[tuple[str, float]]]:
    """By class, the ``n`` groups of highest weight. A group has the mean weight of its ids."""
    size, groups = len(mean), named.groups[weights.entry_rows()]
    cells, inverse = np.unique(groups * size + weights.columns, return_inverse=True)
    groups, classes = np.divmod(cells, size)
    values = (
        np.bincount(inverse, weights.values) / np.bincount(named.groups)[groups] - mean[classes]
    )
    if is_binary:  # what speaks against the second class speaks for the first
        classes, values = (values > 0).astype(np.intp), np.abs(values)
    (entries,) = np.nonzero((groups > 0) & (values > 0))
    entries = entries[np.lexsort((-values[entries], classes[entries]))]
    by_class = np.split(entries, np.searchsorted(classes[entries], range(1, size)))
    return [[(named.name(groups[at]), float(values[at])) for at in each[:n]] for each in by_class]
