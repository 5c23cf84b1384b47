"""Real corpora, from the folder that NBFAST_DATA names. `docs/benchmarks.md` describes it."""

import gzip
import json
import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import train_test_split
from support import assert_close, calibration_error, file_bytes, sklearn_pipeline

from nbfast import LinearClassifier, TableClassifier, TextClassifier, evaluate, tune

CORPORA = [
    "20newsgroups",
    "ag_news_subset",
    "banking77",
    "fa_sentipers",
    "imdb",
    "sms_spam",
    "tr_ttc3600",
    "zh_chnsenticorp_hotel",
]


def data_file(name):
    folder = os.environ.get("NBFAST_DATA")
    if not folder or not (path := Path(folder, name)).exists():
        pytest.skip(f"NBFAST_DATA does not name a folder with {name}")
    return path


def split(name, part):
    path = data_file(f"{name}.{part}.jsonl.gz")
    with gzip.open(path) as lines:
        rows = [json.loads(line) for line in lines]
    return [row["text"] for row in rows], [row["label"] for row in rows]


@pytest.mark.parametrize("name", CORPORA)
def test_labels_and_probabilities_are_scikit_learns(name):
    train, (texts, _) = split(name, "train"), split(name, "test")
    ours, theirs = TextClassifier(tokenizer="sklearn").fit(*train), sklearn_pipeline().fit(*train)
    matrix = theirs[0].transform(texts)
    assert list(ours.predict(texts)) == list(theirs[-1].predict(matrix))
    assert_close(ours.predict_log_proba(texts), theirs[-1].predict_log_proba(matrix))


@pytest.mark.parametrize(
    ("name", "accuracy"),
    [
        ("20newsgroups", 0.7728),
        ("tr_ttc3600", 0.9361),
        ("fa_sentipers", 0.5593),
        ("zh_chnsenticorp_hotel", 0.8668),
    ],
)
def test_accuracy_with_the_defaults(name, accuracy):
    model = TextClassifier().fit(*split(name, "train"))
    assert round(model.score(*split(name, "test")), 4) == accuracy


def test_the_20newsgroups_model_file_is_under_4_mb():
    assert len(file_bytes(TextClassifier().fit(*split("20newsgroups", "train")))) < 4e6


def test_accuracy_on_adult():
    X = pd.read_csv(data_file("adult.csv.gz"), na_values=["?"])
    y = X.pop("income")
    assert TableClassifier().fit(X[:32561], y[:32561]).score(X[32561:], y[32561:]) >= 0.835


@pytest.mark.parametrize(
    ("name", "label"),
    [("adult", "income"), ("credit_default", "default"), ("online_shoppers", "Revenue")],
)
def test_tables_are_calibrated(name, label):
    X = pd.read_csv(data_file(f"{name}.csv.gz"), na_values=["?"])
    y = X.pop(label)
    X, asked, y, truth = train_test_split(X, y, stratify=y, random_state=0)
    model = TableClassifier().fit(X, y).calibrate(X, y)
    rate = (truth == model.classes_[1]).mean()
    assert model.predict_proba(asked)[:, 1].mean() == pytest.approx(rate, abs=0.015)
    assert calibration_error(model, asked, truth) < 0.03
    assert model.score(asked, truth) > max(rate, 1 - rate)


def test_tune_is_accurate_and_calibrated():
    results = []
    for name in CORPORA:
        train, test = split(name, "train"), split(name, "test")
        model = tune(*train)
        results.append((model.score(*test), calibration_error(model, *test)))
        assert results[-1][0] > TextClassifier().fit(*train).score(*test) - 0.01, name
    accuracy, error = np.mean(results, axis=0)
    assert accuracy > 0.859
    assert error < 0.02


def test_rare_classes_survive_tuning_for_macro_f1():
    (texts, labels), (asked, truth) = split("banking77", "train"), split("banking77", "test")
    rare, labels = sorted(set(labels))[::16], np.array(labels)
    dropped = np.concatenate([np.flatnonzero(labels == label)[10:] for label in rare])
    model = tune(np.delete(texts, dropped), np.delete(labels, dropped), metric="macro_f1")
    assert model.score(asked, truth, np.isin(truth, rare)) > 0.4


@pytest.mark.parametrize(
    ("name", "floor"),
    [("banking77", 0.9), ("sms_spam", 0.985), ("trec50", 0.8), ("zh_chnsenticorp_hotel", 0.89)],
)
def test_the_linear_classifier_is_accurate_and_calibrated(name, floor):
    model, test = LinearClassifier().fit(*split(name, "train")), split(name, "test")
    assert model.score(*test) > floor
    assert calibration_error(model, *test) < 0.06


@pytest.mark.parametrize(
    ("name", "label", "floor"), [("adult", "income", 0.86), ("online_shoppers", "Revenue", 0.89)]
)
def test_the_linear_classifier_is_accurate_and_calibrated_on_tables(name, label, floor):
    X = pd.read_csv(data_file(f"{name}.csv.gz"), na_values=["?"])
    y = X.pop(label)
    X, asked, y, truth = train_test_split(X, y, stratify=y, random_state=0)
    report = evaluate(LinearClassifier().fit(X, y), asked, truth)
    assert report.accuracy > floor
    assert report.calibration_error < 0.025


@pytest.mark.parametrize(
    ("name", "metric", "floor"),
    [
        ("reuters90", "micro_f1", 0.875),
        ("goemotions", "micro_f1", 0.56),
        ("cooking_tags", "macro_f1", 0.39),
    ],
)
def test_the_linear_classifier_tags_accurately(name, metric, floor):
    model = LinearClassifier(metric=metric).fit(*split(name, "train"))
    assert getattr(evaluate(model, *split(name, "test")), metric) > floor
