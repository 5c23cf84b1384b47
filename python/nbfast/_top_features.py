"""The features that speak most for each class."""

import re
from collections.abc import Callable, Iterable
from itertools import pairwise
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from nbfast._table.density import Floats, Steps
from nbfast._table.gaussian import Normals

if TYPE_CHECKING:
    from nbfast._native import Counts, _Pruning

#: Each feature is taken to have come this many more times, spread as all features are. One that
#: came once then says little, and one that came often speaks for itself.
_DOUBT = 10
#: A numeric column is cut where these shares of all its values lie below.
_CUTS = (0.05, 0.2, 0.4, 0.6, 0.8, 0.95)


class FeatureCounts(NamedTuple):
    """The counts of one column, in occurrences, by feature and class."""

    name: Callable[[int], str]
    features: NDArray[np.intp]
    classes: NDArray[np.intp]
    counts: Floats


def of_features(
    counts: "Counts", pruning: "_Pruning", is_tf_idf: bool, prefix: str
) -> FeatureCounts:
    arrays = counts.to_arrays()
    text, ends = arrays["feature_bytes"].tobytes(), np.r_[0, arrays["feature_lengths"].cumsum()]

    def spelling(feature: int) -> str:
        return text[int(ends[feature]) : int(ends[feature + 1])].decode(errors="surrogatepass")

    features = np.repeat(np.arange(len(ends) - 1), arrays["row_lengths"].astype(np.intp))
    sizes = arrays["cell_wholes"] + arrays["cell_fractions"] / 2.0**64
    if pruning:
        kept = set(counts.features(pruning))
        sizes *= np.array([name in kept for name in counts.features(None)], bool)[features]
    # Sample weights and TF-IDF set the unit of the counts.
    if is_tf_idf and sizes.any():
        sizes *= arrays["occurrences"][np.unique(features[sizes > 0])].sum() / sizes.sum()
    elif sizes.any():
        sizes *= sum(counts.class_documents()) / sum(counts.class_weights())
    classes = arrays["cell_classes"].astype(np.intp)
    return FeatureCounts(lambda at: prefix + readable(spelling(at)), features, classes, sizes)


def readable(feature: str) -> str:
    """A category that is a fraction, or bytes that are not UTF-8, is stored in hexadecimal."""
    if re.fullmatch("\0x([0-9a-f]{2})+", feature):
        return repr(bytes.fromhex(feature[2:]))
    if re.fullmatch("\0[0-9a-f]{16}", feature):
        return repr(np.frombuffer(bytes.fromhex(feature[1:]), ">f8").item())
    return feature


def of_ranges(name: object, distribution: Normals | Steps, rows: Floats) -> FeatureCounts:
    """``rows`` is the number that each class has."""
    points = distribution.landmarks()
    below = distribution.cdf(points) @ rows / rows.sum()
    cuts = np.unique(points[np.minimum(np.searchsorted(below, _CUTS), len(points) - 1)])
    counts = np.diff(distribution.cdf(np.r_[-np.inf, cuts, np.inf]), axis=0) * rows
    digits = next((n for n in range(3, 17) if len({f"{x:.{n}g}" for x in cuts}) == len(cuts)), 17)
    ends = [repr(float(f"{cut:.{digits}g}")).removesuffix(".0") for cut in cuts]
    names = [f"{name} < {ends[0]}", f"{name} >= {ends[-1]}"]
    names[1:1] = (f"{low} <= {name} < {high}" for low, high in pairwise(ends))
    features, classes = np.nonzero(counts > 0)
    return FeatureCounts(names.__getitem__, features, classes, counts[features, classes])


def top_features(
    columns: Iterable[FeatureCounts], class_count: int, n: int
) -> list[list[tuple[str, float]]]:
    """By class, the ``n`` features of highest ``ln P(f | class) - ln P(f | other classes)``."""
    found: list[list[tuple[str, float]]] = [[] for _ in range(class_count)]
    for name, features, classes, counts in columns:
        masses = np.bincount(classes, counts, class_count)
        ours = masses[classes] / max(masses.sum(), 1e-300)
        elsewhere = np.bincount(features, counts)[features] - counts
        with np.errstate(divide="ignore", invalid="ignore"):
            odds = np.log((counts / ours + _DOUBT) / (elsewhere / (1 - ours) + _DOUBT))
        (order,) = np.nonzero(odds > 1e-9)
        if len(order) > 100 * n * class_count:
            # Each class's n-th best among some cells is a floor for its n best among all.
            some = _by_rank(order[::20], odds, classes)
            ranks = np.arange(len(some)) - np.searchsorted(classes[some], classes[some])
            floors = np.zeros(class_count)
            floors[classes[some[ranks == n - 1]]] = odds[some[ranks == n - 1]]
            order = order[odds[order] >= floors[classes[order]]]
        order = _by_rank(order, odds, classes)
        starts = np.searchsorted(classes[order], np.arange(class_count + 1))
        for best, start, end in zip(found, starts, starts[1:], strict=False):
            best += ((name(features[at]), float(odds[at])) for at in order[start:end][:n])
    return [sorted(best, key=lambda pair: -pair[1])[:n] for best in found]


def _by_rank(cells: NDArray[np.intp], odds: Floats, classes: NDArray[np.intp]) -> NDArray[np.intp]:
    return cells[np.lexsort((-odds[cells], classes[cells]))]
