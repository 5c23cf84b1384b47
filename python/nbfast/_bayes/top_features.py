"""The features that speak most for each class."""

import numpy as np
from numpy.typing import NDArray

from nbfast._terms.term import FeatureCounts, Floats

#: The pseudo-counts that smooth the log-odds, so that a word seen once ranks low.
_PSEUDO_COUNTS = 10


def top_features(term: FeatureCounts, class_count: int, n: int) -> list[list[tuple[str, float]]]:
    """By class, the ``n`` features of highest ``ln P(f | class) - ln P(f | other classes)``.

    With ``s`` the class's share of all counts, that is ``ln(n_in / s) - ln(n_out / (1 - s))``.
    """
    name, features, classes, counts = term
    totals = np.bincount(classes, counts, class_count)
    shares = totals[classes] / max(totals.sum(), 1e-300)
    elsewhere = np.bincount(features, counts)[features] - counts
    with np.errstate(divide="ignore", invalid="ignore"):
        inside, outside = counts / shares, elsewhere / (1 - shares)
        odds = np.log((inside + _PSEUDO_COUNTS) / (outside + _PSEUDO_COUNTS))
    (order,) = np.nonzero(odds > 1e-9)
    if len(order) > 100 * n * class_count:
        # To sort less: each class's n-th best among some entries is a floor for its n best of all.
        some = _by_rank(order[::20], odds, classes)
        ranks = np.arange(len(some)) - np.searchsorted(classes[some], classes[some])
        floors = np.zeros(class_count)
        floors[classes[some[ranks == n - 1]]] = odds[some[ranks == n - 1]]
        order = order[odds[order] >= floors[classes[order]]]
    order = _by_rank(order, odds, classes)
    by_class = np.split(order, np.searchsorted(classes[order], np.arange(1, class_count)))
    return [[(name(features[at]), float(odds[at])) for at in best[:n]] for best in by_class]


def _by_rank(
    entries: NDArray[np.intp], odds: Floats, classes: NDArray[np.intp]
) -> NDArray[np.intp]:
    return entries[np.lexsort((-odds[entries], classes[entries]))]
