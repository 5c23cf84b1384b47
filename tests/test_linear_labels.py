"""LinearClassifier gives a row any number of labels."""

import copy
import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import metrics
from sklearn.model_selection import GridSearchCV, KFold, cross_val_predict, cross_val_score
from support import (
    BACKENDS,
    assert_close,
    corpus,
    file_bytes,
    optional,
    records,
    rewrite,
    tagged,
    using,
)

import nbfast
from nbfast import LinearClassifier, ModelFileError, TableClassifier, TextClassifier

pa, pl = optional("pyarrow"), optional("polars")
NAMES = list("abcde")


def as_lists(matrix):
    return [[NAMES[at] for at in np.flatnonzero(row)] for row in matrix]


X, MATRIX = tagged(300)
LISTS = as_lists(MATRIX)
ASKED, TRUTH = tagged(200, seed=1)

LIST_FORMS = {
    "sets": lambda: list(map(set, LISTS)),
    "tuples with repeats": lambda: tuple(tuple(row * 2) for row in LISTS),
    "stream": lambda: iter(LISTS),
    "pandas": lambda: pd.Series(LISTS),
    "pandas frame": lambda: pd.DataFrame({"tags": LISTS}),
    "polars": lambda: pl.Series(LISTS),
    "polars frame": lambda: pl.DataFrame({"tags": LISTS}),
    "arrow": lambda: pa.array(LISTS),
    "arrow table": lambda: pa.table({"tags": LISTS}),
}
MATRIX_FORMS = {
    "array": lambda: MATRIX,
    "booleans": lambda: MATRIX > 0,
    "nested lists": MATRIX.tolist,
    "stream of rows": lambda: iter(MATRIX),
    "pandas column of rows": lambda: pd.Series(list(MATRIX)),
    "arrow column of rows": lambda: pa.array(MATRIX.tolist()),
    "pandas columns": lambda: pd.DataFrame(MATRIX, columns=NAMES),
    "polars columns": lambda: pl.DataFrame(MATRIX),
    "arrow columns": lambda: pa.table(list(MATRIX.T), NAMES),
    "sparse matrix": lambda: sparse.csc_matrix(MATRIX),
    "sparse array": lambda: sparse.coo_array(MATRIX),
}


@pytest.fixture(scope="module")
def fitted():
    return LinearClassifier().fit(X, LISTS)


@pytest.mark.parametrize("form", LIST_FORMS)
def test_lists_in_any_container_give_one_model(fitted, form):
    assert file_bytes(LinearClassifier().fit(X, LIST_FORMS[form]())) == file_bytes(fitted)


@pytest.mark.parametrize("form", MATRIX_FORMS)
def test_a_matrix_is_answered_with_a_matrix(fitted, form):
    found = LinearClassifier().fit(X, MATRIX_FORMS[form]()).predict(ASKED)
    assert sparse.issparse(found) == form.startswith("sparse")
    dense = found.toarray() if sparse.issparse(found) else found
    assert as_lists(dense) == list(map(sorted, fitted.predict(ASKED)))


@pytest.mark.parametrize("form", LIST_FORMS | MATRIX_FORMS)
def test_naive_bayes_names_the_classifier_that_takes_several_labels(form):
    for model, rows in (TextClassifier(), X), (TableClassifier(), {"x": np.arange(300) / 7}):
        with pytest.raises((TypeError, ValueError), match="LinearClassifier"):
            model.fit(rows, (LIST_FORMS | MATRIX_FORMS)[form]())


@pytest.mark.parametrize(
    ("y", "message"),
    [
        ([["a"], None], r"row 1 .* give \[\]"),
        ([["a"], "b"], "row 1 .* put it in a list"),
        ([["a"], [1]], "row 1 .* one type"),
        ([[], []], "no row of y has a label"),
        ([["a"]], "same length"),
        (np.array([[0, 2], [1, 0]]), "only 0 and 1, not 2"),
        (pd.DataFrame([[0, None], [1, 0]], dtype="Int64"), "only 0 and 1"),
    ],
)
def test_wrong_labels_are_named(y, message):
    with pytest.raises((TypeError, ValueError), match=message):
        LinearClassifier().fit(["aa", "bb"], y)


