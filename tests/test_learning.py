"""partial_fit, merge and forget give exactly the model of one fit."""

import copy
import pickle
import re

import pytest
import strategies
from hypothesis import given
from hypothesis import strategies as st
from strategies import columns
from support import LABELS, TEXTS, assert_close, corpus, file_bytes, tickets

from nbfast import NotFittedError, TextClassifier

pytestmark = pytest.mark.usefixtures("backend")

additive = strategies.options(("count", "binary"), **strategies.OWN_OPTIONS)
#: A row with weight, so that a model that has it can predict.
BASE = ("aa bb cc", 0, 1)


def assert_same(model, expected, texts):
    assert file_bytes(model) == file_bytes(expected)
    assert_close(model.predict_joint_log_proba(texts), expected.predict_joint_log_proba(texts))


@given(strategies.rows(), additive, st.data())
def test_any_split_in_any_order_gives_the_model_of_one_batch(rows, options, data):
    rows = [*rows, BASE]
    whole = TextClassifier(**options).partial_fit(**columns(rows))
    shuffled = data.draw(st.permutations(rows))
    cuts = sorted(data.draw(st.lists(st.integers(0, len(rows)), max_size=4)))
    parts = [shuffled[a:b] for a, b in zip([0, *cuts], [*cuts, len(rows)], strict=True)]

    streamed = TextClassifier(**options)
    for part in parts:
        streamed.partial_fit(**columns(part))
    first, *others = (TextClassifier(**options).partial_fit(**columns(p)) for p in parts if p)
    texts = columns(rows)["X"]
    assert_same(streamed, whole, texts)
    assert_same(first.merge(*others), whole, texts)
    if options.keys().isdisjoint(
        {"min_df", "max_df", "min_token_length", "ngram_range", "stop_words"}
    ):
        assert_same(TextClassifier(**options).fit(**columns(rows)), whole, texts)


@given(strategies.rows(min_size=0), strategies.rows(), additive)
def test_forgetting_leaves_no_trace(kept, forgotten, options):
    kept = [*kept, BASE]
    model = TextClassifier(**options).partial_fit(**columns(forgotten + kept))
    model.predict_one("aa")
    model.forget(**columns(forgotten[::-1]))
    expected = TextClassifier(**options).partial_fit(**columns(kept))
    assert_same(model, expected, columns(forgotten + kept)["X"])


@pytest.mark.parametrize("classes", [2, 30])
@pytest.mark.parametrize("variant", ["multinomial", "complement", "bernoulli"])
def test_a_sliding_window_predicts_as_a_fresh_fit_at_every_step(classes, variant):
    X, y = corpus(200, classes, words=8)
    window = 60
    model = TextClassifier(variant=variant).fit(X[:window], y[:window])
    for old, new in enumerate(range(window, len(X))):
        model.partial_fit([X[new]], [y[new]]).predict_one(X[new])
        model.forget([X[old]], [y[old]])
        fresh = TextClassifier(variant=variant).fit(X[old + 1 : new + 1], y[old + 1 : new + 1])
        texts = [X[old], X[new], X[0]]
        assert_close(model.predict_joint_log_proba(texts), fresh.predict_joint_log_proba(texts))


def test_a_new_class_may_appear_at_any_time(model):
    model.partial_fit(["lost pallet"], ["claims"])
    assert list(model.classes_) == ["bill", "claims", "ship"]
    assert_same(model, TextClassifier().fit([*TEXTS, "lost pallet"], [*LABELS, "claims"]), TEXTS)


def test_min_df_counts_across_batches():
    model = TextClassifier(min_df=2).partial_fit(["parcel late"], ["ship"])
    assert list(model.get_feature_names_out()) == []
    assert list(model.partial_fit(["parcel lost"], ["claims"]).get_feature_names_out()) == [
        "parcel"
    ]


def test_declared_classes_are_columns_and_the_only_labels_allowed():
    classes = ["ship", "bill", "claims"]
    model = TextClassifier().partial_fit(TEXTS, LABELS, classes=classes)
    assert list(model.classes_) == sorted(classes)
    assert model.predict_proba(["parcel"])[0] == pytest.approx([0.4375, 0, 0.5625])
    with pytest.raises(ValueError, match=r"row 1 of y.*'sales' is not in classes"):
        model.partial_fit(["aa", "bb"], ["ship", "sales"], classes=classes)


def test_forgetting_the_only_row_of_a_class_removes_it_and_its_words(model):
    model.forget(["late parcel"], ["ship"])
    assert list(model.classes_) == ["bill"]
    assert "parcel" not in model.get_feature_names_out()
    assert b"parcel" not in file_bytes(model)
    assert b"ship" not in file_bytes(model)


