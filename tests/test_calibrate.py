"""After `calibrate`, probabilities match how often the model is right."""

import copy
import pickle

import numpy as np
import pytest
from scipy.special import softmax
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
def test_confidence_matches_accuracy(options):
    model = TextClassifier(**options).fit(*TRAIN)
    accuracy, before = model.score(*TEST), calibration_error(model, *TEST)
    assert model.calibrate(*TRAIN) is model
    assert calibration_error(model, *TEST) < 0.03 < before
    likeliest = model.classes_[model.predict_proba(TEST[0]).argmax(axis=1)]
    assert (model.predict(TEST[0]) == likeliest).all()
    assert model.score(*TEST) > accuracy - 0.005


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
    for _ in range(2):  # calibrating again changes nothing
        assert_close(model.set_params(priors=new).predict_proba(FEW[0]), expected)
        labels = model.classes_[expected.argmax(axis=1)].tolist()
        assert model.predict(FEW[0]).tolist() == list(map(model.predict_one, FEW[0])) == labels
        model.calibrate(*FEW)
    fresh = TextClassifier().fit(*FEW).calibrate(*FEW)
    assert_close(model.set_params(priors=None).predict_proba(FEW[0]), fresh.predict_proba(FEW[0]))


def test_one_stray_row_does_not_set_the_temperature():
    texts, labels = [*TRAIN[0], "w1 stray"], [*TRAIN[1], "other"]
    model = TextClassifier().fit(texts, labels).calibrate(texts, labels)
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


def correlated(rows, seed, rate=0.2):
    """Six noisy copies of one sign, which Naive Bayes counts six times."""
    rng = np.random.default_rng(seed)
    y = rng.random(rows) < rate
    sign = rng.normal(1.2 * y)
    return {f"x{n}": sign + rng.normal(0, 0.3, rows) for n in range(6)}, y


def test_each_class_gets_its_rate_and_is_honest_at_every_level():
    (X, y), (asked, truth) = correlated(40_000, 0), correlated(40_000, 1)
    model = TableClassifier().fit(X, y)
    assert model.predict_proba(asked)[:, 1].mean() > 0.27
    shares = model.calibrate(X, y).predict_proba(asked)[:, 1]
    for low, high in ((0, 1), (0, 0.1), (0.1, 0.3), (0.3, 0.5), (0.5, 1)):
        rows = (low <= shares) & (shares < high)
        assert shares[rows].mean() == pytest.approx(truth[rows].mean(), abs=0.03)
    assert model.report_.accuracy == pytest.approx(model.score(asked, truth), abs=0.015)


def test_sample_weights_set_the_rates():
    X, y = correlated(8000, 0, rate=0.5)
    weights, (asked, truth) = np.where(y, 1, 4), correlated(20_000, 1)
    model = TableClassifier().fit(X, y, weights).calibrate(X, y, weights)
    assert model.predict_proba(asked)[:, 1].mean() == pytest.approx(truth.mean(), abs=0.01)


@pytest.mark.parametrize(
    "options", [{"priors": "uniform"}, {"class_weight": "balanced"}, {"class_weight": {True: 4}}]
)
@pytest.mark.parametrize("held_out", [False, True])
def test_what_the_user_asked_for_still_holds(options, held_out):
    (X, y), (asked, _) = correlated(8000, 0), correlated(20_000, 1, rate=0.5)
    model = TableClassifier(**options).fit(X, y)
    model.calibrate(*(correlated(8000, 2) if held_out else (X, y)), held_out=held_out)
    assert model.predict_proba(asked)[:, 1].mean() == pytest.approx(0.5, abs=0.02)


def test_held_out_rows_follow_a_feed_that_has_drifted(backend):
    rows = 4000 if backend == "rust" else 800
    model, feed = TableClassifier().fit(*correlated(rows, 0)), correlated(rows, 1, rate=0.6)
    asked, _ = correlated(rows, 2, rate=0.6)
    model.calibrate(*feed, held_out=True)
    assert model.predict_proba(asked)[:, 1].mean() == pytest.approx(0.6, abs=0.03)
    assert model.predict_proba_one(dict.fromkeys(asked))[True] == pytest.approx(0.6, abs=0.03)
    assert model.report_.rows == rows


def test_held_out_labels_that_the_model_lacks_lower_its_confidence():
    texts, labels = TEST[0], ["new" if row % 5 == 0 else y for row, y in enumerate(TEST[1])]
    model = TextClassifier().fit(*TRAIN).calibrate(texts, labels, held_out=True)
    assert model.report_.unknown_labels == {"new": 1200}
    assert calibration_error(model, texts, labels) < 0.05


def test_a_few_rows_a_class_with_wrong_labels_are_never_sure(backend):
    def products(seed):
        rng, classes = np.random.default_rng(seed), np.arange(300) % 50
        named = np.where(rng.random(300) < 0.12, rng.permutation(classes), classes)
        return [f"p{n} q{n} r{n} shop{rng.integers(300)}" for n in named], classes

    model, (asked, truth) = TextClassifier().fit(*products(0)).calibrate(*products(0)), products(1)
    shares = model.predict_proba(asked)
    assert shares.max() < 0.95
    assert shares.max(axis=1).mean() < model.score(asked, truth) + 0.02
    assert_close(np.exp(model.predict_log_proba(asked)), shares)
    assert_close(softmax(model.predict_joint_log_proba(asked), axis=1), shares)


def test_a_text_that_repeats_beside_other_cells_does_not_flatter_a_table(monkeypatch):
    monkeypatch.setattr(_sample, "MAX_TEXTS", 200)
    rng = np.random.default_rng(0)
    texts = [" ".join(f"w{n}" for n in rng.integers(2000, size=8)) for _ in range(600)]
    X = {"note": ["", None, "same"] * 500, "body": texts[:300] * 5, "kg": rng.normal(size=1500)}
    y = np.tile(rng.integers(2, size=300), 5)
    model = TableClassifier(columns={"body": "text", "note": "text"}).fit(X, y).calibrate(X, y)
    asked = {"note": ["same"] * 300, "body": texts[300:], "kg": rng.normal(size=300)}
    assert model.predict_proba(asked).max(axis=1).mean() < 0.65


def test_calibration_is_claimed_only_with_evidence(backend):
    texts, labels = np.array(FEW[0], object), np.array(FEW[1], object)

    def part(rows):
        return TextClassifier().fit(texts[rows], labels[rows]).calibrate(texts[rows], labels[rows])

    assert not part(labels == "c0").calibrated_
    assert not part(labels != "c2").merge(part(labels == "c2")).calibrated_
    assert not part(slice(20)).merge(part(slice(20, None))).calibrated_
    assert part(slice(75)).merge(part(slice(75, None))).calibrated_
    with pytest.raises(ValueError, match="have no 'c"):
        part(slice(None)).calibrate(texts[labels == "c0"], labels[labels == "c0"])


def test_a_fit_during_calibrate_is_left_uncalibrated(model):
    def texts():
        yield from TEXTS
        model.fit(["other words", "more"], [1, 2])

    assert not model.calibrate(texts(), LABELS).calibrated_