def test_the_labels_0_and_1_are_not_taken_for_a_matrix_by_a_model_of_lists():
    model = LinearClassifier().fit(["aa", "bb"] * 10, [[0, 1], [2]] * 10)
    assert model.score(["aa"], [[0, 1]]) == model.score(["aa"], [[1, 1, 0]]) == 1


def test_the_engines_agree():
    found = []
    for engine in BACKENDS:
        with using(engine):
            model = LinearClassifier(C=1, subwords=False).fit(X[:60], LISTS[:60])
            parts = sum(odds for _, odds in model.explain(ASKED[0], label="b").contributions)
            found.append([*model.predict_proba(ASKED[:20]).ravel(), *model.thresholds_, parts])
    np.testing.assert_allclose(*found, atol=2e-3)


@pytest.mark.parametrize("options", [{"n_jobs": 1}, {"n_jobs": 3}, {"metric": "macro_f1"}])
def test_threads_and_the_metric_change_no_probability(fitted, options):
    model = LinearClassifier(**options).fit(X, LISTS)
    assert np.array_equal(model.predict_proba(ASKED), fitted.predict_proba(ASKED))
    assert np.array_equal(model.thresholds_, fitted.thresholds_) == ("metric" not in options)


def test_each_labels_probability_is_honest():
    model, (texts, truth) = LinearClassifier().fit(*tagged(2000)), tagged(3000, seed=1)
    for said, happened in zip(model.predict_proba(texts).T, truth.T, strict=True):
        gaps = np.bincount((said * 5).astype(int), said - happened)
        assert np.abs(gaps).sum() / len(texts) < 0.035
    assert model.report_.micro_f1 == pytest.approx(model.score(texts, truth), abs=0.03)


def test_labels_are_those_past_their_thresholds_likeliest_first(fitted):
    model = copy.deepcopy(fitted)
    for thresholds in (fitted.thresholds_, [0, 1, 0.2, 0.5, 0.9], 1):
        model.thresholds_ = thresholds
        expected = [
            [NAMES[at] for at in np.argsort(-row) if row[at] >= model.thresholds_[at]]
            for row in model.predict_proba(ASKED)
        ]
        assert model.predict(ASKED) == expected
        assert model.predict_one(ASKED[0]) == expected[0]
    for wrong in (2, [0.5, 0.5], "high", None):
        with pytest.raises(ValueError, match="must be a probability"):
            model.thresholds_ = wrong


def test_a_label_with_no_row_is_never_given_and_one_with_all_always_is():
    matrix = np.column_stack([MATRIX, np.zeros(300), np.ones(300)])
    found = LinearClassifier().fit(X, matrix).predict(ASKED)
    assert found[:, -2:].tolist() == [[0, 1]] * len(ASKED)


def test_a_table_can_have_several_labels():
    table, _ = records(400)
    labels = [
        ["big"] * ((size or 0) > 1) + ["urgent"] * bool(urgent)
        for size, urgent in zip(table["size"], table["urgent"], strict=True)
    ]
    assert LinearClassifier().fit(table, labels).report_.micro_f1 > 0.9


def test_classify_has_lists_in_the_callers_library(fitted):
    for texts in (ASKED[:20], []):
        expected = fitted.predict(texts)
        assert fitted.classify(texts)["prediction"] == expected
        assert fitted.classify(pd.Series(texts, dtype=str))["prediction"].tolist() == expected
        found = fitted.classify(pl.Series(texts, dtype=pl.String))["prediction"]
        assert (found.to_list(), found.dtype) == (expected, pl.List(pl.String))
        found = fitted.classify(pa.array(texts, pa.string()))["prediction"]
        assert (found.to_pylist(), found.type) == (expected, pa.list_(pa.string()))


def test_each_labels_explanation_adds_up(fitted):
    for label, log_odds in zip(NAMES, fitted.decision_function(["t1h0 t1h1"])[0], strict=True):
        found = fitted.explain("t1h0 t1h1", label=label)
        parts = sum(odds for _, odds in found.contributions)
        assert_close(found.baseline + parts, log_odds)
        assert (parts > 2) == (label == "b")
    assert fitted.explain("t1h0 t1h1").label == "b"


