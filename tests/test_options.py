"""Options are checked, and those that act after counting can change on a fitted model."""

import math

import numpy as np
import pytest
from support import LABELS, TEXTS, assert_close, corpus, tickets

from nbfast import NotFittedError, TextClassifier

pytestmark = pytest.mark.usefixtures("backend")

BAD = {
    "alpha": [0, -1, math.nan, math.inf, "1", None, True, 10**400],
    "variant": ["gaussian", None, np.array(["a", "b"])],
    "priors": [
        {"ship": 6, "bill": 6},
        {"ship": 0.6, "bill": 0.6},
        {"ship": 0.5, "claims": 0.5},
        {"ship": 1.0},
        {"ship": math.nan, "bill": 1},
        [0.5, 0.5],
        "balanced",
    ],
    "costs": [{"ship": 2}, {("ship", "claims"): 2}, {("ship", "bill"): -1}, 3],
    "class_weight": ["uniform", {"claims": 2}, {"ship": -1}, {"ship": 0, "bill": 0}, {None: 1}],
    "tokenizer": ["spacy", 3],
    "analyzer": ["chars", str.split],
    "ngram_range": [(0, 1), (2, 1), (1, 33), 2, (1.0, 2.0), (1, 2, 3)],
    "weighting": ["tf-idf"],
    "sublinear_tf": [True, "no"],
    "lowercase": ["False", None],
    "strip_accents": [True, "yes"],
    "min_token_length": [0, 1.5, 10**30],
    "stop_words": ["french", [1], 5, iter(["once"])],
    "min_df": [0, -1, 1.5, "2", 3, 10**30],
    "max_df": [0, 1.5, 0.1],
    "max_features": [0, 2.5],
    "n_features": [0, 2**31, 1e6],
    "n_jobs": [0, 1.5, "all"],
}


@pytest.mark.parametrize(("name", "value"), [(n, v) for n, values in BAD.items() for v in values])
def test_a_bad_option_is_named(name, value):
    with pytest.raises(ValueError, match=name):
        tickets(**{name: value})


def test_numpy_scalars_are_good_options():
    options = {"alpha": np.float32(0.5), "min_df": np.int64(1), "lowercase": np.True_}
    assert_close(tickets(**options).predict_proba(TEXTS), tickets(alpha=0.5).predict_proba(TEXTS))


@pytest.mark.parametrize("variant", ["multinomial", "complement", "bernoulli"])
@pytest.mark.parametrize("alpha", [1e-100, 1e100])
def test_the_extremes_of_alpha_give_finite_scores(variant, alpha):
    scores = tickets(variant=variant, alpha=alpha).predict_log_proba(["late refund", ""])
    assert np.isfinite(scores).all()


def test_texts_with_no_tokens_are_refused_with_the_cause():
    with pytest.raises(ValueError, match="no tokens"):
        TextClassifier().fit(["a", "?", ""], [1, 2, 3])
    with pytest.raises(ValueError, match="no rows"):
        TextClassifier().fit([], [])


def test_options_come_back_as_they_were_given():
    words = ["the"]
    model = TextClassifier(stop_words=words, alpha=2)
    assert model.get_params()["stop_words"] is words
    assert repr(model) == "TextClassifier(alpha=2, stop_words=['the'])"
    with pytest.raises(ValueError, match="no option 'alfa'"):
        model.set_params(alpha=3, alfa=1)
    assert model.alpha == 2


@pytest.mark.parametrize(
    "change",
    [
        {"alpha": 0.01},
        {"priors": "uniform"},
        {"priors": {0: 0.98, 1: 0.01, 2: 0.01}},
        {"class_weight": "balanced"},
        {"costs": {(0, 1): 1e6, (0, 2): 1e6}},
        {"n_jobs": 1},
    ],
    ids=str,
)
def test_some_options_change_with_no_refit(change):
    X, y = corpus(60, words=6)
    changed = TextClassifier().fit(X, y).set_params(**change)
    refitted = TextClassifier(**change).fit(X, y)
    assert_close(changed.predict_log_proba(X), refitted.predict_log_proba(X))
    assert list(changed.predict(X)) == list(refitted.predict(X))


def test_assigning_an_option_is_like_set_params(model):
    assert model.predict_one("parcel") == "ship"
    model.priors = {"bill": 0.99, "ship": 0.01}
    assert model.predict_one("parcel") == "bill"


@pytest.mark.parametrize("change", [{"ngram_range": (1, 2)}, {"max_df": 1}, {"lowercase": False}])
def test_other_options_need_a_new_fit(model, change):
    (name,) = change
    old = model.get_params()[name]
    model.set_params(**change)
    for call in (model.predict, lambda texts: model.partial_fit(texts, ["ship"])):
        with pytest.raises(ValueError, match=f"{name}.*call fit again"):
            call(["parcel"])
    assert model.set_params(**{name: old}).predict_one("parcel") == "ship"
    assert model.set_params(**change).fit(TEXTS, LABELS).predict_one("late parcel") == "ship"


def test_priors_replace_the_training_shares():
    assert tickets(priors="uniform").predict_proba([""])[0] == pytest.approx([0.5, 0.5])
    certain = tickets(priors={"ship": 1, "bill": 0})
    assert certain.predict_proba(["refund"]).tolist() == [[0, 1]]


def test_the_complement_variant_uses_a_prior_only_if_given_one():
    assert tickets(variant="complement").predict_proba([""])[0] == pytest.approx([0.5, 0.5])
    given = tickets(variant="complement", priors={"bill": 0.9, "ship": 0.1})
    assert given.predict_proba([""])[0] == pytest.approx([0.9, 0.1])


def test_costs_change_the_label_and_not_the_probabilities():
    X, y = corpus(200, classes=4, words=4)
    matrix = 1 - np.eye(4)
    costs = {(0, 1): 5.0, (2, 1): 0.0, (3, 0): 9.0, (2, 2): 0.5}
    for pair, cost in costs.items():
        matrix[pair] = cost
    plain, costed = TextClassifier().fit(X, y), TextClassifier(costs=costs).fit(X, y)
    expected = list((plain.predict_proba(X) @ matrix).argmin(axis=1))
    assert expected != list(plain.predict(X))
    assert list(costed.predict(X)) == [costed.predict_one(text) for text in X] == expected
    assert (costed.predict_proba(X) == plain.predict_proba(X)).all()


@pytest.mark.parametrize(
    "use",
    [
        lambda model: model.predict(["text"]),
        lambda model: model.predict_one("text"),
        lambda model: model.predict_proba(["text"]),
        lambda model: model.classes_,
        lambda model: model.get_feature_names_out(),
        lambda model: model.forget(["text"], ["a"]),
        lambda model: model.save("never-written.nb"),
        lambda model: tickets().merge(model),
    ],
)
def test_an_unfitted_model_says_so(use):
    with pytest.raises(NotFittedError, match="call fit") as raised:
        use(TextClassifier())
    assert isinstance(raised.value, ValueError)
    assert isinstance(raised.value, AttributeError)
