"""nbfast works inside scikit-learn's tools, and needs nothing but NumPy."""

import numpy as np
import pandas as pd
import pytest
from sklearn import config_context
from sklearn.base import clone, is_classifier
from sklearn.calibration import CalibratedClassifierCV
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from support import assert_close, corpus, output_of, run_python, sklearn_pipeline

from nbfast import NotFittedError, TextClassifier

X, Y = corpus(150, words=12)


def test_clone_copies_the_options_and_nothing_learned(model):
    cloned = clone(model.set_params(priors={"ship": 0.5, "bill": 0.5}))
    assert is_classifier(cloned)
    assert cloned.get_params() == model.get_params()
    with pytest.raises(NotFittedError):
        cloned.predict(X)


def test_pipeline(backend):
    pipeline = make_pipeline(FunctionTransformer(lambda frame: frame["text"]), TextClassifier())
    frame = pd.DataFrame({"text": X, "other": 1})
    expected = sklearn_pipeline().fit(X, Y).predict_proba(X)
    assert_close(pipeline.fit(frame, Y).predict_proba(frame), expected)


@pytest.mark.parametrize("scoring", [None, "neg_log_loss", "f1_macro"])
def test_cross_val_score(backend, scoring):
    ours, theirs = (
        cross_val_score(model, X, Y, scoring=scoring, error_score="raise")
        for model in (TextClassifier(), sklearn_pipeline())
    )
    assert_close(ours, theirs)


def test_pipeline_with_metadata_routing():
    weights = np.arange(len(Y))
    with config_context(enable_metadata_routing=True):
        score = make_pipeline(TextClassifier()).fit(X, Y, sample_weight=weights).score(X, Y)
    assert score == TextClassifier().fit(X, Y, weights).score(X, Y)


def test_grid_search_in_two_processes():
    alphas, labels = [0.01, 1, 100], np.array(["a", "b", "c"])[Y]
    ours = GridSearchCV(TextClassifier(), {"alpha": alphas}, n_jobs=2).fit(X, labels)
    theirs = GridSearchCV(sklearn_pipeline(), {"multinomialnb__alpha": alphas}).fit(X, labels)
    assert_close(*(search.cv_results_["mean_test_score"] for search in (ours, theirs)))
    assert list(ours.predict(X)) == list(theirs.predict(X))


def test_calibrated_classifier(backend):
    ours, theirs = (
        CalibratedClassifierCV(model, cv=3).fit(X, Y).predict_proba(X)
        for model in (TextClassifier(), sklearn_pipeline())
    )
    np.testing.assert_allclose(ours, theirs, atol=1e-6)


def test_importing_and_using_it_loads_no_other_library():
    script = """
        import sys, numpy
        before = set(sys.modules)
        import nbfast
        nbfast.TextClassifier().fit(["late parcel"], ["ship"]).predict(["parcel"])
        loaded = {name.partition(".")[0] for name in set(sys.modules) - before}
        print(sorted(loaded - sys.stdlib_module_names - {"numpy"}), nbfast.backend())
    """
    assert output_of(script) == "['nbfast'] rust"


def test_the_reference_can_be_chosen_without_a_warning(monkeypatch):
    monkeypatch.setenv("NBFAST_BACKEND", "python")
    done = run_python("import nbfast; print(nbfast.backend())")
    assert (done.stdout.strip(), done.stderr) == ("python", "")
    monkeypatch.setenv("NBFAST_BACKEND", "fast")
    assert "NBFAST_BACKEND must be" in run_python("import nbfast").stderr


def test_without_the_extension_the_reference_takes_over_with_one_warning():
    done = run_python("""
        import sys
        sys.modules["nbfast._native"] = None
        import nbfast
        model = nbfast.TextClassifier().fit(["late parcel", "refund"], ["ship", "bill"])
        print(nbfast.backend(), model.predict_one("parcel"))
    """)
    assert done.stdout.strip() == "python ship"
    assert done.stderr.count("RuntimeWarning") == 1
