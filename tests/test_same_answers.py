"""The answers equal scikit-learn's, and do not depend on the engine or the threads."""

import numpy as np
import pytest
import strategies
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.feature_extraction.text import HashingVectorizer
from sklearn.naive_bayes import MultinomialNB
from sklearn.utils.class_weight import compute_sample_weight
from support import assert_close, corpus, file_bytes, sklearn_pipeline, using

from nbfast import TextClassifier

asked = st.lists(strategies.documents, min_size=1, max_size=4)


def assert_same_model(ours, theirs, texts):
    assert list(ours.classes_) == list(theirs.classes_)
    assert list(ours.get_feature_names_out()) == list(theirs[0].get_feature_names_out())
    joint = theirs[-1].predict_joint_log_proba(theirs[0].transform(texts))
    assert_close(ours.predict_joint_log_proba(texts), joint)
    assert_close(ours.predict_log_proba(texts), theirs.predict_log_proba(texts))
    assert_close(ours.predict_proba(texts), theirs.predict_proba(texts))
    picked = np.searchsorted(ours.classes_, ours.predict(texts))
    assert_close(joint[np.arange(len(texts)), picked], joint.max(axis=1))


@pytest.mark.filterwarnings("ignore:divide by zero")
@settings(max_examples=250)
@given(strategies.rows(), strategies.options(), asked)
def test_equals_scikit_learn(backend, rows, options, texts):
    X, y, weights = strategies.columns([*rows, ("aa bb cc", 0, 1)]).values()
    ours, theirs = TextClassifier(tokenizer="sklearn", **options), sklearn_pipeline(**options)
    try:
        theirs.fit(X, y, **{f"{theirs.steps[-1][0]}__sample_weight": weights})
    except ValueError:
        with pytest.raises(ValueError, match=r"no tokens|min_df"):
            ours.fit(X, y, weights)
    else:
        assert_same_model(ours.fit(X, y, weights), theirs, X + texts)


@settings(max_examples=300)
@given(strategies.rows(), strategies.options(**strategies.OWN_OPTIONS), asked)
def test_the_core_equals_the_reference(rows, options, texts):
    data = strategies.columns([*rows, ("aa bb cc", 0, 1)])

    def outcome(backend):
        with using(backend):
            try:
                model = TextClassifier(**options).fit(**data)
            except ValueError as error:
                return str(error), []
            return file_bytes(model), model.predict_joint_log_proba(data["X"] + texts)

    (our_file, our_scores), (their_file, their_scores) = outcome("rust"), outcome("python")
    assert our_file == their_file
    assert_close(our_scores, their_scores)


@pytest.mark.parametrize("classes", [2, 4, 5, 20, 77])
@pytest.mark.parametrize("variant", ["multinomial", "complement", "bernoulli"])
@pytest.mark.parametrize("weighting", ["count", "binary", "tfidf"])
def test_equals_scikit_learn_on_dense_and_sparse_rows(classes, variant, weighting):
    X, y = corpus(400, classes, words=150)
    options = {"variant": variant, "weighting": weighting, "ngram_range": (1, 2)}
    ours = TextClassifier(tokenizer="sklearn", **options).fit(X[:300], y[:300])
    assert_same_model(ours, sklearn_pipeline(**options).fit(X[:300], y[:300]), X[280:])


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"variant": "bernoulli", "min_df": 2},
        {"variant": "complement", "weighting": "tfidf", "sublinear_tf": True},
        {"ngram_range": (1, 2), "max_features": 3000, "class_weight": "balanced"},
        {"analyzer": "char_wb", "ngram_range": (2, 3), "n_features": 500},
    ],
    ids=str,
)
@pytest.mark.parametrize("weighted", [False, True])
def test_any_number_of_threads_gives_the_same_bits(options, weighted):
    X, y = corpus(8000, classes=7, words=50)
    weights = np.random.default_rng(0).random(len(y)) if weighted else None
    models = [TextClassifier(n_jobs=n, **options).fit(X, y, weights) for n in (1, 2, 3, 8, -1)]
    assert len({file_bytes(model) for model in models}) == 1
    assert len({model.predict_joint_log_proba(X).tobytes() for model in models}) == 1
    assert len({model.predict(X).tobytes() for model in models}) == 1


@given(st.lists(strategies.documents, max_size=12), strategies.options(**strategies.OWN_OPTIONS))
def test_a_document_scores_the_same_alone_and_among_others(texts, options):
    for name in ("min_df", "max_df", "min_token_length", "stop_words"):
        options.pop(name, None)
    texts = [*texts, "aa bb cc dd " * 200, "", "aa " * 300]
    model = TextClassifier(**options).fit(texts, range(len(texts)))
    alone = np.vstack([model.predict_joint_log_proba([text]) for text in texts])
    assert (model.predict_joint_log_proba(texts) == alone).all()


def test_a_callable_tokenizer_equals_scikit_learns(backend):
    X, y = corpus(50)
    options = {"tokenizer": lambda text: text.split("a"), "ngram_range": (1, 2)}
    ours = TextClassifier(**options).fit(X, y)
    assert_same_model(ours, sklearn_pipeline(**options).fit(X, y), X)
    assert [ours.predict_one(text) for text in X] == list(ours.predict(X))


@pytest.mark.parametrize("buckets", [3, 100, 2**18, 2**20 + 7])
def test_hashing_picks_the_buckets_of_scikit_learn_and_skips_the_empty_ones(backend, buckets):
    X, y = corpus(100)
    hasher = HashingVectorizer(n_features=buckets, alternate_sign=False, norm=None)
    train, test = hasher.transform(X[:60]), hasher.transform(X)
    occupied = np.unique(train.indices)
    expected = MultinomialNB().fit(train[:, occupied], y[:60]).predict_log_proba(test[:, occupied])
    model = TextClassifier(tokenizer="sklearn", n_features=buckets).fit(X[:60], y[:60])
    assert_close(model.predict_log_proba(X), expected)
    with pytest.raises(ValueError, match="n_features"):
        model.get_feature_names_out()


@pytest.mark.parametrize("variant", ["multinomial", "complement", "bernoulli"])
@pytest.mark.parametrize("class_weight", ["balanced", {0: 0.25, 2: 4}])
def test_class_weights_equal_the_matching_sample_weights(backend, variant, class_weight):
    X, y = corpus(60)
    weighted = TextClassifier(variant=variant).fit(X, y, compute_sample_weight(class_weight, y))
    scaled = TextClassifier(variant=variant, class_weight=class_weight).fit(X, y)
    assert_close(scaled.predict_joint_log_proba(X), weighted.predict_joint_log_proba(X))


@pytest.mark.parametrize(
    ("options", "kept"),
    [
        ({"max_features": 1}, ["zz"]),
        ({"max_features": 3}, ["aa", "mm", "zz"]),
        ({"max_features": 1, "variant": "bernoulli"}, ["zz"]),
        ({"max_features": 1, "weighting": "binary"}, ["mm"]),
    ],
)
def test_max_features_keeps_the_commonest_and_breaks_ties_by_order(backend, options, kept):
    model = TextClassifier(**options).fit(["zz zz zz mm cc", "mm bb aa"], [0, 1])
    assert list(model.get_feature_names_out()) == kept
