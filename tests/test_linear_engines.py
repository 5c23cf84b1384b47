"""The two engines learn the same linear model, and it is scikit-learn's `LinearSVC` at heart."""

import pickle
import sys
from unicodedata import category

import numpy as np
import pytest
import strategies
from hypothesis import given
from hypothesis import strategies as st
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.svm import LinearSVC
from support import BACKENDS, corpus, file_bytes, using

from nbfast import LinearClassifier
from nbfast._values.problem import Candidate, Problem
from nbfast._values.text_options import AnalyzerOptions

WORDS = AnalyzerOptions("unicode", "word", (1, 1), True, None, 1, (), None, "count", False, False)


def on_both(call):
    """What ``call`` makes of the core, and of the reference."""
    found = []
    for name, engine in BACKENDS.items():
        with using(name):
            found.append(call(engine))
    return found


def assert_near(actual, expected):
    """The core learns in single floats."""
    np.testing.assert_allclose(actual, expected, rtol=0, atol=2e-4)


def dense(matrix, width):
    counts, columns, values = matrix
    table = np.zeros((len(counts), width))
    np.add.at(table, (np.arange(len(counts)).repeat(counts), columns), values)
    return table


def sparse(table):
    rows, columns = table.nonzero()
    counts = np.count_nonzero(table, axis=1)
    return counts.astype(np.uint32), columns.astype(np.uint32), np.float32(table[rows, columns])


def words_of(engine, texts):
    return engine.Analyzer(WORDS).corpus(engine.Documents(texts, 0, None), 1)


def problem(classes, class_count, passes=3, **fields):
    """``classes`` has a list for each row."""
    rows, rng = len(classes), np.random.default_rng(0)
    return Problem(
        classes=np.array([label for each in classes for label in each], np.uint32),
        class_starts=np.cumsum([0, *map(len, classes)], dtype=np.uint32),
        class_count=class_count,
        weights=rng.choice(np.float32([0, 0.5, 1, 1, 3]), rows),
        folds=(np.arange(rows) % 4).astype(np.uint8),
        fold_count=0,
        scored=np.zeros(0, np.uint32),
        candidates=[Candidate(0.8, 0.85), Candidate(2, 0)],
        wants_weights=True,
        visits=np.concatenate([rng.permutation(rows) for _ in range(passes)]).astype(np.uint32),
        most_weights=10**6,
    )._replace(**fields)


@given(
    st.lists(strategies.texts(max_size=6) | st.text("!?.,'_-$^~`…—«。，¿€±＿！a \u0338")).map(
        "".join
    ),
    st.booleans(),
    st.sampled_from([None, "ascii", "unicode"]),
)
def test_the_engines_find_the_same_words_and_punctuation(text, lowercase, strip_accents):
    options = {"lowercase": lowercase, "strip_accents": strip_accents}
    ours, expected = on_both(lambda _: LinearClassifier(**options).tokenize(text))
    assert ours == expected


def test_the_engines_cut_around_each_punctuation_mark_alike():
    marks = [c for c in map(chr, range(sys.maxunicode + 1)) if category(c)[0] == "P"]
    text = " ".join(f"a{mark}{mark}包!{mark}\u0301b" for mark in [*marks, *"$+<=>^`|~€±´\ufffd"])
    ours, expected = on_both(lambda _: LinearClassifier(ngram_range=(1, 1)).tokenize(text))
    assert ours == expected


@pytest.mark.parametrize(
    ("classes", "options"),
    [
        (2, {}),
        (3, {"subwords": False}),
        (7, {"ngram_range": (1, 3), "C": 3}),
        (3, {"ngram_range": (2, 2)}),
        (3, {"ngram_range": (2, 3), "subwords": False}),
        (3, {"max_features": 150, "tokenizer": "sklearn"}),
        (3, {"tokenizer": lambda text: [*text.split(), text[:9], "", "\ud83d"]}),
    ],
)
def test_the_engines_learn_models_that_give_the_same_answers(classes, options):
    X, y = corpus(80, classes, words=6)
    asked = [*X[50:], "", "?!", f"{X[0]} unheard-of {X[0]}"]

    def answers(_):
        model = LinearClassifier(**options).fit([*X[:60], ""], y[:61], np.arange(61) % 3 + 0.5)
        explanation = model.explain(asked[-1])
        numbers = [model.C_, model.report_.log_loss, explanation.baseline]
        numbers += [*model.predict_proba(asked).flat, *model.classify(asked)["coverage"]]
        return numbers, dict(explanation.contributions)

    (numbers, parts), (expected, expected_parts) = on_both(answers)
    assert_near(numbers, expected)
    assert parts == pytest.approx(expected_parts, abs=1e-3)


