"""Leaving a document out, the plain way: subtract its counts, and derive the weights again."""

from collections import Counter
from itertools import groupby
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from nbfast._reference.scorer import ONE, Scorer

if TYPE_CHECKING:
    from nbfast._reference.counts import Analyzer, Counts

NOT_COUNTED = "the model has not learned these rows, with these labels and weights"


class Corpus(list[list[str]]):
    def fingerprints(self, n_jobs: int | None) -> NDArray[np.int64]:
        return np.array([hash(tuple(sorted(features))) for features in self], np.int64)

    def unigrams(self) -> "Corpus":
        return Corpus(features[: (len(features) + 1) // 2] for features in self)


def _less(whole: int, part: float) -> int:
    """Weights that were summed as floats may leave some dust."""
    rest, dust = whole - int(part * ONE), 1e-9 * whole + 18
    if rest < -dust:
        raise ValueError(NOT_COUNTED)
    return rest if rest >= dust else 0


def left_out(
    counts: "Counts",
    analyzer: "Analyzer",
    recipe: Any,
    alphas: list[float],
    corpus: Corpus,
    learned: tuple[NDArray[Any], ...],
    n_jobs: int | None,
) -> NDArray[np.float64]:
    variant, _, pruning, scales = recipe
    scales = scales or [1.0] * counts.class_count
    cells, occurrences, frequencies, _, weights = counts.tallies
    vocabulary = set(counts.features(pruning))
    idf = counts.idf(pruning) if analyzer.options.weighting == "tfidf" else None
    least = pruning[0][0] if pruning and pruning[0] else None
    # By class, how many features have each count.
    all_tallies = Scorer.tally(cells, vocabulary, counts.class_count)
    out = []
    for row, group in groupby(zip(*(a.tolist() for a in learned), strict=True), lambda e: e[0]):
        bag, entries = Counter(corpus[row]), list(group)
        copies = sum(copies for _, _, copies, _ in entries)
        if any(occurrences[feature] < copies * n for feature, n in bag.items()):
            raise ValueError(NOT_COUNTED)
        bag = Counter({feature: n for feature, n in bag.items() if feature in vocabulary})
        own = Counter({(f, c): cells[f, c] for f in bag for c in range(counts.class_count)})
        rest, tallies = weights.copy(), all_tallies.copy()
        for _, c, _, weight in entries:
            rest[c], tallies[c] = _less(rest[c], weight), tallies[c].copy()
            for feature, value in analyzer.values(bag, idf).items():
                tallies[c][own[feature, c]] -= 1
                own[feature, c] = _less(own[feature, c], weight * value)
                tallies[c][own[feature, c]] += 1
        known = {
            feature: n
            for feature, n in bag.items()
            if occurrences[feature] > copies * n
            and any(own[feature, c] for c in range(counts.class_count))
            and (least is None or frequencies[feature] - copies >= least)
        }
        scores = [float(sum(known.values()))]
        for alpha in alphas:
            scorer = Scorer(analyzer, idf, vocabulary, own, tallies, rest, scales, variant, alpha)
            scores += scorer.joint_of(known)
        out.append(scores)
    return np.array(out).reshape(-1, 1 + len(alphas) * counts.class_count)