@pytest.mark.parametrize("weights", [None, np.arange(200) % 4 / 2])
def test_the_reports_figures_are_scikit_learns(fitted, weights):
    report, shares = (
        nbfast.evaluate(fitted, ASKED, as_lists(TRUTH), weights),
        fitted.predict_proba(ASKED),
    )
    both, options = (TRUTH, shares >= fitted.thresholds_), {"sample_weight": weights}
    assert_close(report.accuracy, metrics.accuracy_score(*both, **options))
    assert_close(report.micro_f1, metrics.f1_score(*both, average="micro", **options))
    assert_close(report.macro_f1, metrics.f1_score(*both, average="macro", **options))
    losses = [metrics.log_loss(a, b, **options) for a, b in zip(TRUTH.T, shares.T, strict=True)]
    assert_close(report.log_loss, np.mean(losses))
    figures = [
        [report.per_class[x][key] for x in NAMES] for key in ("precision", "recall", "f1", "rows")
    ]
    assert_close(figures, metrics.precision_recall_fscore_support(*both, **options))


def test_reports_add_up_and_count_unknown_labels_as_missed(fitted):
    labels = [["<new>"], *as_lists(TRUTH[1:])]
    whole, first, rest = (
        nbfast.evaluate(fitted, ASKED[part], labels[part])
        for part in (slice(None), slice(50), slice(50, None))
    )
    assert (first + rest).per_class == whole.per_class
    assert_close((first + rest).log_loss, whole.log_loss)
    assert (whole.unknown_labels, whole.per_class["<new>"]["recall"]) == ({"<new>": 1}, 0)
    assert "&lt;new&gt;" in whole._repr_html_()


def test_calibrating_on_other_rows_follows_their_rates(fitted):
    truth = TRUTH * (np.arange(200) % 2)[:, None]
    model = copy.deepcopy(fitted).calibrate(ASKED, as_lists(truth), held_out=True)
    assert model.predict_proba(ASKED).mean() == pytest.approx(truth.mean(), abs=0.01)
    assert model.report_.rows == 200


def test_a_copy_keeps_assigned_thresholds_and_the_report(fitted, tmp_path):
    model = copy.deepcopy(fitted)
    model.thresholds_ = 0.1
    model.save(tmp_path / "model.nb")
    for twin in nbfast.load(tmp_path / "model.nb"), pickle.loads(pickle.dumps(model)):
        assert twin.predict(ASKED) == model.predict(ASKED) != fitted.predict(ASKED)
        assert twin.report_ == fitted.report_


@pytest.mark.parametrize(
    "damage",
    [
        lambda _: {"label_form": "other"},
        lambda _: {"calibration": None},
        lambda old: {"calibration": old["calibration"] | {"slopes": [1]}},
        lambda old: {"calibration": old["calibration"] | {"thresholds": 2}},
        lambda old: {"calibration": old["calibration"] | {"rivalry": "x"}},
        lambda old: {"report": old["report"] | {"counts": [["a", "other", 1]]}},
    ],
)
def test_a_damaged_file_is_refused(fitted, tmp_path, damage):
    fitted.save(path := tmp_path / "model.nb")
    rewrite(path, header=damage)
    with pytest.raises(ModelFileError):
        nbfast.load(path)


def test_scikit_learn_can_cross_validate_and_search_it():
    model, folds = LinearClassifier(C=1), KFold(2)
    scores = cross_val_score(model, X, LISTS, cv=folds)
    assert_close(scores, cross_val_score(model, X, MATRIX, cv=folds, scoring="f1_micro"))
    shares = cross_val_predict(model, X, MATRIX, cv=folds, method="predict_proba")
    assert metrics.roc_auc_score(MATRIX, shares) > 0.75
    assert GridSearchCV(model, {"C": [1]}, cv=folds).fit(X, LISTS).best_score_ == scores.mean()


def test_copies_of_a_text_with_other_labels_each_count():
    texts = corpus(300)[0]
    model = LinearClassifier().fit(texts * 10, [["a"]] * 300 + [[]] * 2699 + [["m"]])
    assert model.predict_proba(corpus(200, seed=1)[0])[:, 0].mean() == pytest.approx(0.1, abs=0.03)
