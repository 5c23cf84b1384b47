"""The drop-in estimators have scikit-learn's attributes and results."""

import warnings
from unittest import mock

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import naive_bayes as theirs
from support import assert_close, using

from nbfast import sklearn as ours

COUNTING = ["MultinomialNB", "ComplementNB", "BernoulliNB"]
KINDS = [*COUNTING, "GaussianNB", "CategoricalNB"]
CALLS = ["predict_proba", "predict_log_proba", "predict_joint_log_proba"]


def data(kind, rows=300, classes=3, width=21):
    rng = np.random.default_rng(0)
    y = rng.permutation(rows) % classes
    X = rng.poisson(rng.random((classes, width))[y])
    if kind == "GaussianNB":
        return X + rng.normal(1e3, size=X.shape), y
    return (X if kind == "CategoricalNB" else sparse.csr_matrix(X)), y


def pair(kind, **options):
    return getattr(ours, kind)(**options), getattr(theirs, kind)(**options)


def natively(kind):
    """Fails if scikit-learn's own methods run."""
    methods = ["fit", "partial_fit", "predict", *CALLS]
    return mock.patch.multiple(getattr(theirs, kind), **dict.fromkeys(methods))


def results(model, X):
    fitted = {name: value for name, value in vars(model).items() if name.endswith("_")}
    return fitted | {call: getattr(model, call)(X) for call in ["predict", *CALLS]}


def assert_same(actual, expected):
    assert actual.keys() == expected.keys()
    for name, value in expected.items():
        parts = (
            zip(actual[name], value, strict=True)
            if isinstance(value, list)
            else [(actual[name], value)]
        )
        for found, wanted in ((np.asarray(a), np.asarray(b)) for a, b in parts):
            assert (found.dtype, found.shape) == (wanted.dtype, wanted.shape), name
            (assert_close if wanted.dtype.kind == "f" else np.testing.assert_equal)(found, wanted)


def check(kind, X, y, weights=None, **options):
    actual, expected = pair(kind, **options)
    expected = results(expected.fit(X, y, weights), X)
    with natively(kind):
        assert_same(results(actual.fit(X, y, weights), X), expected)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("classes", [1, 2, 3, 5, 9, 20, 41])
def test_any_number_of_classes(kind, classes):
    X, y = data(kind, classes=classes)
    check(kind, X, y)
    check(kind, X, y, np.random.default_rng(0).random(300) * (np.arange(300) % 7 > 0))


@pytest.mark.parametrize("kind", KINDS)
def test_enough_rows_for_several_threads(kind):
    check(kind, *data(kind, rows=30_000))
    check(kind, *data(kind, rows=40, classes=4, width=70_001 if kind in COUNTING else 300))


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("MultinomialNB", {"alpha": 0.01, "fit_prior": False}),
        ("MultinomialNB", {"class_prior": [0.2, 0.3, 0.5]}),
        ("ComplementNB", {"norm": True}),
        ("BernoulliNB", {"binarize": 1, "alpha": 3}),
        ("GaussianNB", {"priors": [0.2, 0.3, 0.5], "var_smoothing": 0.1}),
        ("CategoricalNB", {"min_categories": 9}),
        ("CategoricalNB", {"min_categories": list(range(1, 22))}),
    ],
)
def test_options(kind, options):
    check(kind, *data(kind), **options)


@pytest.mark.parametrize("kind", ["MultinomialNB", "GaussianNB"])
@pytest.mark.parametrize(
    "convert",
    [
        np.ndarray.tolist,
        lambda y: y * 7 - 1,
        lambda y: y * -(10**9),
        lambda y: (y * 64 - 1).astype(np.int8),
        lambda y: (y - 1).astype(np.float32),
        lambda y: y > 0,
        lambda y: [f"c{'x' * label}" for label in y],
        lambda y: y.astype("U9"),
        lambda y: pd.Series(y).astype(str),
        lambda y: pd.Series(y, dtype="category"),
    ],
)
def test_labels(kind, convert):
    X, y = data(kind)
    check(kind, X, convert(y))


