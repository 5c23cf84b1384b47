"""A density column: its counts, and the smooth distributions that they give."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

#: The most occupied bins in a histogram. The engine has the same limit.
MAX_BINS = 2048
#: The most intervals in a distribution.
_INTERVALS = 256
#: What is tried in smoothing: how many intervals away a neighbour still counts, and how many rows
#: the neighbours count for beside an interval's own.
_WIDTHS = (0.7, 1.5, 3, 6, 12, 24, 48, 200)
_STRENGTHS = (1, 4, 16, 64, np.inf)

_SIGN = np.uint64(1 << 63)


class Steps(NamedTuple):
    """For each class, a density that is constant on each of the same intervals."""

    #: One more than the intervals. A value beyond the ends counts as in the nearest interval.
    edges: Floats
    #: P(interval | class), with a row for each interval.
    shares: Floats

    @classmethod
    def constant(cls, value: float, class_count: int) -> "Steps":
        """For a column that has only ever had one value, and so says nothing."""
        margin = max(0.5, abs(value) * 1e-9)
        return cls(np.nan_to_num([value - margin, value + margin]), np.ones((1, class_count)))

    def term(self) -> tuple[str, Floats, Floats]:
        log_widths = np.log(np.maximum(np.diff(self.edges / 2), 5e-324)) + np.log(2)
        return "density", self.edges[1:-1], (np.log(self.shares) - log_widths[:, None]).ravel()

    def cdf(self, points: Floats) -> Floats:
        """P(value < point | class), with a row for each point."""
        below = np.vstack([np.zeros(self.shares.shape[1]), self.shares.cumsum(axis=0)])
        return np.column_stack([np.interp(points, self.edges, shares) for shares in below.T])

    def landmarks(self) -> Floats:
        """A point in each interval."""
        return np.append(np.nextafter(self.edges[1], -np.inf), self.edges[1:-1])

    def span(self) -> tuple[float, float]:
        """The stretch that holds nearly all values."""
        below = np.r_[0, self.shares.mean(axis=1).cumsum()]
        low, high = np.interp([0.004, 0.996], below, self.edges)
        return float(low), float(high)


class Histogram:
    """Counts by bin and class, where a number's bin is its leading bits.

    The bits are arranged to sort as numbers do, and the last ``shift`` of them are dropped: the
    fewest that leave no more than `MAX_BINS` occupied. So histograms add up exactly, in any order.
    """

    def __init__(self, shift: int, cells: NDArray[np.uint64], class_count: int) -> None:
        self.shift = shift
        #: Sorted rows of bin, class, whole count, and fraction in units of 2**-64.
        self.cells = cells
        self.class_count = class_count

    def copy(self) -> "Histogram":
        return Histogram(self.shift, self.cells, self.class_count)

    def add(self, other: "Histogram") -> None:
        shift = max(self.shift, other.shift)
        bins = np.concatenate([h.cells[:, 0] >> np.uint64(shift - h.shift) for h in (self, other)])
        occupied = np.sort(bins)
        while np.count_nonzero(occupied[1:] != occupied[:-1]) >= MAX_BINS:
            shift, bins, occupied = shift + 1, bins >> np.uint64(1), occupied >> np.uint64(1)
        cells = np.concatenate([self.cells, other.cells])
        cells[:, 0] = bins
        if len(cells) == 0:
            return
        cells = cells[np.lexsort((cells[:, 1], bins))]
        starts = np.flatnonzero(np.r_[True, (cells[1:, :2] != cells[:-1, :2]).any(axis=1)])
        # The fractions are summed in halves, to keep what they carry.
        half, wholes, fractions = np.uint64(32), cells[:, 2], cells[:, 3]
        low = np.add.reduceat(fractions << half >> half, starts)
        high = np.add.reduceat(fractions >> half, starts) + (low >> half)
        wholes = np.add.reduceat(wholes, starts) + (high >> half)
        fractions = np.add.reduceat(fractions, starts)
        self.shift, self.cells = shift, np.column_stack([cells[starts, :2], wholes, fractions])

    def with_classes(self, places: Sequence[int | None], class_count: int) -> "Histogram":
        cells = self.cells.copy()
        cells[:, 1] = np.array(places, dtype=np.uint64)[cells[:, 1].astype(np.intp)]
        return Histogram(self.shift, cells, class_count)

    def to_arrays(self) -> dict[str, NDArray[Any]]:
        bins, classes, wholes, fractions = self.cells.T
        return {
            "shift": np.array([self.shift], np.uint64),
            "cell_bins": bins,
            "cell_classes": classes,
            "cell_wholes": wholes,
            "cell_fractions": fractions,
        }

    def ends(self, bins: NDArray[np.uint64]) -> tuple[Floats, Floats]:
        """The least and the greatest number in each bin."""
        first = bins << np.uint64(self.shift)
        keys = np.array([first, first + np.uint64(2**self.shift - 1)])
        numbers = np.where(keys >= _SIGN, keys ^ _SIGN, ~keys).view(np.float64)
        # The outermost bins may reach past the finite numbers.
        most = np.finfo(np.float64).max
        low, high = np.where(np.isfinite(numbers), numbers, np.where(keys >= _SIGN, most, -most))
        return low, high

    def _repeats(self, values: Floats) -> int:
        """How many times over every row was learned, which tells no more than once does."""
        counts = self.cells[:, 2]
        # Whole numbers that all come equally often are more likely codes in a balanced design.
        balanced = (counts == counts[0]).all() and (values == np.round(values)).all()
        return 1 if len(counts) < 20 or balanced else int(np.gcd.reduce(counts))

    def distribution(self, alpha: float, mean_weight: float) -> Steps:
        """``mean_weight`` is the mean sample weight of the table's rows."""
        if (smoothed := self._smooth(mean_weight)) is None:
            return Steps.constant(float(self.ends(self.cells[:1, 0])[0].sum()), self.class_count)
        rows = smoothed.rows(alpha)
        return Steps(smoothed.edges, rows / rows.sum(axis=0))

    def left_out(
        self,
        alpha: float,
        mean_weight: float,
        values: Floats,
        classes: NDArray[np.int64],
        weights: Floats,
    ) -> Floats:
        """The log shares of values that were learned, each without itself in its interval.

        The intervals and the way of smoothing stay as they are.
        """
        if (all_ := self._smooth(mean_weight)) is None:
            return np.zeros((len(values), self.class_count))
        places, own = np.searchsorted(all_.edges[1:-1], values, "right"), np.arange(len(values))
        taken = np.zeros((len(values), self.class_count))
        taken[own, classes] = np.minimum(weights / all_.unit, all_.counts[places, classes])
        shares = _shares(
            all_.counts[places] - taken, all_.borrowed[places], alpha / all_.counts.sum()
        )
        sizes = np.maximum(all_.rows(alpha).sum(axis=0) - taken, alpha)
        logs: Floats = np.log(shares) - np.log(sizes)
        return logs

    def _smooth(self, mean_weight: float) -> "_Smoothed | None":
        """None if there are not two bins to tell apart."""
        bins, bin_of_cell = np.unique(self.cells[:, 0], return_inverse=True)
        if len(bins) < 2:
            return None
        low, high = self.ends(bins)
        unit = mean_weight if self.cells[:, 3].any() else self._repeats(low)
        weights = (self.cells[:, 2] + self.cells[:, 3] / 2.0**64) / unit
        interval_of_bin = _group(np.bincount(bin_of_cell, weights).astype(float))
        size = (interval_of_bin[-1] + 1, self.class_count)
        places = interval_of_bin[bin_of_cell] * self.class_count + self.cells[:, 1].astype(np.intp)
        counts = np.bincount(places, weights, size[0] * size[1]).astype(float).reshape(size)

        firsts = np.flatnonzero(np.diff(interval_of_bin)) + 1
        # Half way across the gap, but never on the bin below.
        inner = np.maximum(
            high[firsts - 1] / 2 + low[firsts] / 2, np.nextafter(high[firsts - 1], np.inf)
        )
        with np.errstate(over="ignore"):
            outer = low[0] - (low[1] - high[0]) / 2, high[-1] + (low[-1] - high[-2]) / 2
        edges = np.nan_to_num(np.r_[outer[0], inner, outer[1]])
        return _Smoothed(edges, counts, _borrow(counts, low[np.r_[0, firsts]]), unit)


