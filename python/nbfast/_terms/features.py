"""What the terms for text and for categories share: they count features in a vocabulary."""

import re
from abc import abstractmethod
from typing import TYPE_CHECKING, Any

import numpy as np

from nbfast._input.tables import Name
from nbfast._terms.term import Copies, CountedTerm, FeatureCounts, LeftOutScores, Settings

if TYPE_CHECKING:
    from nbfast._native import Corpus, RunningCounts, _BayesOptions, _Pruning
    from nbfast._saving.arrays import Arrays


class FeatureTerm(CountedTerm):
    #: Whether it counts the documents that each feature is in.
    frequencies = False
    #: Whether counting takes two passes, the second with the IDF that the first one found.
    needs_idf = False

    @abstractmethod
    def bayes_options(self, counts: "RunningCounts", settings: Settings) -> "_BayesOptions": ...

    @abstractmethod
    def corpus(self, cells: list[Any], n_jobs: int | None) -> "Corpus":
        """The features of prepared cells."""

    def pruning(self, counts: "RunningCounts") -> "_Pruning":
        return None

    def read_counts(self, arrays: "Arrays") -> "RunningCounts":
        return arrays.features(self.frequencies)

    def left_out(
        self, counts: Any, cells: Any, copies: Copies, settings: Settings
    ) -> LeftOutScores:
        options, n_jobs = self.bayes_options(counts, settings), settings.n_jobs
        corpus = self.corpus(cells, n_jobs)
        scores, known = counts.left_out(options, [options[3]], corpus, copies, n_jobs)
        return scores[:, 0], known

    def by_feature(self, counts: Any, column: Name | None, settings: Settings) -> FeatureCounts:
        arrays = counts.to_arrays()
        text, ends = arrays["feature_bytes"].tobytes(), np.r_[0, arrays["feature_lengths"].cumsum()]

        def name(at: int) -> str:
            feature = text[int(ends[at]) : int(ends[at + 1])].decode(errors="surrogatepass")
            return feature_name(column, feature)

        features = np.repeat(np.arange(len(ends) - 1), arrays["row_lengths"].astype(np.intp))
        sizes = arrays["cell_wholes"] + arrays["cell_fractions"] / 2.0**64
        if pruning := self.pruning(counts):
            kept = set(counts.features(pruning))
            sizes *= np.array([name in kept for name in counts.features(None)], bool)[features]
        # Sample weights and TF-IDF change the unit of the counts. This turns it to occurrences.
        if self.needs_idf and sizes.any():
            sizes *= arrays["occurrences"][np.unique(features[sizes > 0])].sum() / sizes.sum()
        elif sizes.any():
            sizes *= counts.documents() / sum(counts.class_sizes())
        return FeatureCounts(name, features, arrays["cell_classes"].astype(np.intp), sizes)


def feature_name(column: Name | None, feature: str) -> str:
    """As users see it. A fraction, or bytes that are not UTF-8, is stored in hexadecimal."""
    if re.fullmatch("\0x([0-9a-f]{2})+", feature):
        feature = repr(bytes.fromhex(feature[2:]))
    elif re.fullmatch("\0[0-9a-f]{16}", feature):
        feature = repr(np.frombuffer(bytes.fromhex(feature[1:]), ">f8").item())
    return feature if column is None else f"{column}: {feature}"
