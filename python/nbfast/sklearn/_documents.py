"""A vectorizer's options and input, as the engine takes them."""

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import chain
from typing import TYPE_CHECKING, Any

from nbfast import _backend
from nbfast._checks import is_integer
from nbfast._input.columns import BATCH_ROWS, check_missing, column, frame_types
from nbfast._limits import MAX_NGRAM
from nbfast._values.normalize import encode
from nbfast._values.text_options import AnalyzerOptions
from nbfast.sklearn._native_path import is_open

if TYPE_CHECKING:
    from nbfast._native import Analyzer, Documents

_DEFAULT_PATTERN = r"(?u)\b\w\w+\b"
#: The steps that scripts replace, at any time, and where scikit-learn has them.
_STEPS = ("build_analyzer", "build_preprocessor", "build_tokenizer", "decode")
_HOME = "sklearn.feature_extraction.text"
#: The patterns that match each whole word of some least length.
_WORDS = re.compile(r"(?:\(\?u\))?(?:\\b)?(?:((?:\\w)+)\+|\\w\{([1-9]\d?),\})(?:\\b)?")


def analyzer_of(vectorizer: Any) -> "Analyzer | None":
    """None if the engine could not do exactly what the options say."""
    unit, sizes, accents = vectorizer.analyzer, vectorizer.ngram_range, vectorizer.strip_accents
    pattern, stop_words = vectorizer.token_pattern, vectorizer.stop_words
    if not (
        is_open(vectorizer)
        and all(getattr(type(vectorizer), step).__module__ == _HOME for step in _STEPS)
        and vectorizer.tokenizer is vectorizer.preprocessor is None
        and accents in (None, "ascii", "unicode")
        and isinstance(sizes, tuple)
        and len(sizes) == 2
        and all(map(is_integer, sizes))
        and 1 <= sizes[0] <= sizes[1] <= MAX_NGRAM
    ):
        return None
    if unit == "word" and isinstance(pattern, str):
        stop_words = vectorizer.get_stop_words()
    # scikit-learn has warnings for options that characters have no use for.
    elif unit in ("char", "char_wb") and stop_words is None and pattern in (None, _DEFAULT_PATTERN):
        pattern = _DEFAULT_PATTERN
    else:
        return None
    return _analyzer(unit, sizes, bool(vectorizer.lowercase), accents, pattern, stop_words)


@lru_cache(maxsize=16)
def _analyzer(
    unit: str,
    sizes: tuple[int, int],
    lowercase: bool,
    accents: str | None,
    pattern: str,
    stop_words: frozenset[Any] | None,
) -> "Analyzer | None":
    if not (match := _WORDS.fullmatch(pattern)):
        return None
    options = AnalyzerOptions(
        tokenizer="sklearn",
        analyzer=unit,
        ngram_range=sizes,
        lowercase=lowercase,
        strip_accents=accents,
        min_token_length=int(match[2] or len(match[1]) // 2),
        stop_words=tuple(encode(word) for word in stop_words or () if isinstance(word, str)),
        n_features=None,
        weighting="count",
        sublinear_tf=False,
        frequencies=False,
    )
    return _backend.engine.Analyzer(options)


def check_rows(documents: object) -> None:
    if type(documents) is not list and isinstance(documents, frame_types("DataFrame")):
        raise ValueError(
            "a vectorizer takes one column of texts, and would read only the header of a data "
            f"frame; select one of {list(documents.columns)!r:.200}"
        )


def batches(vectorizer: Any, documents: Any) -> Iterator["Documents"]:
    if vectorizer.input != "content":
        documents = map(vectorizer.decode, documents)
    elif _is_arrow_text(documents):
        rows = column(documents, "raw_documents")
        while batch := rows.documents(None):
            yield batch
        return
    elif type(documents) is not list:
        # As a plain iterator, an open file gives its lines with their ends.
        documents = list(documents) if hasattr(documents, "shape") else chain(documents)
    rows = column(documents, "raw_documents")
    while texts := rows.texts(BATCH_ROWS):
        first_row = rows.position - len(texts)
        if set(map(type, texts)) != {str}:
            texts = list(map(vectorizer.decode, texts)) if vectorizer.input == "content" else texts
            for row, text in enumerate(texts, first_row):
                if not isinstance(text, str):
                    raise ValueError(f"row {row} is {text!r:.80}, not a text; fill it or drop it")
        yield _backend.engine.Documents(texts, first_row, check_missing)


def _is_arrow_text(documents: Any) -> bool:
    """Whether it is a pandas or Polars column of strings, with none missing."""
    if type(documents) is list or not isinstance(documents, frame_types("Series")):
        return False
    series: Any = documents
    is_text = str(series.dtype) in ("str", "string", "string[pyarrow]", "String")
    return is_text and series.count() == len(series)
