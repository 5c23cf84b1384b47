"""After `calibrate`, probabilities match how often the model is right."""

import copy
import pickle

import numpy as np
import pytest
from support import (
    BACKENDS,
    LABELS,
    TEXTS,
    assert_close,
    calibration_error,
    echoing,
    file_bytes,
    records,
    using,
)

import nbfast
from nbfast import TableClassifier, TextClassifier
from nbfast._fitted import sample as _sample
from nbfast._input import columns as _columns

TRAIN, TEST, FEW = echoing(4000), echoing(6000, seed=1), echoing(150)


@pytest.fixture
def calibrated(backend):
    return TextClassifier().fit(*FEW).calibrate(*FEW)


@pytest.mark.parametrize(
    "options",
    [{}, {"variant": "complement"}, {"variant": "bernoulli"}, {"weighting": "tfidf"}],
    ids=str,
)
def test_confidence_matches_accuracy_and_no_label_changes(options):
    model = TextClassifier(**options).fit(*TRAIN)
    labels, before = model.predict(TEST[0]), calibration_error(model, *TEST)
    assert model.calibrate(*TRAIN) is model
    assert calibration_error(model, *TEST) < 0.03 < before
    assert (model.classes_[model.predict_proba(TEST[0]).argmax(axis=1)] == labels).all()
    assert (model.predict(TEST[0]) == labels).all()


def test_a_table_of_repeated_columns_is_calibrated():
    def table(seed):
        columns, labels = records(5000, seed=seed)
        return {f"{name}{n}": columns[name] for name in columns for n in range(3)}, labels

    model = TableClassifier(columns={"size0": "gaussian"}).fit(*table(0))
    before = calibration_error(model, *table(1))
    assert calibration_error(model.calibrate(*table(0)), *table(1)) < before / 2


@pytest.mark.parametrize("as_table", [False, True])
def test_repeats_outside_the_sample_do_not_flatter_the_model(monkeypatch, as_table):
    monkeypatch.setattr(_sample, "MAX_ROWS", 2000)
    texts, labels, (asked, truth) = (
        [f"{text}{n * '!'}" for n in range(5) for text in TRAIN[0][:2000]],
        TRAIN[1][:2000] * 5,
        TEST,
    )
    model = TextClassifier()
    if as_table:
        model = TableClassifier(columns={"body": "text"})
        texts, asked = {"body": texts}, {"body": asked}
    assert calibration_error(model.fit(texts, labels).calibrate(texts, labels), asked, truth) < 0.04


def test_the_sample_depends_on_neither_batches_nor_threads(monkeypatch):
    monkeypatch.setattr(_sample, "MAX_ROWS", 500)
    whole = TextClassifier(n_jobs=1).fit(*TRAIN).calibrate(*TRAIN)
    monkeypatch.setattr(_columns, "BATCH_ROWS", 700)
    monkeypatch.setattr(_columns, "BATCH_SIZE", 50_000)
    pieces = TextClassifier(n_jobs=3).fit(*TRAIN).calibrate(iter(TRAIN[0]), iter(TRAIN[1]))
    assert_close(pieces.predict_proba(TEST[0]), whole.predict_proba(TEST[0]))


@pytest.mark.parametrize("table", [False, True])
def test_both_engines_agree(table):
    X, y = records(200, classes=9) if table else echoing(150, classes=9)
    results = []
    for backend in BACKENDS:
        with using(backend):
            model = (TableClassifier() if table else TextClassifier()).fit(X, y).calibrate(X, y)
            results.append(model.set_params(priors="uniform").predict_log_proba(X))
    np.testing.assert_allclose(*results, rtol=1e-7, atol=1e-7)


def test_calibration_is_saved(calibrated, tmp_path):
    calibrated.set_params(priors={"c0": 0.5, "c1": 0.3, "c2": 0.2}).save(tmp_path / "model.nb")
    loaded = nbfast.load(tmp_path / "model.nb")
    for other in (loaded, pickle.loads(pickle.dumps(calibrated)), copy.deepcopy(calibrated)):
        assert_close(other.predict_proba(FEW[0]), calibrated.predict_proba(FEW[0]))
        assert file_bytes(other) == file_bytes(calibrated)


