"""The features of text: words, phrases and subwords."""

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from nbfast import _backend
from nbfast._checks import require
from nbfast._input.tables import Name
from nbfast._linear.names import Named, name_reader
from nbfast._linear.options import LinearOptions
from nbfast._linear.sparse import Singles, Sparse, bits, one_feature_each, singles
from nbfast._terms.term import Floats

if TYPE_CHECKING:
    from nbfast._native import Corpus, Dictionary, SparseRows
    from nbfast._saving.arrays import Arrays

#: Leaving out the features that came in one row more than halves their number. It costs no accuracy
#: unless a class has fewer words than this, on average.
_FEW_WORDS = 10_000
#: Subwords make a row some ten times as long. They pay where a text has fewer words than the first
#: of these, or a class has fewer than the second, until all classes have the third.
_SHORT_TEXT, _SMALL_CLASS, _SMALL_CORPUS = 60, 250_000, 2_000_000
#: The most words that are given subwords unasked, for which they take about 2 GB.
_LARGE_CORPUS = 10_000_000
#: What a phrase calls the places before a text's first word and after its last.
START, END = "<start>", "<end>"


class TextFeatures(NamedTuple):
    """What turns a text into a vector. Ids go to words, then phrases, and then subwords."""

    dictionary: "Dictionary"
    #: By id: what ``1 + ln(count)`` is multiplied by.
    lengths: Singles
    #: That of an unknown word or phrase, and that of an unknown subword.
    unknown_lengths: Singles

    @property
    def id_limit(self) -> int:
        return len(self.lengths)

    def has_subwords(self) -> bool:
        return len(self.dictionary.parts()[2][0]) > 0

    def named(self, column: Name | None) -> Named:
        """Its words and phrases."""
        words, (prefixes, lasts), _ = self.dictionary.parts()
        word, first = name_reader(words), len(words[0]) + 1

        def name(id: int) -> str:
            if (phrase := id - first) < 0:
                return word(id - 1)
            prefix, last = int(prefixes[phrase]), int(lasts[phrase])
            return f"{name(prefix) if prefix else START} {name(last) if last else END}"

        ids = np.arange(self.id_limit)
        groups = ids * ((ids < first + len(lasts)) & (self.lengths > 0))
        return Named(groups, name if column is None else lambda id: f"{column}: {name(id)}")

    def to_arrays(self) -> dict[str, NDArray[Any]]:
        words, phrases, subwords = self.dictionary.parts()
        names = "word_lengths word_bytes phrase_prefixes phrase_words subword_lengths subword_bytes"
        arrays: dict[str, Any] = dict(
            zip(names.split(), (*words, *phrases, *subwords), strict=True)
        )
        return arrays | {"lengths": bits(np.r_[self.lengths, self.unknown_lengths])}

    @classmethod
    def from_arrays(cls, arrays: "Arrays", options: LinearOptions) -> "TextFeatures":
        words, subwords = arrays.names("word"), arrays.names("subword")
        prefixes, longest = arrays.up_to("phrase_prefixes", 2**30), options.text.ngram_range[1]
        lasts, first = arrays.exactly("phrase_words", len(prefixes)), len(words[0]) + 1
        require((lasts < first).all(), "a phrase has an unknown word")
        require(
            (prefixes < first + np.arange(len(lasts))).all(), "a phrase comes before its prefix"
        )
        unfinished = prefixes
        for _ in range(longest - 2):
            unfinished = prefixes[unfinished[unfinished >= first] - first]
        require(
            (unfinished < first).all() and (longest > 1 or not len(lasts)), "a phrase is too long"
        )
        lengths = singles(arrays, "lengths", first + len(lasts) + len(subwords[0]) + 2)
        require(((lengths == 0) | (lengths > 1e-20)).all(), "a feature's length is wrong")
        phrases = prefixes.astype(np.uint32), lasts.astype(np.uint32)
        return cls(
            _backend.engine.Dictionary(words, phrases, subwords, longest),
            lengths[:-2],
            lengths[-2:],
        )


class EncodedTexts(NamedTuple):
    features: TextFeatures
    #: By id: the features that it stands for. None if each stands for itself.
    expansion: Sparse | None
    #: By text: its vector, and the number of its known words.
    rows: "SparseRows"
    known: Floats


def encode(
    corpus: "Corpus", options: LinearOptions, class_count: int, n_jobs: int | None
) -> EncodedTexts:
    sizes = corpus.lengths()
    words, subwords = int(sizes.sum()), options.subwords
    if subwords is None:
        is_short = words < _SHORT_TEXT * np.count_nonzero(sizes) and words < _LARGE_CORPUS
        is_small = words < min(_SMALL_CLASS * class_count, _SMALL_CORPUS)
        subwords = bool(is_short or is_small) and not options.text.max_features

    def attempt(min_frequency: int) -> Any:
        ngram_range = options.text.ngram_range
        return _backend.engine.encode_corpus(corpus, ngram_range, subwords, min_frequency, n_jobs)

    frequencies, features, expansion, rows, known = attempt(
        1 if words < _FEW_WORDS * class_count else 2
    )
    expansion = expansion and Sparse(*expansion)
    if (most := options.text.max_features) and most < len(frequencies) - 1:
        frequencies, features, expansion, rows, known = attempt(int(np.sort(frequencies)[-most]))
        # Of the features that tie for the last places, the later ones stand for nothing.
        is_kept = np.argsort(np.argsort(-frequencies.astype(np.int64), kind="stable")) < most
        expansion = Sparse(*expansion) if expansion else one_feature_each(len(is_kept), 1)
        expansion = expansion._replace(values=expansion.values * is_kept[expansion.columns])
    return EncodedTexts(TextFeatures(*features), expansion, rows, known)
