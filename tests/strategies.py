"""Hypothesis strategies for texts, options and training sets."""

from hypothesis import strategies as st

#: Characters that some rule treats specially, to be met far more often than by chance.
TRICKY = (
    "aAbiI_09 \t\n\x1c\0.'éÉßİıΣσςΑ™½²…ﬁﷺＡ👍❤°℃كيکئ۴ـ包裹がカ𠀋。กินำ한가कि़्ொ"
    "\u0301\u0307\u0323\u0338\u0345\u3099\u1161\u11a8\u0bc6\u0bbe\u064b\u0654"
    "\x85\xa0\xad\u200b\u200c\ufe0f\ufeff\ufffd\ud83d\udc4d\U000e0100"
)


def texts(assigned_only=True, max_size=40):
    excluded = ["Cn"] if assigned_only else []
    character = st.one_of(
        st.sampled_from(TRICKY),
        st.sampled_from(TRICKY),
        st.characters(exclude_categories=excluded),
        st.sampled_from(["我的包裹还没有到请帮我查一下" * 3, "พัสดุยังไม่มาถึง" * 3]),
        st.sampled_from(["ab ", "Cd ", "  ", "plain ASCII words, more than thirty-two bytes "]),
    )
    return st.lists(character, max_size=max_size).map("".join)


WORDS = ["aa", "bb", "Aa", "cc", "x", "é", "éé", "包裹", "👍", "long_" * 4, "long_" * 4 + "er"]
sentences = st.lists(st.sampled_from(WORDS), max_size=8).map(" ".join)
documents = st.one_of(sentences, sentences, texts(max_size=12))

analysis_options = st.fixed_dictionaries(
    {},
    optional={
        "analyzer": st.sampled_from(["word", "word", "char", "char_wb"]),
        "ngram_range": st.lists(st.integers(1, 4), min_size=2, max_size=2).map(sorted).map(tuple),
        "lowercase": st.booleans(),
        "strip_accents": st.sampled_from(["ascii", "unicode"]),
        "min_token_length": st.sampled_from([1, 2, 3, 5, 17]),
        "stop_words": st.lists(st.sampled_from(["aa", "ab", "éé", "long_" * 4]), min_size=1),
    },
)


@st.composite
def options(draw, weightings=("count", "binary", "tfidf"), **optional):
    drawn = draw(analysis_options) | draw(
        st.fixed_dictionaries(
            {
                "variant": st.sampled_from(["multinomial", "complement", "bernoulli"]),
                "weighting": st.sampled_from(weightings),
            },
            optional={
                "alpha": st.sampled_from([1e-3, 0.5, 10]),
                "min_df": st.sampled_from([2, 0.3]),
                "max_df": st.sampled_from([4, 0.8]),
                **optional,
            },
        )
    )
    if drawn["weighting"] == "tfidf":
        drawn["sublinear_tf"] = draw(st.booleans())
    return drawn


#: The options that scikit-learn lacks, or in which nbfast differs from it.
OWN_OPTIONS = {
    "tokenizer": st.just("sklearn"),
    "max_features": st.integers(1, 9),
    "n_features": st.sampled_from([1, 7, 2**20]),
    "class_weight": st.just("balanced"),
    "priors": st.just("uniform"),
}


def rows(min_size=1):
    """(text, label, sample weight)."""
    weight = st.sampled_from([1, 1, 1, 0, 3, 0.1, 1 / 3, 1000.7])
    return st.lists(st.tuples(documents, st.integers(0, 8), weight), min_size=min_size, max_size=14)


def columns(rows):
    """Keyword arguments for ``fit``."""
    names = ("X", "y", "sample_weight")
    return {name: [row[at] for row in rows] for at, name in enumerate(names)}
