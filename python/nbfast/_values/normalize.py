"""The tokenizers' normalization, for stop words, callable tokenizers and the reference."""

import re
import unicodedata
from unicodedata import category

_INVISIBLE = re.compile("[\ufe00-\ufe0f\u0640\u064b-\u0652]")
_UNIFIED = str.maketrans("\u200b\u064a\u0649\u0643", " \u06cc\u06cc\u06a9")


def as_str(text: str | bytes) -> str:
    return text.decode(errors="replace") if isinstance(text, bytes) else text


def encode(text: str) -> bytes:
    """UTF-8, in which lone surrogates are allowed."""
    return text.encode(errors="surrogatepass")


def normalize(text: str, tokenizer: str, lowercase: bool, strip_accents: str | None) -> str:
    if tokenizer == "unicode":
        text = _unicode(text, lowercase)
    elif lowercase:
        text = text.lower()
    if strip_accents is None or text.isascii():
        return text
    decomposed = unicodedata.normalize("NFKD", text)
    if strip_accents == "ascii":
        return "".join(c for c in decomposed if c.isascii())
    return "".join(c for c in decomposed if not unicodedata.combining(c))


def _unicode(text: str, lowercase: bool) -> str:
    """Steps 1 and 2 of ``docs/tokenizers.md``."""
    if text.isascii():
        return text.lower() if lowercase else text
    text = "".join(f" {c} " if category(c) in ("So", "No") else c for c in text)
    text = unicodedata.normalize("NFKC", text)
    if lowercase:
        text = text.casefold().replace("i\u0307", "i").replace("ı", "i")
    text = _INVISIBLE.sub("", text.translate(_UNIFIED))
    return "".join(str(int(c)) if c.isdecimal() else c for c in text if category(c) != "Cf")