@pytest.mark.parametrize("options", [{}, {"ngram_range": (2, 4), "subwords": False}])
def test_a_model_of_one_engine_predicts_the_same_in_the_other(backend, options):
    X, y = corpus(80, words=6)
    model = LinearClassifier(**options).fit(X[:60], y[:60])
    data, expected = pickle.dumps(model), model.predict_log_proba([*X, ""])
    saved, top = file_bytes(model), model.top_features()
    with using("python" if backend == "rust" else "rust"):
        loaded = pickle.loads(data)
        np.testing.assert_allclose(loaded.predict_log_proba([*X, ""]), expected, atol=1e-5)
        assert (file_bytes(loaded), loaded.top_features()) == (saved, top)


def test_a_corpus_takes_over_the_texts_of_another(backend):
    first, second = (words_of(BACKENDS[backend], texts) for texts in (["a b", ""], ["b c d"]))
    first.take_over(second)
    assert (first.lengths().tolist(), second.lengths().tolist()) == ([2, 0, 3], [])


@pytest.mark.parametrize("fields", [{}, {"most_weights": 6}, {"wants_weights": False}])
def test_the_engines_solve_several_terms_and_rows_of_any_number_of_classes_alike(
    fields, monkeypatch
):
    monkeypatch.setattr("nbfast._reference.linear._MAX_CELLS", 500)  # several blocks of lanes
    rng, rows, width = np.random.default_rng(1), 60, 30
    texts = [" ".join(f"w{n}" for n in rng.integers(12, size=row % 7)) for row in range(2 * rows)]
    tables = [rng.random((ids, width)) * (rng.random((ids, width)) < 0.2) for ids in (13, 13, 5)]
    tables[0][:, 25:] = tables[1][:, 25:] = tables[2][:, :25] = 0  # ids share no feature
    ids = rng.integers(5, size=rows, dtype=np.uint32)
    classes = [rng.permutation(4)[: row % 3].tolist() for row in range(rows)]
    scored = np.flatnonzero(np.arange(rows) % 4 < 2).astype(np.uint32)[::-1].copy()
    asked = problem(classes, 3, fold_count=2, scored=scored, **fields)

    def solved(engine):
        vectors = engine.encode_corpus(words_of(engine, texts), (1, 1), False, 1, 1)[3]
        terms = zip([(vectors, 0), (vectors, rows), ids], map(sparse, tables), strict=True)
        design = engine.Design(list(terms), rows, width, 1)
        scores, learned = design.solve(asked, lambda _: None, 1)
        return design.size(), scores, [np.vstack([bias, dense(kept, 3)]) for bias, kept in learned]

    for ours, expected in zip(*on_both(solved), strict=True):
        assert_near(ours, expected)


def test_without_the_extras_the_solver_converges_to_linear_svc(backend):
    engine, (X, y) = BACKENDS[backend], corpus(60, words=8)
    _, (dictionary, lengths, _), _, rows, _ = engine.encode_corpus(
        words_of(engine, X), (1, 1), False, 1, 1
    )
    plain = {"candidates": [Candidate(0.7, 0)], "bias_scale": 1, "negligible": 0, "last_step": 1}
    asked = problem([[label] for label in y], 3, passes=80, **plain)
    ((bias, weights),) = engine.Design.plain(rows, len(lengths)).solve(asked, lambda _: None, 1)[1]

    sizes, data = dictionary.parts()[0]
    words = [word.tobytes().decode() for word in np.split(data, sizes.cumsum()[:-1])]
    matrix = TfidfVectorizer(vocabulary=words, sublinear_tf=True).fit_transform(X)
    expected = LinearSVC(C=0.7, tol=1e-8, random_state=0).fit(matrix, y, asked.weights)
    assert_near(dense(weights, 3)[1:].T, expected.coef_)
    assert_near(bias, expected.intercept_)
