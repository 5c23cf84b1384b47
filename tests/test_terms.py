"""A model is a sum of terms, and one model's work holds up no other."""

import threading

import numpy as np
from support import LABELS, TEXTS, assert_close, records, tickets

import nbfast
from nbfast import TableClassifier
from nbfast._bayes.model import BayesModel
from nbfast._terms.category import CategoryTerm
from nbfast._terms.density import DensityTerm
from nbfast._terms.schema import Schema


class CountTwice(TableClassifier):
    @staticmethod
    def _make_schema(params):
        return Schema({"count": (DensityTerm(), CategoryTerm())}, {})


def test_a_column_that_feeds_two_terms_scores_as_two_copies_of_it(backend, tmp_path):
    columns, labels = records(300)
    once, copies = {"count": columns["count"]}, dict.fromkeys(["a", "b"], columns["count"])
    kinds = {"a": "density", "b": "categorical"}
    expected = TableClassifier(columns=kinds).fit(copies, labels).calibrate(copies, labels)
    model = CountTwice().fit(once, labels).calibrate(once, labels)
    model.save(tmp_path / "model.nb")
    for each in (model, nbfast.load(tmp_path / "model.nb")):
        assert_close(each.predict_proba(once), expected.predict_proba(copies))


def test_a_table_of_one_text_column_scores_as_the_text_model(backend):
    table = TableClassifier(columns={"body": "text"}).fit({"body": TEXTS}, LABELS)
    expected = tickets().predict_joint_log_proba(TEXTS)
    assert_close(table.predict_joint_log_proba({"body": TEXTS}), expected)


def test_deriving_one_models_weights_blocks_no_other(monkeypatch):
    slow, other = tickets().set_params(alpha=2), tickets().set_params(alpha=3)
    started, released, derive = threading.Event(), threading.Event(), BayesModel.scorer

    def scorer(model, live):
        if live.alpha == 2:
            started.set()
            released.wait(5)
        return derive(model, live)

    monkeypatch.setattr(BayesModel, "scorer", scorer)
    (thread := threading.Thread(target=slow.predict, args=[TEXTS])).start()
    started.wait()
    assert np.array_equal(other.partial_fit(TEXTS, LABELS).predict(TEXTS), LABELS)
    assert thread.is_alive()
    released.set()
    thread.join()
