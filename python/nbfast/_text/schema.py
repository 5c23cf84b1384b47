"""How a column of text is read, counted and scored under one set of options."""

import math
from collections.abc import Callable, Iterable, Mapping
from functools import lru_cache
from types import ModuleType
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from nbfast import _backend
from nbfast._decision import LiveOptions
from nbfast._input.columns import BATCH_ROWS, Column, check_missing, column
from nbfast._limits import MAX_COUNT
from nbfast._schema import LeftOut, Schema
from nbfast._text.normalize import as_str, encode, normalize
from nbfast._text.options import AnalyzerOptions, TextOptions
from nbfast._top_features import FeatureCounts, of_features
from nbfast._tuning.sample import Batch, Copies, Sample

if TYPE_CHECKING:
    from nbfast._native import Analyzer, Corpus, Counts, Documents, Idf, Scorer, _Pruning, _Recipe

#: The most texts in a batch that a callable tokenizes.
_TOKENIZED = 1 << 15
_ONE_CODE = np.zeros(1, np.uint32)


@lru_cache(maxsize=16)
def _analyzer(engine: ModuleType, options: AnalyzerOptions) -> "Analyzer":
    """An analyzer remembers the characters it has met, so models with equal options share one."""
    analyzer: Analyzer = engine.Analyzer(options)
    return analyzer


def _same_code(ours: object, theirs: object) -> bool:
    """Whether two tokenizers are copies of one, as after a trip to a worker process."""
    import pickle

    try:
        return callable(ours) and pickle.dumps(ours) == pickle.dumps(theirs)
    except (pickle.PicklingError, AttributeError, TypeError):
        return False


