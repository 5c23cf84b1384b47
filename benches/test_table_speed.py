"""Fitting and predicting on a table, beside scikit-learn's binning and CategoricalNB."""

import corpora
import numpy as np
import peers
import polars as pl
import pytest
from sklearn.compose import ColumnTransformer
from sklearn.model_selection import RepeatedStratifiedKFold, cross_val_score
from sklearn.naive_bayes import CategoricalNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import KBinsDiscretizer, OrdinalEncoder

import nbfast

LIBRARIES = {
    "pandas": lambda data: data,
    "pandas, object columns": lambda data: data.astype(
        dict.fromkeys(data.select_dtypes(exclude="number"), object) if data.ndim == 2 else object
    ),
    "Polars": pl.from_pandas,
}


@pytest.mark.filterwarnings("ignore:Bins whose width")
@pytest.mark.parametrize("library", LIBRARIES)
def test_a_million_rows(best_time, report, library):
    name, frame, labels = corpora.table(1_000_000)
    numbers = list(frame.select_dtypes("number"))
    encode = ColumnTransformer(
        [
            ("numbers", KBinsDiscretizer(10, encode="ordinal"), numbers),
            ("strings", OrdinalEncoder(), [name for name in frame if name not in numbers]),
        ]
    )
    X, y = map(LIBRARIES[library], (frame, labels))

    def measure(title, model):
        fit, _ = best_time(f"{title} fit", lambda: model.fit(X, y).predict(X[:1]))
        predict, predicted = best_time(f"{title} predict", lambda: model.predict(X))
        return fit, predict, np.mean(predicted == labels.to_numpy())

    their_fit, their_predict, their_accuracy = measure(
        "scikit-learn", make_pipeline(encode, CategoricalNB())
    )
    fit, predict, accuracy = measure("nbfast", nbfast.TableClassifier(n_jobs=peers.THREADS))
    assert accuracy > their_accuracy - 0.01
    report(
        "Tables",
        {
            "Table": name,
            "From": library,
            "Fit, ms": f"{fit * 1e3:.0f}",
            "Fit": f"{their_fit / fit:.0f}x",
            "Predict, ms": f"{predict * 1e3:.0f}",
            "Predict": f"{their_predict / predict:.0f}x",
            "Accuracy": f"{accuracy:.4f}",
            "scikit-learn's": f"{their_accuracy:.4f}",
        },
    )


@pytest.mark.parametrize(
    ("name", "label"),
    [("adult", "income"), ("titanic", "survived"), ("penguins", "species"), ("auto_mpg", "origin")],
)
def test_accuracy(report, name, label):
    if (frame := corpora.read_table(name, na_values=["?"])) is None:
        pytest.skip(f"NBFAST_DATA does not name a folder with {name}")
    X, y = frame.drop(columns=label), frame[label]
    folds = RepeatedStratifiedKFold(n_splits=5, n_repeats=5, random_state=0)
    if name == "adult":
        folds = [np.split(np.arange(len(y)), [32_561])]
    gaussians = dict.fromkeys(X.select_dtypes("number"), "gaussian")
    cells = {"Table": name}
    for title, columns in {"Default": None, "Numbers as Gaussians": gaussians}.items():
        accuracy = cross_val_score(nbfast.TableClassifier(columns=columns), X, y, cv=folds).mean()
        assert accuracy > y.value_counts(normalize=True).max()
        cells[title] = f"{100 * accuracy:.1f}"
    report("Table accuracy", cells)
