"""The worked example of Manning, Raghavan and Schütze, and small cases checked by hand."""

import math

import numpy as np
import pandas as pd
import pytest
from support import tickets

from nbfast import TextClassifier

pytestmark = pytest.mark.usefixtures("backend")

TRAIN = [
    "Chinese Beijing Chinese",
    "Chinese Chinese Shanghai",
    "Chinese Macao",
    "Tokyo Japan Chinese",
]
COUNTRIES = ["China", "China", "China", "Japan"]
ASK = "Chinese Chinese İstanbul Chinese Tokyo Japan"


def test_multinomial_gives_the_textbook_numbers():
    model = TextClassifier().fit(TRAIN, COUNTRIES)
    empty, chinese, tokyo, ask = np.exp(
        model.predict_joint_log_proba(["", "Chinese", "Tokyo", ASK])
    )
    assert empty == pytest.approx([3 / 4, 1 / 4])
    assert chinese[0] / empty[0] == pytest.approx(6 / 14)
    assert tokyo[1] / empty[1] == pytest.approx(2 / 9)
    assert ask == pytest.approx([3 / 4 * (3 / 7) ** 3 / 14**2, 1 / 4 * (2 / 9) ** 5])
    assert model.predict_proba([ASK])[0, 0] == pytest.approx(0.68976, abs=5e-6)
    assert model.predict_one(ASK) == "China"


def test_bernoulli_gives_the_textbook_numbers():
    model = TextClassifier(variant="bernoulli").fit(TRAIN, COUNTRIES)
    assert model.predict_one(ASK) == "Japan"
    assert model.predict_proba([ASK])[0, 1] == pytest.approx(0.80893, abs=5e-6)


@pytest.mark.parametrize("n_features", [None, 2**20])
def test_unknown_words_count_for_nothing(n_features):
    model = tickets(n_features=n_features)
    texts = ["parcel", "parcel zzz yyy"]
    assert list(model.predict(texts)) == ["ship", "ship"]
    assert model.predict_proba(texts)[:, 1] == pytest.approx([0.5625, 0.5625])


def test_a_row_with_nothing_known_gets_the_prior(model):
    texts = ["", None, math.nan, pd.NA, pd.NaT, np.float32("nan"), "zzz"]
    assert list(model.predict(texts)) == ["bill"] * len(texts)
    assert [model.predict_one(text) for text in texts] == ["bill"] * len(texts)
    assert model.predict_proba(texts)[:, 0] == pytest.approx([2 / 3] * len(texts))


def test_no_rows_give_empty_results(model):
    assert model.predict([]).shape == (0,)
    assert model.predict([]).dtype == object
    assert model.predict_proba([]).shape == model.predict_proba(iter([])).shape == (0, 2)


@pytest.mark.parametrize("variant", ["multinomial", "complement", "bernoulli"])
def test_one_class_is_certain(variant):
    model = TextClassifier(variant=variant).fit(["late parcel"], ["ship"])
    assert list(model.predict(["parcel", "other"])) == ["ship", "ship"]
    assert model.predict_proba(["parcel", "other"]).tolist() == [[1.0], [1.0]]


@pytest.mark.parametrize("classes", [2, 3, 8, 9, 77])
def test_ties_go_to_the_first_class(classes):
    labels = list(range(classes))[::-1]
    model = TextClassifier().fit([f"shared w{label}" for label in labels], labels)
    last_two = f"w{classes - 1} w{classes - 2}"
    assert list(model.predict(["shared", last_two])) == [0, classes - 2]


def test_ten_million_tokens_give_finite_probabilities(model):
    probabilities = model.predict_proba(["late refund " * 5_000_000])
    assert np.isfinite(probabilities).all()
    assert probabilities.sum() == pytest.approx(1)


def test_score_is_the_share_of_right_labels(model):
    texts, labels = ["parcel", "refund", "parcel", "parcel"], ["ship", "bill", "bill", "claims"]
    assert model.score(texts, labels) == 0.5
    assert model.score(texts, labels, sample_weight=[3, 3, 1, 1]) == 0.75
    with pytest.raises(TypeError, match="one type"):
        model.score(texts, [0, 1, 0, 1])
    with pytest.raises(ValueError, match="nothing to score"):
        model.score([], [])
