"""Accuracy, calibration and time of `tune`, beside the classifiers that users would try instead."""

from functools import partial

import chart
import corpora
import numpy as np
import peers
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC
from support import calibration_error

import nbfast


def measure(best_time, name, folder):
    """For each classifier: its seconds to fit and to predict, accuracy and calibration error."""
    corpus, jobs = corpora.load(name), peers.THREADS
    train, test = (corpus.train, corpus.train_labels), (corpus.test, corpus.test_labels)
    svm = make_pipeline(TfidfVectorizer(ngram_range=(1, 2)), LinearSVC())
    fits = {
        "nbfast.tune": lambda: nbfast.tune(*train, n_jobs=jobs),
        "nbfast, calibrated": lambda: (
            nbfast.TextClassifier(n_jobs=jobs).fit(*train).calibrate(*train)
        ),
        "nbfast": lambda: nbfast.TextClassifier(n_jobs=jobs).fit(*train),
        "MultinomialNB": lambda: peers.sklearn_model(corpus).model.fit(*train),
        "LinearSVC": lambda: svm.fit(*train),
    }
    results = {}
    for title, fit in fits.items():
        is_slow = title == "LinearSVC"
        fitting, model = best_time(f"{name} {title} fit", fit, brief=is_slow)
        predicting, labels = best_time(
            f"{name} {title}", partial(model.predict, test[0]), brief=True
        )
        error = np.nan if is_slow else calibration_error(model, *test)
        results[title] = fitting, predicting, 100 * corpus.accuracy(labels), error
    options = {"wordNgrams": 2, "epoch": 25, "lr": 0.5, "bucket": 2**20}
    peer = peers.FastText(corpus, folder, nbfast.TextClassifier().tokenize, **options)
    fitting, _ = best_time(f"{name} fastText fit", peer.fit, brief=True)
    predicting, found = best_time(f"{name} fastText", peer.predict, brief=True)
    results["fastText"] = fitting, predicting, 100 * corpus.accuracy(peer.labels(found)), np.nan
    return results


def cell(seconds, _, accuracy, error):
    return f"{accuracy:.1f}, {seconds:.2f} s" + ("" if np.isnan(error) else f", {error:.3f}")


def test_tune(best_time, report, tmp_path):
    rows = {name: measure(best_time, name, tmp_path) for name in corpora.available(*corpora.TEXTS)}
    by_title = {t: np.array([row[t] for row in rows.values()]) for t in next(iter(rows.values()))}
    overall = {
        t: (*figures[:, :2].sum(0), *figures[:, 2:].mean(0)) for t, figures in by_title.items()
    }
    for name, row in (rows | {"Mean; total time": overall}).items():
        cells = {title: cell(*figures) for title, figures in row.items() if title != "nbfast"}
        report("Accuracy, seconds to fit and calibration error", {"Corpus": name, **cells})
    if len(rows) == len(corpora.TEXTS):
        chart.draw({t: figures[:3] for t, figures in overall.items() if "calibrated" not in t})
