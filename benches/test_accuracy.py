"""Accuracy, calibration and time of `tune`, beside the classifiers that users would try instead."""

import time

import corpora
import numpy as np
import peers
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

import nbfast


def calibration_error(model, X, y):
    """The mean gap between the top label's probability and how often it is right, in 15 bins."""
    confidences, right = model.predict_proba(X).max(axis=1), model.predict(X) == np.array(y, object)
    bins = np.minimum((15 * confidences).astype(int), 14)
    return np.abs(np.bincount(bins, confidences - right)).sum() / len(right)


def once(corpus, peer):
    """The accuracy and the seconds to fit of a peer that is too slow to repeat."""
    start = time.perf_counter()
    peer.fit()
    seconds = time.perf_counter() - start
    return 100 * corpus.accuracy(peer.labels(peer.predict())), seconds


def measure(best_time, name, folder):
    """For each classifier its accuracy, its seconds to fit, and any calibration error."""
    corpus = corpora.load(name)
    train, test = (corpus.train, corpus.train_labels), (corpus.test, corpus.test_labels)
    baseline = peers.sklearn_model(corpus).model
    fits = {
        "`tune`": lambda: nbfast.tune(*train, n_jobs=peers.THREADS),
        "`fit`, `calibrate`": lambda: nbfast.TextClassifier().fit(*train).calibrate(*train),
        "scikit-learn NB": lambda: baseline.fit(*train),
    }
    results = {}
    for title, fit in fits.items():
        seconds, model = best_time(f"{name} {title}", fit)
        results[title] = 100 * model.score(*test), seconds, calibration_error(model, *test)
    svm = make_pipeline(TfidfVectorizer(ngram_range=(1, 2)), LinearSVC())
    results["LinearSVC"] = once(corpus, peers.Estimator(corpus, svm))
    tokenize = nbfast.TextClassifier().tokenize
    fasttext = peers.FastText(
        corpus, folder, tokenize, wordNgrams=2, epoch=25, lr=0.5, bucket=2**20
    )
    results["fastText"] = once(corpus, fasttext)
    return results


def test_tune(best_time, report, tmp_path):
    rows = {name: measure(best_time, name, tmp_path) for name in corpora.available(*corpora.TEXTS)}
    titles = next(iter(rows.values()))
    rows["Mean"] = {title: np.mean([row[title] for row in rows.values()], 0) for title in titles}
    for name, row in rows.items():
        cells = {
            title: ", ".join(map(str.format, ("{:.1f}", "{:.2f} s", "{:.3f}"), figures))
            for title, figures in row.items()
        }
        report("Accuracy, seconds to fit and calibration error", {"Corpus": name, **cells})
