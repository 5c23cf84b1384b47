"""The features of a text for a linear model: words, phrases, and the subwords of unknown words."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from nbfast._reference.linear import Ids, Singles, Sparse, SparseRows, as_sparse
from nbfast._reference.text import ngrams_in_words
from nbfast._values.normalize import as_str, encode

#: Words, among which None is the edge of a text. A word alone is a phrase of one.
Phrase = tuple[str | None, ...]
#: The length of each name, and their UTF-8 end to end.
Names = tuple[Ids, NDArray[np.uint8]]


class Vector(NamedTuple):
    #: By id.
    values: dict[int, float]
    #: Each time that a known feature comes: its name and its id. A subword has its word's name.
    found: list[tuple[str, int]]
    #: An unknown word counts as the share of its subwords that are known.
    known_words: float


class Dictionary:
    """Gives ids from 1 up to words, then to phrases, and then to subwords."""

    def __init__(self, words: Names, phrases: tuple[Ids, Ids], subwords: Names, longest: int):
        self._parts, self._longest = (words, phrases, subwords), longest
        by_id: list[Phrase] = [(None,), *((word,) for word in unpacked(words))]
        for prefix, last in zip(*(ids.tolist() for ids in phrases), strict=True):
            by_id.append(by_id[prefix] + by_id[last])
        self._ids = {phrase: id for id, phrase in reversed(list(enumerate(by_id)))}
        self._subword_ids = {part: id for id, part in enumerate(unpacked(subwords), len(by_id))}

    def parts(self) -> tuple[Names, tuple[Ids, Ids], Names]:
        return self._parts

    def subword_ids(self, word: str) -> list[int]:
        """0 for each that is unknown."""
        subwords = _subwords(word) if self._subword_ids else []
        return [self._subword_ids.get(subword, 0) for subword in subwords]

    def vector(self, words: list[str], lengths: Singles, unknown_lengths: Singles) -> Vector:
        """A feature that comes ``n`` times has the value ``(1 + ln n) * length``, and the text is
        then scaled to length 1. An unknown feature adds to that length each time that it comes.
        """
        phrases = [(_name(each), self._ids.get(each, 0)) for each in _phrases(words, self._longest)]
        unknown = [(word, self.subword_ids(word)) for word, id in phrases[: len(words)] if not id]
        subwords = [(word, id) for word, ids in unknown for id in ids]
        shares = (sum(map(bool, ids)) / len(ids) for _, ids in unknown if ids)

        found = [(name, id) for name, id in phrases + subwords if id]
        counts = Counter(id for _, id in found)
        values = {id: (1 + math.log(n)) * float(lengths[id]) for id, n in counts.items()}
        misses = [sum(not id for _, id in each) for each in (phrases, subwords)]
        squares = sum(value**2 for value in values.values()) + misses @ unknown_lengths**2
        scale = 1 / math.sqrt(squares) if squares else 0
        values = {id: value * scale for id, value in values.items()}
        return Vector(values, found, len(words) - len(unknown) + sum(shares))


def encode_corpus(
    corpus: list[list[str]],
    ngram_range: tuple[int, int],
    subwords: bool,
    min_frequency: int,
    n_jobs: object,
) -> tuple[Ids, tuple[Dictionary, Singles, Singles], Sparse | None, SparseRows, Any]:
    """The length of a phrase is its IDF. A word stands for itself and its subwords:
    ``length² = idf(word)² + λ Σ idf(subword)²``, where λ gives the subwords half of the squared
    length of all texts.
    """
    least, most = ngram_range
    in_texts = Counter(each for words in corpus for each in dict.fromkeys(_phrases(words, most)))
    in_words: Counter[str] = Counter()
    for (word, *rest), frequency in in_texts.items():
        for subword in _subwords(word) if subwords and word and not rest else []:
            in_words[subword] = min(in_words[subword] + frequency, len(corpus))

    phrases = sorted(_commonest(in_texts, min_frequency), key=len)
    kept_subwords = _commonest(in_words, min_frequency)
    words = [_name(each) for each in phrases if len(each) == 1]
    ids = {each: id for id, each in enumerate([(None,), *phrases])}
    prefixes = np.array([ids[each[:-1]] for each in phrases[len(words) :]], np.uint32)
    lasts = np.array([ids[each[-1:]] for each in phrases[len(words) :]], np.uint32)
    dictionary = Dictionary(packed(words), (prefixes, lasts), packed(kept_subwords), most)

    frequencies = np.array([0, *map(in_texts.get, phrases), *map(in_words.get, kept_subwords)])
    # Unknown features have the IDF of one that is in a single text.
    lengths, unknown = (1 + np.log((1 + len(corpus)) / (1 + f)) for f in (frequencies, np.ones(2)))
    lengths[: 1 + sum(len(each) < least for each in phrases)] = 0
    expansion = None
    if kept_subwords:
        squares, first = frequencies * lengths**2, len(ids)
        factor = math.sqrt(max(squares[:first].sum(), 1) / squares[first:].sum())  # √λ
        lengths[first:] *= factor
        unknown[1] *= factor
        expansion = _fold_subwords(dictionary, words, lengths)

    singles = lengths.astype(np.float32), unknown.astype(np.float32)
    rows, known = SparseRows(), np.zeros(len(corpus))
    for row, text in enumerate(corpus):
        values, _, known[row] = dictionary.vector(text, *singles)
        rows.append((np.array(list(values), np.uint32), np.array(list(values.values()))))
    return frequencies.astype(np.uint32), (dictionary, *singles), expansion, rows, known


def _fold_subwords(dictionary: Dictionary, words: list[str], lengths: Any) -> Sparse:
    """Adds its subwords to the length of each word, and returns what each id stands for."""
    rows: list[Any] = [([], [])]
    for id, word in enumerate(words, 1):
        counts = Counter([id, *filter(None, dictionary.subword_ids(word))])
        values = lengths[ids := list(counts)] * (1 + np.log(list(counts.values())))
        lengths[id] = np.linalg.norm(values)
        rows.append((ids, values / (lengths[id] or 1)))
    return as_sparse(rows + [([id], [1]) for id in range(len(rows), len(lengths))])


def _phrases(words: list[str], longest: int) -> Iterator[Phrase]:
    """The words, and then the longer phrases by size and place."""
    yield from zip(words)
    framed = (None, *words, None) if words else ()
    for size in range(2, longest + 1):
        yield from (framed[at : at + size] for at in range(len(framed) - size + 1))


def _subwords(word: str) -> list[str]:
    # A lone surrogate, which only a callable tokenizer leaves in a word, is read as bad UTF-8.
    return ngrams_in_words(as_str(encode(word)), 2, 5)


def _name(phrase: Phrase) -> str:
    first, *rest = phrase
    names = ["<end>" if word is None else word for word in rest]
    return " ".join(["<start>" if first is None else first, *names])


def _commonest(frequencies: Mapping[Any, int], least: int) -> list[Any]:
    return [each for each, frequency in Counter(frequencies).most_common() if frequency >= least]


def packed(names: Iterable[str]) -> Names:
    encoded = list(map(encode, names))
    return np.array(list(map(len, encoded)), np.uint32), np.frombuffer(b"".join(encoded), np.uint8)


def unpacked(names: Names) -> list[str]:
    ends, data = [0, *names[0].cumsum().tolist()], names[1].tobytes()
    found = [data[start:end].decode(errors="surrogatepass") for start, end in pairwise(ends)]
    if len(set(found)) < len(found):
        raise ValueError("a feature is listed twice")
    return found