class TextSchema(Schema):
    can_subtract = True

    def __init__(self, options: TextOptions) -> None:
        self.options = options
        self.tokenize = options.tokenizer if callable(options.tokenizer) else None
        # Bernoulli sees only whether a feature is present, however that is weighted.
        weighting = "binary" if options.variant == "bernoulli" else options.weighting
        self.needs_idf = weighting == "tfidf"
        self.has_prior = options.variant != "complement"
        self._limits_frequency = repr((options.min_df, options.max_df)) != "(1, 1.0)"
        self._ranks_by_frequency = options.weighting == "binary" and bool(options.max_features)
        self.frequencies = self.needs_idf or self._limits_frequency or self._ranks_by_frequency
        self._prunes = self._limits_frequency or options.max_features is not None
        stop_words = options.stop_words or ()
        if options.tokenizer == "unicode":
            rules = ("unicode", options.lowercase, options.strip_accents)
            stop_words = tuple(normalize(word, *rules).strip() for word in stop_words)
        self.analyzer = _analyzer(
            _backend.engine,
            AnalyzerOptions(
                tokenizer="given" if callable(options.tokenizer) else options.tokenizer,
                analyzer=options.analyzer,
                ngram_range=options.ngram_range,
                lowercase=options.lowercase,
                strip_accents=options.strip_accents,
                min_token_length=options.min_token_length,
                stop_words=tuple(map(encode, stop_words)),
                n_features=options.n_features,
                weighting=weighting,
                sublinear_tf=options.sublinear_tf,
                frequencies=self.frequencies,
            ),
        )

    def difference(self, other: "TextSchema") -> str | None:
        for name, ours, theirs in zip(
            TextOptions._fields, self.options, other.options, strict=True
        ):
            # max_df=1 is not max_df=1.0.
            if type(ours) is not type(theirs) or not (ours == theirs or _same_code(ours, theirs)):
                return f"{name} ({ours!r:.60} and {theirs!r:.60})"
        return None

    def tokenizers(self) -> Mapping[Any, Callable[[str], Any]]:
        return {None: self.tokenize} if self.tokenize else {}

    def open(self, X: object) -> Column:
        return column(X, "X")

    def check_one(self, x: object) -> None:
        if not isinstance(x, str | bytes):
            check_missing(x, None)

    def read(self, rows: Column, limit: int | None = None) -> "Documents":
        if self.tokenize is None:
            return rows.documents(limit)
        first_row = rows.position
        documents = self.documents(first_row, rows.texts(min(limit or _TOKENIZED, _TOKENIZED)))
        return _backend.engine.Documents(documents, first_row, check_missing)

    def document(self, text: object, row: int | None = None) -> str | bytes:
        """One text as the engine takes it."""
        if not isinstance(text, (str, bytes)):
            check_missing(text, row)
            return ""
        if self.tokenize is None:
            return text
        options = self.options
        text = normalize(as_str(text), "sklearn", options.lowercase, options.strip_accents)
        tokens: Any = self.tokenize(text)
        if (
            type(tokens) is not list
            and isinstance(tokens, Iterable)
            and not isinstance(tokens, str)
        ):
            tokens = list(tokens)
        if type(tokens) is list and (joined := _backend.engine.join_tokens(tokens)) is not None:
            return joined
        where = "" if row is None else f" for row {row}"
        raise TypeError(f"tokenizer must return a list of str, but gave {tokens!r:.80}{where}")

    def count(
        self,
        batch: "Documents | Corpus",
        codes: NDArray[np.uint32],
        places: list[int],
        class_count: int,
        weights: NDArray[np.float64] | None,
        idf: "Idf | None",
        n_jobs: int | None,
    ) -> "Counts":
        return self.analyzer.count(batch, codes, places, class_count, weights, idf, n_jobs)

    def idf(self, counts: "Counts") -> "Idf":
        return counts.idf(self.pruning(counts))

    def decider(self, scorer: "Scorer") -> Callable[[str], int] | None:
        return None if self.tokenize else scorer.predict_one

    def count_one(self, text: object, place: int, class_count: int) -> "Counts":
        documents = _backend.engine.Documents([self.document(text, 0)], 0, check_missing)
        return self.analyzer.count(documents, _ONE_CODE, [place], class_count, None, None, 1)

    def pruning(self, counts: "Counts") -> "_Pruning":
        if not self._prunes:
            return None
        options, frequency = self.options, None
        if self._limits_frequency:
            documents = sum(counts.class_documents())
            least, most = (
                limit if isinstance(limit, int) else limit * documents
                for limit in (options.min_df, options.max_df)
            )
            frequency = min(math.ceil(least), MAX_COUNT - 1), min(math.floor(most), MAX_COUNT - 1)
        return frequency, options.max_features, self._ranks_by_frequency

    def _recipe(self, counts: "Counts", alpha: float, scales: list[float] | None) -> "_Recipe":
        return self.options.variant, alpha, self.pruning(counts), scales

    def scorer(
        self,
        counts: "Counts",
        live: LiveOptions,
        scales: list[float] | None,
        priors: list[float] | None,
    ) -> "Scorer":
        recipe = self._recipe(counts, live.alpha, scales)
        return counts.scorer(self.analyzer, recipe, priors, live.n_jobs)

    def read_to_sample(self, rows: Column, n_jobs: int | None) -> Batch:
        documents = self.documents(rows.position, rows.texts(BATCH_ROWS))
        prints = self.corpus(documents, n_jobs, rows.position - len(documents)).fingerprints(n_jobs)
        return Batch(len(documents), lambda places: [documents[at] for at in places], [prints])

    def documents(self, first_row: int, texts: list[Any]) -> list[Any]:
        """Texts as the engine takes them."""
        if self.tokenize is None:
            return texts
        return [self.document(text, row) for row, text in enumerate(texts, first_row)]

    def corpus(self, documents: list[Any], n_jobs: int | None, first_row: int = 0) -> "Corpus":
        batch = _backend.engine.Documents(documents, first_row, check_missing)
        return self.analyzer.corpus(batch, n_jobs)

    def without(
        self,
        counts: "Counts",
        corpus: "Corpus",
        copies: Copies,
        alphas: list[float],
        scales: list[float] | None,
        n_jobs: int | None,
    ) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """For each text, without its ``copies``: its log-likelihoods by alpha and class, and its
        number of known features.
        """
        recipe = self._recipe(counts, alphas[0], scales)
        out = counts.left_out(self.analyzer, recipe, alphas, corpus, copies, n_jobs)
        return out[:, 1:].reshape(len(out), len(alphas), -1), out[:, 0]

    def left_out(
        self, counts: "Counts", sample: Sample, live: LiveOptions, scales: list[float] | None
    ) -> LeftOut:
        copies, _ = sample.copies(0, np.arange(len(sample.rows)))
        corpus = self.corpus(sample.rows, live.n_jobs)
        scores, known = self.without(counts, corpus, copies, [live.alpha], scales, live.n_jobs)
        return LeftOut(scores[:, 0], known, copies)

    def contributions(
        self, scorer: "Scorer", x: Any, first: int, second: int
    ) -> list[tuple[str, float]]:
        document = self.document(x)
        found = self.analyzer.features(document), scorer.contributions(document, first, second)
        return [(name, odds) for name, odds in zip(*found, strict=True) if odds is not None]

    def check_named(self) -> None:
        if self.options.n_features is not None:
            raise ValueError("a model with n_features keeps hash buckets, and no feature names")

    def feature_counts(
        self, counts: "Counts", live: LiveOptions, prefix: str = ""
    ) -> list[FeatureCounts]:
        self.check_named()
        return [of_features(counts, self.pruning(counts), self.needs_idf, prefix)]

    def finish_fit(self, counts: "Counts") -> None:
        counts.shrink_to_fit()
        options = self.options
        if counts.feature_count(None) == 0:
            raise ValueError(
                "the texts have no tokens to learn from: they are empty, or hold only "
                f"punctuation, stop words, words shorter than min_token_length="
                f"{options.min_token_length}, or too few for ngram_range={options.ngram_range}"
            )
        if self._limits_frequency and counts.feature_count(self.pruning(counts)) == 0:
            raise ValueError(
                f"min_df={options.min_df} and max_df={options.max_df} leave no features; "
                "lower min_df or raise max_df"
            )

    def check_additive(self, call: str) -> None:
        if self.options.weighting == "tfidf":
            raise ValueError(
                f"{call} is not possible with weighting='tfidf', whose weights depend on the whole "
                "corpus; call fit on all rows, or use weighting='count' or 'binary'"
            )
