"""Models, corpora and comparisons that several test files use."""

import json
import os
import random
import subprocess
import sys
import tempfile
import textwrap
from contextlib import contextmanager
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.naive_bayes import BernoulliNB, ComplementNB, MultinomialNB
from sklearn.pipeline import make_pipeline

from nbfast import TextClassifier, _backend, _native, _reference

ROOT = Path(__file__).parent.parent
DATA = Path(__file__).parent / "data"
BACKENDS = {"rust": _native, "python": _reference}

TEXTS = ["late parcel", "refund invoice", "refund charge"]
LABELS = ["ship", "bill", "bill"]


class _Absent:
    """Stands for a library while tests are collected, and skips each test that touches it."""

    def __init__(self, name):
        self.__name__ = name

    def __getattr__(self, _):
        return self()

    def __call__(self, *args, **kwargs):
        if os.environ.get("PYTEST_CURRENT_TEST"):
            pytest.skip(f"{self.__name__} is not installed")
        return self


def optional(name):
    """For the libraries that have no wheel for some Python or platform."""
    return import_module(name) if find_spec(name.partition(".")[0]) else _Absent(name)


@contextmanager
def using(backend):
    with mock.patch.object(_backend, "engine", BACKENDS[backend]):
        yield


def tickets(**options):
    return TextClassifier(**options).fit(TEXTS, LABELS)


def corpus(rows, classes=3, words=30, vocabulary=5000, seed=0):
    """Zipf-shaped texts, in which each class favours some words."""
    rng = np.random.default_rng(seed)
    labels = rng.integers(classes, size=rows)
    ranks = rng.zipf(1.3, size=(rows, words))
    ids = (ranks + labels[:, None] * (ranks % 3 == 0)) % vocabulary
    spell = random.Random(0)
    names = ["".join(spell.choices("abcdefgé", k=2 + n % 19)) for n in range(vocabulary)]
    return [" ".join(names[n] for n in row) for row in ids.tolist()], labels.tolist()


def records(rows, classes=3, seed=0):
    """A dict of columns of each kind, with missing cells, and its labels."""
    rng = np.random.default_rng(seed)
    texts, labels = corpus(rows, classes, words=8, seed=seed)
    y = np.array(labels)
    columns = {
        "size": (rng.normal(size=rows) + y).tolist(),
        "amount": (rng.lognormal(y % 3, 2) * (rng.random(rows) < 0.7)).tolist(),
        "count": rng.poisson(1 + y).tolist(),
        "colour": [["red", "blå", "包", "a rather long name"][n] for n in rng.poisson(y) % 4],
        "urgent": (rng.random(rows) < (1 + y) / (1 + classes)).tolist(),
        "message": texts,
    }
    for values in columns.values():
        for row in np.flatnonzero(rng.random(rows) < 0.1):
            values[row] = None
    return columns, labels


def tagged(rows, tags=5, seed=0):
    """Texts that hint at their tags, and the tags as a matrix. Each is rarer than the last."""
    rng = np.random.default_rng(seed)
    matrix = rng.random((rows, tags)) < 0.4 * 0.7 ** np.arange(tags)
    texts = []
    for hints in rng.random((rows, 3, tags)) < np.where(matrix, 0.5, 0.04)[:, None]:
        words = [f"t{tag}h{hint}" for hint, tag in np.argwhere(hints)]
        texts.append(" ".join(rng.permutation(words + [f"w{n}" for n in rng.integers(60, size=4)])))
    return texts, matrix.astype(int)


def take(columns, rows):
    return {name: [values[row] for row in rows] for name, values in columns.items()}


def file_bytes(model):
    """The saved model, which holds all that it has learned."""
    with tempfile.TemporaryDirectory() as folder:
        model.save(path := Path(folder) / "model.nb")
        return path.read_bytes()


def rewrite(path, save=np.savez, header=None, **changes):
    """Change a file's header or arrays, and keep its checksums right."""
    with np.load(path) as archive:
        arrays = dict(archive)
    if header:
        fields = json.loads(arrays["header"].tobytes())
        fields.update(header(fields))
        arrays["header"] = np.frombuffer(json.dumps(fields).encode(), np.uint8)
    for name, change in changes.items():
        arrays[name] = change(arrays[name])
    with path.open("wb") as file:
        save(file, **arrays)


def assert_close(actual, expected):
    """Within 1e-9: absolute, or relative where that is larger."""
    np.testing.assert_allclose(actual, expected, rtol=5e-10, atol=5e-10)


def calibration_error(model, X, y):
    """The mean gap between the top label's probability and how often it is right, in 15 bins."""
    confidences, right = model.predict_proba(X).max(axis=1), model.predict(X) == np.array(y, object)
    bins = np.minimum((15 * confidences).astype(int), 14)
    return np.abs(np.bincount(bins, confidences - right)).sum() / len(right)


def echoing(rows, classes=3, seed=0):
    """Texts that say each thing three times over, which makes Naive Bayes overconfident."""
    rng = np.random.default_rng(seed)
    labels = rng.integers(classes, size=rows)
    texts = []
    for label in labels:
        words = rng.zipf(1.2, size=rng.integers(2, 25)) % 3000
        hints = rng.random(len(words)) < 0.15
        words = np.where(hints, words // classes * classes + label, words)
        texts.append(" ".join(f"w{word} x{word} y{word}" for word in words))
    return texts, [f"c{label}" for label in labels]


def sklearn_pipeline(
    variant="multinomial", alpha=1.0, weighting="count", min_token_length=2, **options
):
    """What ``TextClassifier(tokenizer="sklearn")`` with these options must equal."""
    if options.get("analyzer", "word") == "word":
        pattern = rf"(?u)\b\w{{{min_token_length},}}\b"
        options["token_pattern"] = None if "tokenizer" in options else pattern
    else:
        options.pop("stop_words", None)
    if weighting == "tfidf":
        vectorizer = TfidfVectorizer(**options)
    else:
        vectorizer = CountVectorizer(binary=weighting == "binary", **options)
    kinds = {"multinomial": MultinomialNB, "complement": ComplementNB, "bernoulli": BernoulliNB}
    return make_pipeline(vectorizer, kinds[variant](alpha=alpha))


def run_python(code, *args, **options):
    """Run a script in a new interpreter, and return the finished process."""
    command = [sys.executable, "-c", textwrap.dedent(code), *map(str, args)]
    return subprocess.run(command, capture_output=True, text=True, timeout=120, **options)


def output_of(code, *args, **options):
    done = run_python(code, *args, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()
