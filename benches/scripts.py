"""Generated texts of kinds that the corpora lack."""

from functools import cache

import numpy as np

#: The letters of some scripts, and what follows each letter and each word.
_SCRIPTS = {
    "English-like": ("abcdefghijklmnopqrstuvwxyz", "", " "),
    "Cyrillic": ("абвгдежзиклмнопрстуфхцчшыэюяДП", "", " "),
    "Greek": ("αβγδεζηθικλμνξοπρστυφχψωάέΣ", "", " "),
    "Arabic with vowels": ("ابتثجحخدذرزسشصضطعغفقكلمنهوي", "\u064e\u0650\u064f", " "),
    "Hindi": ("कखगघचजटडतथदधनपबभमयरलवशसह", "ािीुेो्ं", " "),
    "Thai": ("กขคงจชดตทนบปพมยรลวสหอ", "าิี่้ั", ""),
    "Korean": ("가나다라마바사아자하고는을이에서한국어말", "", " "),
    "Vietnamese, decomposed": ("abcdeghiklmnoqrstuvxy", "\u0301\u0300\u0323\u0302", " "),
    "Emoji": ("abcdefghijklmnop😀🎉👍", "", " "),
}
KINDS = [*_SCRIPTS, "Long words", "URLs", "Logs"]


def _words(kind, count):
    rng = np.random.default_rng(0)
    letters, marks, _ = _SCRIPTS.get(kind, _SCRIPTS["English-like"])
    syllables = [a + b for a in letters for b in [*marks, *[""] * (1 + len(marks))]]
    lengths = (2 + np.log1p(np.arange(count)) * (3 if kind == "Long words" else 0.5)).astype(int)
    picks = rng.integers(len(syllables), size=(count, lengths.max())).tolist()
    return ["".join(syllables[at] for at in row[:n]) for row, n in zip(picks, lengths, strict=True)]


@cache
def texts(kind, rows, classes, seed=0):
    """Rows of 20 words from 30,000, in Zipf's proportions, that hint at their labels."""
    words, rng = _words(kind, 30_000), np.random.default_rng(seed)
    labels = rng.permutation(rows) % classes
    ranks = (len(words) ** rng.random((rows, 20))).astype(int) - 1
    ranks[:, :3] = (ranks[:, :3] // classes * classes + labels[:, None]) % len(words)
    spelled = ([words[rank] for rank in row] for row in ranks.tolist())
    ids = rng.integers(2**62, size=rows).tolist()
    if kind == "URLs":
        form = "https://www.{}.example/{}/{}/{}-{}-{}.html?id={id:x}&ref={}"
    elif kind == "Logs":
        form = "2024-03-09T12:41:07Z WARN [{}-{}] request={id:016x} {} {} {}: {} {} 10.0.3.7"
    else:
        form = _SCRIPTS.get(kind, _SCRIPTS["English-like"])[2].join(["{}"] * 20)
    found = [form.format(*row, id=id_) for row, id_ in zip(spelled, ids, strict=True)]
    return found, [f"class{label}" for label in labels]