@pytest.mark.parametrize(
    ("kind", "convert"),
    [
        ("MultinomialNB", sparse.csc_array),
        ("MultinomialNB", lambda X: (X / 3).astype(np.float32)),
        ("BernoulliNB", lambda X: X > 0),
        ("GaussianNB", np.asfortranarray),
        ("GaussianNB", lambda X: X[:, ::2].astype(int)),
        ("GaussianNB", lambda X: pd.DataFrame(X).add_prefix("x")),
        ("CategoricalNB", lambda X: X.astype(float)),
        ("CategoricalNB", lambda X: pd.DataFrame(X.astype(np.int8)).add_prefix("x")),
    ],
)
def test_matrices(kind, convert):
    X, y = data(kind)
    check(kind, convert(X), y)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")  # of a class with no rows yet
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("engines", [("rust", "rust"), ("rust", "python"), ("python", "rust")])
def test_partial_fit(kind, engines):
    (X, y), found = data(kind), []
    batches = np.flatnonzero(y < 2)[:20], np.arange(300)
    for model in pair(kind):
        for engine, rows in zip(engines, batches, strict=True):
            with using(engine):
                model.partial_fit(X[rows], y[rows], classes=[2, 0, 1], sample_weight=1 + rows % 3)
        found.append(results(model, X))
    assert_same(*found)


@pytest.mark.parametrize("kind", KINDS)
def test_a_label_outside_classes_is_refused_and_changes_nothing(backend, kind):
    X, y = data(kind)
    model = getattr(ours, kind)().partial_fit(X, y % 2, classes=[0, 1])
    before = results(model, X)["predict_joint_log_proba"]
    with pytest.raises(ValueError, match=r"labels \[2\] in y do not exist"):
        model.partial_fit(X, y)
    np.testing.assert_array_equal(model.predict_joint_log_proba(X), before)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("value", [np.nan, np.inf, -1, 99])
def test_odd_values_get_scikit_learns_answer_or_error(kind, value):
    X, y = data(kind)
    odd = X.astype(float)
    (odd.data if kind in COUNTING else odd.ravel())[-1] = value

    def outcome(call):
        try:
            return call().round(8).tolist()
        except (ValueError, IndexError) as error:
            return repr(error)

    for call in (
        lambda m: m.fit(odd, y).predict_proba(X),
        lambda m: m.fit(X, y).predict_proba(odd),
    ):
        actual, expected = (outcome(lambda m=model, c=call: c(m)) for model in pair(kind))
        assert actual == expected


def test_zero_variance_gets_scikit_learns_warning():
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        model = ours.GaussianNB().fit(np.full((5000, 2), 0.1), np.arange(5000) % 2)
        assert np.isnan(model.predict_proba(np.ones((1, 2)))).all()
    assert caught


@pytest.mark.parametrize("kind", COUNTING)
def test_edits_to_fitted_attributes_take_effect(kind):
    X, y = data(kind)
    models = [model.fit(X, y) for model in pair(kind)]
    for model in models:
        model.predict(X)
        model.feature_log_prob_[1, :5] -= 2
        model.class_log_prior_ = np.log([0.1, 0.1, 0.8])
    assert_same(*(results(model, X) for model in models))


def test_columns_in_another_order_are_refused():
    X, y = data("GaussianNB")
    frame = pd.DataFrame(X).add_prefix("x")
    with pytest.raises(ValueError, match="same order"):
        ours.GaussianNB().fit(frame, y).predict(frame.iloc[:, ::-1])


@pytest.mark.parametrize("kind", ["MultinomialNB", "BernoulliNB"])
def test_ties_fall_alike_with_one_row_per_class(kind):
    X, _ = data(kind, rows=3000, classes=40, width=12)
    X = (X > 0).astype(int)
    actual, expected = (model.fit(X[:40], np.arange(40)).predict(X) for model in pair(kind))
    np.testing.assert_array_equal(actual, expected)


def test_nullable_labels_come_back_as_in_scikit_learn():
    X, y = data("MultinomialNB")
    y = pd.Series(y, dtype="Int64")
    assert_same(*(results(model.fit(X, y), X) for model in pair("MultinomialNB")))