class _Smoothed(NamedTuple):
    edges: Floats
    #: By interval and class: the interval's own rows, and those it borrows.
    counts: Floats
    borrowed: Floats
    #: The sample weight that counts as one row.
    unit: float

    def rows(self, alpha: float) -> Floats:
        """Each class also gets ``alpha`` rows that are spread as the whole column is."""
        totals = self.counts.sum(axis=1, keepdims=True)
        rows: Floats = totals * _shares(self.counts, self.borrowed, alpha / totals.sum())
        return rows


def _shares(counts: Floats, borrowed: Floats, floor: float) -> Floats:
    """P(class | interval), above a floor."""
    both = counts + borrowed
    return both / both.sum(axis=1, keepdims=True) + floor  # type: ignore[no-any-return]


def _group(masses: Floats) -> NDArray[np.intp]:
    """Number the intervals that bins fall into. Both heavy bins and rare ones keep their detail."""
    if len(masses) <= _INTERVALS:
        return np.arange(len(masses))
    sizes = 0.8 * masses / masses.sum() + 0.2 / len(masses)
    middles = sizes.cumsum() - sizes / 2
    return np.unique((middles * _INTERVALS).astype(np.intp), return_inverse=True)[1]


def _borrow(counts: Floats, starts: Floats) -> Floats:
    """The rows that each interval takes from its neighbours, as a prior beside its own.

    Of the ways to smooth, the one that best predicts each row's class from all other rows wins.
    """
    totals = counts.sum(axis=1)
    overall = counts.sum(axis=0) / totals.sum()
    # A spike speaks for its neighbours no more than an ordinary interval does.
    voices = counts * np.minimum(1, 4 * _middle(totals) / totals)[:, None]
    # Distance is in typical intervals. Bounding each step tames outliers and heavy tails.
    gaps = np.diff(starts / 2)
    with np.errstate(over="ignore"):
        places = np.r_[0, np.clip(gaps / max(_middle(gaps), 1e-300), 1 / 8, 8).cumsum()]
    squares = (places[:, None] - places) ** 2
    np.fill_diagonal(squares, np.inf)

    rows, classes = np.nonzero(counts)
    seen = counts[rows, classes]
    left_out = np.minimum(seen, 1)
    # Trusting single intervals makes for ragged regions, so it must fit better by some nats.
    handicaps = min(3, totals.sum() / 20) * np.linspace(1, 0, len(_STRENGTHS))
    best_fit, best = -np.inf, counts
    for width in _WIDTHS:
        near = np.exp(np.maximum(squares / (-2 * width**2), -200)) @ voices + 0.05 * overall
        near_totals = near.sum(axis=1)
        near /= near_totals[:, None]
        strengths = np.minimum(np.array(_STRENGTHS)[:, None], near_totals)
        prior = strengths[:, rows]
        odds = (seen - left_out + prior * near[rows, classes]) / (totals[rows] - left_out + prior)
        fits = (seen * np.log(np.maximum(odds, 1e-300))).sum(axis=1) - handicaps
        # Rounding must not choose between fits that are the same.
        if fits.max() > best_fit + 1e-9 * totals.sum():
            best_fit, strength = fits.max(), strengths[fits.argmax()]
            best = strength[:, None] * near
    return best


def _middle(values: Floats) -> float:
    """The lower median."""
    return float(np.sort(values)[(len(values) - 1) // 2])
