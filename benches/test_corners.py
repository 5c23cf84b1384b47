"""Every call, size, container, option and kind of text, beside scikit-learn doing the same job.

Each table varies one thing about 50,000 generated rows in 20 classes.
"""

import copy
import pickle
from functools import cache

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scripts
from sklearn.calibration import CalibratedClassifierCV
from sklearn.feature_extraction.text import CountVectorizer, HashingVectorizer, TfidfVectorizer
from sklearn.naive_bayes import BernoulliNB, ComplementNB, MultinomialNB
from sklearn.pipeline import make_pipeline

import nbfast

ROWS, CLASSES, PLAIN = 50_000, 20, "English-like"


@pytest.fixture
def ratio(best_time):
    def measure(name, ours, theirs):
        """``theirs`` may be the seconds that it took."""
        seconds = (
            theirs
            if isinstance(theirs, float)
            else best_time(f"{name}, theirs", theirs, brief=True)[0]
        )
        times = seconds / best_time(name, ours, brief=True)[0]
        return f"{times:.{0 if times >= 10 else 1}f}x"

    return measure


def pipeline(vectorizer=None, estimator=None):
    return make_pipeline(vectorizer or CountVectorizer(), estimator or MultinomialNB())


def fit_and_predict(ratio, ours, theirs, kind=PLAIN, rows=ROWS, classes=CLASSES):
    (X, y), (asked, _) = scripts.texts(kind, rows, classes), scripts.texts(kind, rows, classes, 1)
    return {
        "`fit`": ratio("fit", lambda: ours.fit(X, y), lambda: theirs.fit(X, y)),
        "`predict`": ratio("predict", lambda: ours.predict(asked), lambda: theirs.predict(asked)),
    }


@pytest.mark.parametrize("kind", scripts.KINDS)
def test_texts(ratio, report, kind):
    # scikit-learn finds no words in Thai. Its users take runs of characters, as nbfast does.
    theirs = pipeline(
        CountVectorizer(analyzer="char", ngram_range=(4, 4)) if kind == "Thai" else None
    )
    report(
        "Kinds of text",
        {"Text": kind, **fit_and_predict(ratio, nbfast.TextClassifier(), theirs, kind)},
    )


OPTIONS = [
    ({"stop_words": "english"}, None),
    ({"min_df": 2}, None),
    ({"max_features": 5000}, None),
    ({"strip_accents": "unicode"}, None),
    ({"ngram_range": (1, 3)}, None),
    ({"analyzer": "char", "ngram_range": (1, 3)}, None),
    ({"analyzer": "char_wb", "ngram_range": (2, 5)}, None),
    ({"weighting": "binary"}, pipeline(CountVectorizer(binary=True))),
    ({"weighting": "tfidf"}, pipeline(TfidfVectorizer())),
    ({"variant": "complement"}, pipeline(estimator=ComplementNB())),
    ({"variant": "bernoulli"}, pipeline(estimator=BernoulliNB())),
    (
        {"n_features": 2**18},
        pipeline(HashingVectorizer(n_features=2**18, alternate_sign=False, norm=None)),
    ),
    ({"tokenizer": str.split}, pipeline(CountVectorizer(tokenizer=str.split, token_pattern=None))),
]


@pytest.mark.parametrize(
    ("options", "theirs"),
    OPTIONS,
    ids=lambda each: "-".join(each) if isinstance(each, dict) else "",
)
def test_options(ratio, report, options, theirs):
    ours, theirs = nbfast.TextClassifier(**options), theirs or pipeline(CountVectorizer(**options))
    title = ", ".join(
        f"{name}={getattr(v, '__qualname__', repr(v))}" for name, v in options.items()
    )
    report("Options", {"Options": f"`{title}`", **fit_and_predict(ratio, ours, theirs)})


@cache
def fitted(classes):
    X, y = scripts.texts(PLAIN, ROWS, classes)
    return nbfast.TextClassifier().fit(X, y), pipeline().fit(X, y)


