"""The Rust core finds the reference's features in any text, whatever the options."""

import sys
import unicodedata

import atheris

with atheris.instrument_imports(include=["nbfast._reference", "nbfast._values.normalize"]):
    from nbfast import _native, _reference
    from nbfast._values.text_options import AnalyzerOptions

CHOICES = {
    "tokenizer": ["unicode", "unicode", "sklearn"],
    "analyzer": ["word", "word", "char", "char_wb"],
    "ngram_range": [(1, 1), (1, 1), (1, 2), (2, 4)],
    "lowercase": [True, False],
    "strip_accents": [None, None, "ascii", "unicode"],
    "min_token_length": [2, 1, 5],
    "stop_words": [(), (b"aa", "é".encode())],
    "n_features": [None, None, 1000],
}
FORMS = [
    lambda data: data,
    lambda data: data.decode(errors="ignore"),
    lambda data: data.decode("latin-1"),
    lambda data: data[: len(data) // 2 * 2].decode("utf-16-le", "surrogatepass"),
]
_analyzers = {}


def check(data):
    number, picked = int.from_bytes(data[:3], "little"), {}
    for name, choices in CHOICES.items():
        number, at = divmod(number, len(choices))
        picked[name] = choices[at]
    options = AnalyzerOptions(**picked, weighting="count", sublinear_tf=False, frequencies=False)
    if options not in _analyzers:
        if len(_analyzers) > 300:
            _analyzers.clear()
        _analyzers[options] = _native.Analyzer(options)
    ours, document = _analyzers[options], FORMS[number % len(FORMS)](data[3:])
    features = ours.features(document)

    # Short documents are tokenized together, which must change nothing.
    alone, together = ([document], [document, "Bb", document])
    alone, together = (
        ours.corpus(_native.Documents(each, 0, None), 1) for each in (alone, together)
    )
    assert together.fingerprints(1)[::2].tolist() == 2 * alone.fingerprints(1).tolist()

    # The two know different versions of Unicode, and agree on what the older has assigned.
    text = document.decode(errors="replace") if isinstance(document, bytes) else document
    if all(unicodedata.category(character) != "Cn" for character in text):
        assert features == _reference.Analyzer(options).features(document), (options, document)


if __name__ == "__main__":
    atheris.Setup(sys.argv, check)
    atheris.Fuzz()
