"""Both tokenizers give the documented tokens, and the two engines agree on all of Unicode."""

import json
import sys
import unicodedata
from functools import cache

import pytest
import strategies
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS
from support import DATA, sklearn_pipeline, using

from nbfast import TextClassifier

CASES = json.loads((DATA / "tokens.json").read_text(encoding="utf-8"))
TOKENIZERS = ["unicode", "sklearn"]


def assert_engines_agree(texts, **options):
    rust = TextClassifier(**options)
    with using("python"):
        reference = TextClassifier(**options)
        expected = [reference.tokenize(text) for text in texts]
    for text, tokens in zip(texts, expected, strict=True):
        assert rust.tokenize(text) == tokens, ascii(text)


@cache
def characters(*excluded):
    every = map(chr, range(sys.maxunicode + 1))
    return [c for c in every if unicodedata.category(c) not in excluded]


def in_context(pattern, characters, size=200):
    pieces = [pattern.replace("?", c) for c in characters]
    return ["".join(pieces[at : at + size]) for at in range(0, len(pieces), size)]


@pytest.mark.parametrize("tokenizer", TOKENIZERS)
@pytest.mark.parametrize("case", CASES, ids=lambda case: case["about"])
def test_examples(backend, tokenizer, case):
    assert TextClassifier(tokenizer=tokenizer).tokenize(case["text"]) == case[tokenizer]


@pytest.mark.parametrize("tokenizer", TOKENIZERS)
@pytest.mark.parametrize(
    "options",
    [{}, {"lowercase": False, "strip_accents": "unicode"}, {"strip_accents": "ascii"}],
    ids=str,
)
def test_every_assigned_code_point_gives_the_same_tokens(tokenizer, options):
    texts = in_context("? a?b ", characters("Cn", "Co"))
    assert_engines_agree(texts, tokenizer=tokenizer, min_token_length=1, **options)


@pytest.mark.parametrize("tokenizer", TOKENIZERS)
def test_every_assigned_code_point_gives_the_same_characters(tokenizer):
    assert_engines_agree(in_context("? ", characters("Cn")), tokenizer=tokenizer, analyzer="char")


def test_every_canonical_composition_is_made():
    composed = [c for c in characters("Cn") if not unicodedata.is_normalized("NFD", c)]
    assert_engines_agree(in_context("? ", [unicodedata.normalize("NFD", c) for c in composed]))


def test_sklearn_tokenizer_follows_this_python_on_unassigned_code_points_too():
    assert_engines_agree(in_context("a?b ", characters(), 5000), tokenizer="sklearn")


def test_sklearn_tokenizer_finds_a_final_sigma_beside_any_character():
    texts = in_context("AA?Σ AAΣ?A ?Σ ", characters()[:0x20000] + characters()[0xE0000:0xE0200])
    assert_engines_agree(texts, tokenizer="sklearn")


@settings(max_examples=600)
@given(strategies.texts(), strategies.analysis_options, st.sampled_from(TOKENIZERS))
def test_engines_agree_on_any_text(text, options, tokenizer):
    as_bytes = text.encode(errors="surrogatepass")
    assert_engines_agree([text, as_bytes], tokenizer=tokenizer, **options)


@given(st.binary(max_size=60), st.sampled_from(["word", "char"]))
def test_engines_agree_on_any_bytes(data, analyzer):
    assert_engines_agree([data], tokenizer="sklearn", analyzer=analyzer)


@settings(max_examples=300)
@given(strategies.texts(assigned_only=False), strategies.analysis_options)
def test_sklearn_tokenizer_gives_the_features_of_scikit_learn(backend, text, options):
    expected = sklearn_pipeline(**options)[0].build_analyzer()(text)
    assert TextClassifier(tokenizer="sklearn", **options).tokenize(text) == expected


@given(st.text(st.characters(codec="ascii"), max_size=200), strategies.analysis_options)
def test_unicode_tokenizer_equals_scikit_learn_on_ascii(backend, text, options):
    expected = sklearn_pipeline(**options)[0].build_analyzer()(text)
    assert TextClassifier(**options).tokenize(text) == expected


@pytest.mark.parametrize("analyzer", ["word", "char", "char_wb"])
def test_long_texts_cross_the_blocks_of_the_core(analyzer):
    text = " ".join(f"wörd{n} 包{'x' * (n % 40)}" for n in range(700))
    assert_engines_agree([text], analyzer=analyzer, ngram_range=(1, 3), stop_words=["wörd7"])


@pytest.mark.parametrize("text", ["我的包裹还没有到请帮我查一下", "พัสดุยังไม่มาถึง"])
def test_ngrams_of_overlapping_windows(text):
    assert_engines_agree([text, text * 50], ngram_range=(1, 3))


def test_stop_words_are_normalized_like_the_text(backend):
    model = TextClassifier(stop_words=["STRASSE", "كتاب", "©"])
    assert model.tokenize("Straße کتاب © kept") == ["kept"]


def test_english_stop_words_are_those_of_scikit_learn(backend):
    text = " ".join(sorted(ENGLISH_STOP_WORDS)) + " parcel"
    assert TextClassifier(stop_words="english").tokenize(text) == ["parcel"]


def test_a_callable_tokenizer_gets_preprocessed_text_and_may_give_any_strings(backend):
    model = TextClassifier(tokenizer=lambda text: text.split("|"), strip_accents="unicode")
    assert model.tokenize("CAFÉ|a b||\ud83d|\0") == ["cafe", "a b", "", "\ud83d", "\0"]


@pytest.mark.parametrize("result", [None, "abc", [1]])
def test_a_callable_tokenizer_must_give_strings(backend, result):
    with pytest.raises(TypeError, match=r"tokenizer must return a list of str.*row 0"):
        TextClassifier(tokenizer=lambda text: result).fit(["text"], ["a"])
