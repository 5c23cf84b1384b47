"""Labels come back as they went in, and bad ones are refused by row."""

import enum
import math

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from support import TEXTS, optional

from nbfast import TextClassifier

pl = optional("polars")

pytestmark = pytest.mark.usefixtures("backend")

CONTAINERS = [list, np.array, pd.Series, pd.Categorical, pl.Series, pa.array, iter]


@pytest.mark.parametrize("container", CONTAINERS)
@pytest.mark.parametrize(
    "labels",
    [[20, -1, 10], [True, False, False], ["7", "007", "7"], [1.0, 0.5, 2.0], [b"a", b"\xff", b"a"]],
    ids=str,
)
def test_labels_keep_their_value_and_type(labels, container):
    texts = ["aa aa aa", "bb bb bb", "cc cc cc"]
    model = TextClassifier().fit(texts, container(labels))
    for predicted in (model.predict(texts).tolist(), [model.predict_one(text) for text in texts]):
        assert repr(predicted) == repr(labels)
    assert model.classes_.tolist() == sorted(set(labels))


def test_string_labels_come_as_objects_and_huge_integers_stay_exact():
    assert TextClassifier().fit(TEXTS, np.array(["a", "bb", "bb"])).predict(TEXTS).dtype == object
    huge = [2**63 + 1, -1, -1]
    assert TextClassifier().fit(TEXTS, huge).predict(TEXTS).tolist() == huge


def test_subclasses_and_numpy_scalars_become_plain_values():
    class Team(str, enum.Enum):  # noqa: UP042, its str() is not its value
        SHIP = "ship"

    model = TextClassifier().fit(TEXTS, [Team.SHIP, np.str_("bill"), "bill"])
    assert repr(model.classes_.tolist()) == "['bill', 'ship']"


def test_whole_floats_join_the_classes_of_integers():
    model = TextClassifier().fit(TEXTS, [1, 2, 2]).partial_fit(TEXTS, [1.0, 2.0, 3.0])
    assert repr(model.classes_.tolist()) == "[1, 2, 3]"


@pytest.mark.parametrize(
    "labels",
    [
        ["a", None],
        [1.0, math.nan],
        [1.0, math.inf],
        ["a", pd.NA],
        [1, "1"],
        [1, True],
        ["a", ["a"]],
        pa.array(["a", None]),
        pl.Series([1, None]),
        pd.Series([1, None], dtype="Int64"),
        pd.Series(["a", None], dtype="category"),
        np.ma.array([1, 2], mask=[False, True]),
    ],
    ids=lambda labels: type(labels).__name__,
)
def test_a_bad_label_is_refused_by_row(labels):
    with pytest.raises((TypeError, ValueError), match="row 1 of y"):
        TextClassifier().fit(TEXTS[:2], labels)


@pytest.mark.parametrize(
    ("texts", "labels", "message"),
    [
        (list, lambda: [1, 2], "X has 3 rows but y has 2"),
        (list, lambda: [1] * 4, "X has 3 rows but y has 4"),
        (iter, lambda: [1] * 4, "X has 3 rows but y has 4"),
        (iter, lambda: iter([1, 2]), "X has at least 3 rows but y has 2"),
        (list, lambda: iter(int, 1), "X has 3 rows but y has more than 3"),
    ],
)
def test_different_lengths_are_both_named(texts, labels, message):
    with pytest.raises(ValueError, match=message):
        TextClassifier().fit(texts(TEXTS), labels())


def test_changing_classes_does_not_change_the_model(model):
    model.classes_[1] = "other"
    assert model.predict(["parcel"]).tolist() == ["ship"]
