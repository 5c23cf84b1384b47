"""LinearClassifier learns tables: numbers, categories, missing cells, texts and pairs."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.inspection import permutation_importance
from sklearn.model_selection import cross_val_score
from support import (
    BACKENDS,
    assert_close,
    corpus,
    file_bytes,
    optional,
    records,
    rewrite,
    take,
    using,
)

import nbfast
from nbfast import LinearClassifier, ModelFileError, TableClassifier
from nbfast._input.columns import _Categorical

pa, pl, duckdb = optional("pyarrow"), optional("polars"), optional("duckdb")
X, Y = records(300)
ASKED, TRUTH = records(60, seed=1)


def as_records(columns):
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def xor(rows, seed=0):
    rng = np.random.default_rng(seed)
    a, b = rng.normal(size=rows), rng.choice(["left", "right"], rows)
    return {"a": a, "b": b, "noise": rng.normal(size=rows)}, (a > 0) ^ (b == "left")


def pairs_of(model, table):
    explanation = model.explain(as_records(table)[0])
    return [name for name, _ in explanation.contributions if " & " in name]


@pytest.fixture(scope="module")
def fitted():
    return LinearClassifier().fit(X, Y)


@pytest.fixture(scope="module")
def paired():
    return LinearClassifier().fit(*xor(600))


@pytest.mark.parametrize("make", [lambda: records(60), lambda: xor(300)], ids=["mixed", "pair"])
def test_the_engines_learn_the_same_model(make):
    (table, labels), found = make(), []
    for engine in BACKENDS:
        with using(engine):
            found.append(
                LinearClassifier(C=1, subwords=False).fit(table, labels).predict_proba(table)
            )
    np.testing.assert_allclose(*found, atol=1e-3)


def test_the_engines_read_a_model_alike(fitted, paired):
    odd = as_records(
        {"a": [None, 1e300, -1, 0.5], "b": ["left", "right", "new", None], "noise": [0] * 4}
    )
    for model, rows in (fitted, as_records(ASKED)), (paired, odd):
        expected, parts = model.predict_proba(rows), dict(model.explain(rows[1]).contributions)
        with using("python"):
            twin = pickle.loads(pickle.dumps(model))
            np.testing.assert_allclose(twin.predict_proba(rows), expected, atol=1e-5)
            assert dict(twin.explain(rows[1]).contributions) == pytest.approx(parts, abs=1e-4)


CONTAINERS = {
    "pandas": pd.DataFrame,
    "polars": lambda columns: pl.DataFrame(columns),
    "arrow": lambda columns: pa.table(columns),
    "arrow batches": lambda columns: pa.table(columns).to_reader(50),
    "duckdb": lambda columns: duckdb.from_arrow(pa.table(columns)),
    "records": as_records,
    "stream": lambda columns: iter(as_records(columns)),
}


@pytest.mark.parametrize("name", CONTAINERS)
def test_the_container_changes_nothing(fitted, name):
    make = CONTAINERS[name]
    assert file_bytes(LinearClassifier().fit(make(X), Y)) == file_bytes(fitted)
    assert_close(fitted.predict_proba(make(ASKED)), fitted.predict_proba(ASKED))


def test_threads_change_nothing():
    table, labels = xor(6000)
    one, three = (LinearClassifier(n_jobs=n).fit(table, labels) for n in (1, 3))
    assert np.array_equal(one.predict_proba(table), three.predict_proba(table))


def test_columns_are_inferred_as_for_naive_bayes(fitted):
    kinds = TableClassifier().fit(X, Y).columns_
    assert fitted.columns_ == {name: x.replace("density", "numeric") for name, x in kinds.items()}
    model = LinearClassifier(columns={"count": "categorical", "message": "ignore"}).fit(X, Y)
    assert model.columns_ == fitted.columns_ | {"count": "categorical", "message": "ignore"}


@pytest.mark.parametrize("values", [[0.5, 1.5, 2.5], ["a", "b", "c"]])
def test_being_missing_is_evidence(backend, values):
    cells = [None if row % 2 else values[row % 3] for row in range(60)]
    model = LinearClassifier().fit({"x": cells}, [cell is None for cell in cells])
    assert list(model.predict({"x": [None, values[0]]})) == [True, False]
    assert model.explain({"x": None}).contributions[0][0] == "x is missing"


def test_what_training_never_saw_says_nothing(paired):
    for cell in ("new", None):
        names = [
            name for name, _ in paired.explain({"a": 1, "b": cell, "noise": None}).contributions
        ]
        assert [name[:2] for name in names] == ["a:"]


@pytest.mark.parametrize("scale", [1e-310, 1, 1e307])
def test_the_scale_of_a_number_does_not_matter(scale):
    numbers = np.linspace(-1, 1, 200)
    table = {"x": numbers * scale, "same": [7.5] * 200, "empty": [None] * 200}
    assert LinearClassifier().fit(table, abs(numbers) < 0.5).score(table, abs(numbers) < 0.5) > 0.97


def test_columns_that_speak_only_together_get_their_pair(paired):
    table, labels = xor(500, seed=1)
    assert pairs_of(paired, table) == ["a & b"]
    assert paired.score(table, labels) > 0.93


@pytest.mark.parametrize("seed", range(3))
def test_noise_gets_no_pair(seed):
    rng = np.random.default_rng(seed)
    table = {name: rng.normal(size=1000) for name in "abcdef"}
    assert not pairs_of(LinearClassifier().fit(table, rng.random(1000) < 0.5), table)


def test_text_columns_share_their_words():
    (texts, labels), (asked, truth) = corpus(600, words=12), corpus(300, words=12, seed=1)
    table = {"subject": ["no subject"] * 600, "body": texts}
    model = LinearClassifier(columns=dict.fromkeys(table, "text")).fit(table, labels)
    assert model.score({"subject": asked, "body": [None] * 300}, truth) > 0.6


def test_explanations_add_up(fitted, paired):
    for model, table in (fitted, take(ASKED, range(10))), (paired, xor(10, seed=1)[0]):
        for row, logs in zip(as_records(table), model.predict_log_proba(table), strict=True):
            found, (second, first) = model.explain(row), np.sort(logs)[-2:]
            total = found.baseline + sum(odds for _, odds in found.contributions)
            assert total == pytest.approx(first - second, abs=1e-5)


def test_a_saved_model_answers_the_same(fitted, paired, tmp_path):
    for model, table in (fitted, ASKED), (paired, xor(20)[0]):
        model.save(tmp_path / "model.nb")
        loaded = nbfast.load(tmp_path / "model.nb")
        assert np.array_equal(loaded.predict_proba(table), model.predict_proba(table))
        assert (loaded.columns_, loaded.report_) == (model.columns_, model.report_)


@pytest.mark.parametrize(
    "damage",
    [
        {"0.edges": lambda x: x[::-1]},
        {"0.edges": lambda x: x[1:]},
        {"1.mean": lambda x: x[1:]},
        {"1.category_lengths": lambda x: x + 1},
        {"3.terms": lambda x: x + 2},
        {"3.terms": lambda x: x[::-1]},
        {"3.first_parts": lambda x: x + 1},
        {"header": lambda _: {"pairs": 5}},
        {"header": lambda _: {"columns": []}},
        {"header": lambda _: {"label_form": "lists"}},
    ],
)
def test_a_damaged_file_is_refused(paired, tmp_path, damage):
    paired.save(path := tmp_path / "model.nb")
    rewrite(path, **damage)
    with pytest.raises(ModelFileError):
        nbfast.load(path)


def test_scikit_learn_can_score_it_and_rank_its_columns(paired):
    table, labels = xor(600, seed=1)
    frame = pd.DataFrame(table)
    assert cross_val_score(LinearClassifier(), frame, labels, cv=2).min() > 0.85
    found = permutation_importance(paired, frame, labels, n_repeats=1, random_state=0)
    assert list(found.importances_mean > 0.2) == [True, True, False]


def test_rows_that_share_a_stock_phrase_are_no_copies():
    rng = np.random.default_rng(0)
    y = rng.random(1000) < 0.3
    X = {"size": rng.normal(2 * y), "note": rng.choice(["asked to cancel", "asked to stay"], 1000)}
    assert LinearClassifier(columns={"note": "text"}).fit(X, y).report_.rows == 1000


@pytest.mark.parametrize("engine", BACKENDS)
@pytest.mark.parametrize("make", [TableClassifier, lambda: LinearClassifier(C=1, subwords=False)])
@pytest.mark.parametrize("rows", [slice(None), slice(50, 5, -2)], ids=["whole", "slice"])
@pytest.mark.parametrize("unused", [1, 100])
def test_the_categories_of_pandas_are_read_as_their_strings(engine, make, rows, unused):
    strings = pd.DataFrame({name: ASKED[name] for name in ("colour", "message")}, dtype=object)
    spare = [f"unused {at}" for at in range(unused)]
    kinds = {
        name: pd.CategoricalDtype([*spare, *sorted(column.dropna().unique(), reverse=True)])
        for name, column in strings.items()
    }
    strings, labels = strings.iloc[rows], TRUTH[rows]
    coded, columns = strings.astype(kinds), {"message": "text"}
    assert coded["colour"].isna().any()
    with using(engine):
        expected = make().set_params(columns=columns).fit(strings, labels).predict_proba(strings)
        model = make().set_params(columns=columns).fit(coded, labels)
        assert_close(model.predict_proba(strings), expected)
        assert_close(model.predict_proba(coded), expected)


@pytest.mark.parametrize("engine", BACKENDS)
@pytest.mark.parametrize("make", [TableClassifier, lambda: LinearClassifier(C=1)])
def test_the_categories_of_pandas_are_read_in_batches(engine, make, monkeypatch):
    strings = pd.DataFrame({"colour": X["colour"]}, dtype=object)
    coded, sizes, cells = strings.astype("category"), [], _Categorical.cells
    with using(engine):
        expected = make().fit(strings, Y).predict_proba(strings)

        def counted(column, rows, first_row):
            sizes.append(rows)
            return cells(column, rows, first_row)

        monkeypatch.setattr(_Categorical, "cells", counted)
        monkeypatch.setattr("nbfast._input.tables.BATCH_CELLS", 70)
        assert_close(make().fit(coded, Y).predict_proba(coded), expected)
    assert len(sizes) > 4