@pytest.mark.parametrize(
    "option", [{"class_weight": {"ship": 2}}, {"costs": {("ship", "bill"): 2}}]
)
def test_a_class_that_an_option_names_outlives_its_rows(option):
    model = tickets(**option).forget(["late parcel"], ["ship"])
    assert model.predict_proba(["refund"]).tolist() == [[1, 0]]


def test_models_with_copies_of_one_tokenizer_merge():
    model = tickets(tokenizer=re.compile(r"\w+").findall)
    assert model.merge(pickle.loads(pickle.dumps(model))).predict_one("parcel") == "ship"
    with pytest.raises(ValueError, match="tokenizer"):
        model.merge(tickets(tokenizer=re.compile(r"\S+").findall))


def test_forgetting_everything_leaves_an_unfitted_model(model):
    with pytest.raises(NotFittedError):
        model.forget(TEXTS, LABELS).predict(TEXTS)
    assert_same(model.partial_fit(TEXTS, LABELS), tickets(), TEXTS)


@pytest.mark.parametrize(
    "rows",
    [
        (["never seen"], ["ship"]),
        (["late parcel"], ["bill"]),
        (["late parcel"], ["claims"]),
        (["late"], ["ship"]),
        (["late parcel"], ["ship"], [0.5]),
        (["refund invoice", "refund invoice"], ["bill", "bill"]),
        (["refund invoice", "never seen"], ["bill", "bill"]),
    ],
    ids=str,
)
def test_forgetting_what_was_not_learned_is_an_error_and_changes_nothing(model, rows):
    with pytest.raises(ValueError, match=r"has not learned|is not in classes"):
        model.forget(*rows)
    assert_same(model, tickets(), TEXTS)


@pytest.mark.parametrize("call", ["fit", "partial_fit", "forget"])
@pytest.mark.parametrize("fault", [TypeError, KeyboardInterrupt])
def test_a_call_that_fails_at_its_last_row_changes_nothing(model, call, fault, monkeypatch):
    monkeypatch.setattr("nbfast._input.columns.BATCH_ROWS", 1)

    def texts():
        yield from TEXTS[:2]
        if fault is KeyboardInterrupt:
            raise fault
        yield 42

    with pytest.raises(fault):
        getattr(model, call)(texts(), LABELS)
    assert_same(model, tickets(), TEXTS)


def test_merge_and_copies_leave_the_originals_alone(model):
    merged, copied = model.merge(model), copy.deepcopy(model)
    for other in (model.merge(), copied):
        other.partial_fit(["refund parcel"], ["bill"])
    assert_same(model, tickets(), TEXTS)
    model.partial_fit(["refund parcel"], ["bill"])
    assert_same(merged, TextClassifier().fit(TEXTS * 2, LABELS * 2), TEXTS)
    assert_same(copied, model, TEXTS)


@pytest.mark.parametrize(
    "option", [{"tokenizer": "sklearn"}, {"lowercase": False}, {"stop_words": ["late"]}], ids=str
)
def test_merge_names_the_option_that_differs(model, option):
    with pytest.raises(ValueError, match=next(iter(option))):
        model.merge(tickets(**option))


def test_merge_refuses_other_things_and_other_kinds_of_label(model):
    with pytest.raises(TypeError, match="separate arguments"):
        model.merge([tickets()])
    with pytest.raises(TypeError, match="one type"):
        model.merge(TextClassifier().fit(TEXTS, [0, 1, 1]))


def test_tfidf_refuses_to_go_on_learning_and_says_why():
    model = tickets(weighting="tfidf")
    for call in (model.partial_fit, model.forget, lambda *_: model.merge(model)):
        with pytest.raises(ValueError, match=r"tfidf.*whole corpus"):
            call(TEXTS, LABELS)


def test_counts_stay_exact_past_a_float_and_never_wrap(model):
    for _ in range(60):
        model = model.merge(model)
    doubled = file_bytes(model)
    assert file_bytes(model.partial_fit(["late"], ["ship"])) != doubled
    assert file_bytes(model.forget(["late"], ["ship"])) == doubled
    assert model.predict_one("parcel") == "ship"
    with pytest.raises(ValueError, match=r"limit of 2\*\*64"):
        model.merge(*[model] * 16)
    with pytest.raises(ValueError, match=r"limit of 2\*\*64"):
        model.partial_fit(["late late late"], ["ship"], sample_weight=[1e19])
    assert file_bytes(model) == doubled