@pytest.mark.filterwarnings("ignore:The number of unique classes")
@pytest.mark.parametrize(
    ("rows", "classes"), [(r, c) for r in (1, 100, 1_000_000) for c in (2, 20, 1000)]
)
def test_sizes(ratio, report, rows, classes):
    # A million rows times 1,000 classes is more than scikit-learn's dense arrays should be given.
    rows = min(rows, 10**8 // classes)
    (X, y), (ours, theirs) = scripts.texts(PLAIN, rows, classes, 1), fitted(classes)
    learner, their_learner, known = copy.deepcopy(ours), copy.deepcopy(theirs[-1]), theirs[0]
    cells = {
        "`fit`": (lambda: nbfast.TextClassifier().fit(X, y), lambda: pipeline().fit(X, y)),
        "`partial_fit`": (
            lambda: learner.partial_fit(X, y),
            lambda: their_learner.partial_fit(known.transform(X), y),
        ),
        "`predict`": (lambda: ours.predict(X), lambda: theirs.predict(X)),
        "`predict_proba`": (lambda: ours.predict_proba(X), lambda: theirs.predict_proba(X)),
        "`classify`": (
            lambda: ours.classify(X, top_k=2),
            lambda: np.argpartition(theirs.predict_proba(X), -2),
        ),
    }
    cells = {name: ratio(name, *calls) for name, calls in cells.items()}
    report("Sizes", {"Rows": f"{rows:,}", "Classes": f"{classes:,}", **cells})


@pytest.mark.parametrize("rows", [1, 100, 1_000_000])
def test_containers(best_time, ratio, report, rows, tmp_path):
    (X, y), (ours, theirs) = scripts.texts(PLAIN, rows, CLASSES, 1), fitted(CLASSES)
    (path := tmp_path / "texts").write_text("\n".join(X), encoding="utf-8")
    jobs = {"fit": lambda: pipeline().fit(X, y), "predict": lambda: theirs.predict(X)}
    their_fit, their_predict = (best_time(name, job, brief=True)[0] for name, job in jobs.items())

    def from_file(call):
        with open(path, encoding="utf-8") as file:
            return call(file)

    held = {
        "NumPy": np.array(X, object),
        "NumPy strings": np.array(X),
        "pandas": pd.Series(X),
        "Polars": pl.Series(X),
        "Arrow": pa.array(X),
    }
    givers = {name: lambda call, rows=rows: call(rows) for name, rows in held.items()}
    givers |= {"generator": lambda call: call(text for text in X), "file": from_file}
    cells = {
        name: ", ".join(
            ratio(f"{name} {step}", lambda give=give, call=call: give(call), seconds)
            for step, call, seconds in (
                ("fit", lambda texts: nbfast.TextClassifier().fit(texts, y), their_fit),
                ("predict", ours.predict, their_predict),
            )
        )
        for name, give in givers.items()
    }
    report("Containers: fit, predict", {"Rows": f"{rows:,}", **cells})


@pytest.mark.parametrize("classes", [2, 20, 1000])
def test_other_calls(ratio, report, classes, tmp_path):
    (X, y), (ours, theirs) = scripts.texts(PLAIN, ROWS, classes), fitted(classes)
    vectorizer, estimator = theirs
    our_file, their_file, names = (
        tmp_path / "ours",
        tmp_path / "theirs",
        vectorizer.get_feature_names_out,
    )

    def their_explanation():
        row, weights = vectorizer.transform(X[:1]), estimator.feature_log_prob_
        second, first = np.argsort(estimator.predict_joint_log_proba(row)[0])[-2:]
        return names()[row.indices], row.data * (
            weights[first, row.indices] - weights[second, row.indices]
        )

    cells = {
        "`save`": (
            lambda: ours.save(our_file),
            lambda: their_file.write_bytes(pickle.dumps(theirs)),
        ),
        "`load`": (
            lambda: nbfast.load(our_file).predict(X[:1]),
            lambda: pickle.loads(their_file.read_bytes()).predict(X[:1]),
        ),
        "`merge`": (lambda: ours.merge(ours).predict(X[:1]), lambda: pipeline().fit(X + X, y + y)),
        "`explain`": (lambda: ours.explain(X[0]), their_explanation),
        "`top_features`": (
            ours.top_features,
            lambda: names()[np.argsort(-estimator.feature_log_prob_)[:, :10]],
        ),
        "`score`": (lambda: ours.score(X, y), lambda: theirs.score(X, y)),
        "`calibrate`": (
            lambda: nbfast.TextClassifier().fit(X, y).calibrate(X, y),
            lambda: CalibratedClassifierCV(
                pipeline(), method="temperature", cv=2, ensemble=False
            ).fit(X, y),
        ),
    }
    cells = {name: ratio(name, *calls) for name, calls in cells.items()}
    report("Other calls", {"Classes": f"{classes:,}", **cells})