def test_further_learning_keeps_it_and_fit_drops_it(calibrated):
    expected, plain = calibrated.predict_proba(FEW[0]), TextClassifier().fit(*FEW)
    more = TextClassifier().fit(["new words"], ["c9"])
    merged = calibrated.merge(more)
    calibrated.partial_fit(["new words"], ["c9"])
    assert file_bytes(merged) == file_bytes(calibrated)
    assert_close(calibrated.forget(["new words"], ["c9"]).predict_proba(FEW[0]), expected)
    assert file_bytes(more.merge(calibrated)) == file_bytes(more.merge(plain))
    assert file_bytes(calibrated.fit(*FEW)) == file_bytes(plain)


@pytest.mark.parametrize("first", [None, "uniform", {"c0": 0.2, "c1": 0.2, "c2": 0.6}])
def test_new_priors_move_probabilities_by_bayes_rule(backend, first):
    model = TextClassifier(priors=first).fit(*FEW).calibrate(*FEW)
    at_first = model.predict_proba(FEW[0])
    before, old = model.set_params(priors=None).predict_proba(FEW[0]), model.predict_proba([""])[0]
    new = {"c0": 0.9, "c1": 0.1, "c2": 0.0}
    expected = before * list(new.values()) / old
    expected /= expected.sum(axis=1, keepdims=True)
    assert_close(model.set_params(priors=first).predict_proba(FEW[0]), at_first)
    for _ in range(1 if first else 2):  # calibrating again changes nothing
        assert_close(model.set_params(priors=new).predict_proba(FEW[0]), expected)
        labels = model.classes_[expected.argmax(axis=1)].tolist()
        assert model.predict(FEW[0]).tolist() == list(map(model.predict_one, FEW[0])) == labels
        model.calibrate(*FEW)
    fresh = TextClassifier().fit(*FEW).calibrate(*FEW)
    assert file_bytes(model.set_params(priors=None)) == file_bytes(fresh)


def test_one_stray_row_does_not_set_the_temperature():
    texts, labels = [*TRAIN[0], "w1 stray"], [*TRAIN[1], "other"]
    model = TextClassifier(priors="uniform").fit(texts, labels).calibrate(texts, labels)
    assert calibration_error(model, *TEST) < 0.03


def test_bernoulli_is_no_surer_of_nothing_than_the_prior(backend):
    texts = [f"aa{n % 3}" for n in range(30)] + [f"b{n % 2} cc dd ee ff gg hh" for n in range(10)]
    labels = ["short"] * 30 + ["long"] * 10
    model = TextClassifier(variant="bernoulli").fit(texts, labels)
    assert model.classify(["zzz"])["confidence"][0] > 0.99
    assert model.calibrate(texts, labels).classify(["zzz"])["confidence"] == pytest.approx(
        [0.75], abs=1e-4
    )


def test_priors_can_be_dropped_for_a_class_that_came_later(backend):
    model = TextClassifier(priors={"c0": 0.5, "c1": 0.5, "c2": 0}).fit(*FEW).calibrate(*FEW)
    model.set_params(priors=None).partial_fit(["new words"] * 50, ["c9"] * 50)
    assert model.predict_one("new words") == "c9"
    assert_close(
        model.predict_proba([""])[0], np.unique(FEW[1] + ["c9"] * 50, return_counts=True)[1] / 200
    )


@pytest.mark.parametrize(
    ("texts", "labels"),
    [
        (TEXTS, LABELS),
        (["aa", "aa bb"], ["x", "x"]),
        (["aa", None, "bb", float("nan")], [1, 1, 2, 2]),
    ],
)
def test_a_few_rows_give_modest_probabilities(backend, texts, labels):
    model = TextClassifier().fit(texts, labels).calibrate(texts, labels)
    probabilities = model.predict_proba([*texts, ""])
    assert_close(probabilities.sum(axis=1), 1)
    assert len(model.classes_) == 1 or probabilities.max() < 0.97


@pytest.mark.parametrize(
    ("X", "y", "problem"),
    [
        (["never seen"], ["ship"], "rows that it was trained on"),
        (["late parcel"], ["bill"], "rows that it was trained on"),
        (TEXTS * 2, LABELS * 2, "rows that it was trained on"),
        (["late parcel"], ["other"], "row 0 of y"),
        (TEXTS, LABELS[:2], "same length"),
        ([], [], "no rows"),
        (["late parcel", 4], LABELS[:2], "row 1 of X"),
    ],
)
def test_other_rows_are_refused_and_change_nothing(model, X, y, problem):
    before = file_bytes(model)
    with pytest.raises((ValueError, TypeError), match=problem):
        model.calibrate(X, y)
    assert file_bytes(model) == before
