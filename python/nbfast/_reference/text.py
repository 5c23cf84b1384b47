"""From a text to its features."""

import re
from collections.abc import Iterator
from unicodedata import category

from nbfast._values.normalize import as_str, encode, normalize
from nbfast._values.text_options import AnalyzerOptions

#: Scripts written without spaces, by the size of their windows.
_UNSPACED = {
    "2": re.compile(
        "[\u3005-\u3007\u3040-\u30ff\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U0003ffff]"
    ),
    "4": re.compile("[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff]"),
}


def features(document: str | bytes, options: AnalyzerOptions) -> list[str]:
    least, most = options.ngram_range
    sizes = range(least, most + 1)
    if options.tokenizer == "given":
        pieces = document.split(b"\xff")[:-1] if isinstance(document, bytes) else []
        tokens = [piece.decode(errors="surrogatepass") for piece in pieces]
    else:
        text = as_str(document)
        text = normalize(text, options.tokenizer, options.lowercase, options.strip_accents)
        if options.analyzer == "char":
            text = re.sub(r"\s\s+", " ", text)
            return [text[at : at + size] for size in sizes for at in range(len(text) - size + 1)]
        if options.analyzer == "char_wb":
            return ngrams_in_words(text, least, most)
        if options.tokenizer == "sklearn" or (text.isascii() and not options.punctuation):
            tokens = [w for w in re.findall(r"\w+", text) if len(w) >= options.min_token_length]
        else:
            tokens = list(_unicode_tokens(text, options.min_token_length, options.punctuation))
    if stop_words := set(options.stop_words):
        tokens = [token for token in tokens if encode(token) not in stop_words]
    return [
        " ".join(tokens[at : at + size]) for size in sizes for at in range(len(tokens) - size + 1)
    ]


def ngrams_in_words(text: str, least: int, most: int) -> list[str]:
    """The character n-grams of each word, with a space on each side of it."""
    return [
        word[at : at + size]
        for word in map(" {} ".format, text.split())
        for size in range(min(least, len(word)), min(most, len(word)) + 1)
        for at in range(len(word) - size + 1)
    ]


def _role(character: str, punctuation: bool) -> str:
    """w: word, m: mark, s: a token by itself, p: ASCII punctuation, 2 or 4: unspaced, with that
    window; a space: separator.
    """
    kind = category(character)
    if kind[0] in "LN" or character == "_":
        return next((size for size, script in _UNSPACED.items() if script.match(character)), "w")
    if kind[0] == "M":
        return "m"
    is_token = kind[0] in "PS" if punctuation else kind == "So"
    if is_token and character != "\ufffd":
        return "p" if character.isascii() else "s"
    return " "


def _unicode_tokens(text: str, min_length: int, punctuation: bool) -> Iterator[str]:
    """Steps 3 to 5 of ``docs/tokenizers.md``."""
    roles = "".join(_role(character, punctuation) for character in text)
    for run in re.finditer("w[wm]*|2[2m]*|4[4m]*|p+|s", roles):
        start, end = run.span()
        role = roles[start]
        if role in _UNSPACED:
            edges = [at for at in range(start, end) if roles[at] == role] + [end]
            size = min(int(role), len(edges) - 1)
            yield from (text[a:b] for a, b in zip(edges, edges[size:], strict=False))
        elif role == "s" or end - start >= min_length:
            yield text[start:end]


def bucket(feature: str, buckets: int) -> str:
    """The name of a feature's bucket: its signed MurmurHash3, as scikit-learn takes it."""

    def multiply(value: int, factor: int, rotation: int = 0) -> int:
        value = value * factor % 2**32
        return (value << rotation | value >> 32 - rotation) % 2**32

    data, state = encode(feature), 0
    for at in range(0, len(data), 4):
        block = int.from_bytes(data[at : at + 4], "little")
        state ^= multiply(multiply(block, 0xCC9E2D51, 15), 0x1B873593)
        if at + 4 <= len(data):
            state = (multiply(state, 1, 13) * 5 + 0xE6546B64) % 2**32
    state ^= len(data)
    state = multiply(state ^ state >> 16, 0x85EBCA6B)
    state = multiply(state ^ state >> 13, 0xC2B2AE35)
    state ^= state >> 16
    return f"{min(state, 2**32 - state) % buckets:08x}"
