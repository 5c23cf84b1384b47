"""scikit-learn's own tests and estimator checks, run on nbfast's classes."""

import re

import pytest
from sklearn.utils.estimator_checks import parametrize_with_checks
from support import run_python

from nbfast import sklearn as ours

#: Runs a test module of the installed scikit-learn, with our classes where it imported its own.
SWAPPED = """
    import sys, pytest, sklearn.feature_extraction.text, sklearn.naive_bayes, nbfast.sklearn
    from importlib import import_module

    module, home = map(sys.argv.__getitem__, (1, 2))
    names = set(sys.modules[home].__all__) & set(nbfast.sklearn.__all__)
    classes = {name: getattr(nbfast.sklearn, name) for name in names}
    vars(sys.modules[home]).update(classes)
    tests = import_module(module)
    assert all(getattr(tests, name) is ours for name, ours in classes.items())
    sys.exit(pytest.main(["-q", "--disable-warnings", "-p", "no:cacheprovider", tests.__file__]))
"""


@pytest.mark.parametrize(
    ("module", "home"),
    [
        ("sklearn.tests.test_naive_bayes", "sklearn.naive_bayes"),
        ("sklearn.feature_extraction.tests.test_text", "sklearn.feature_extraction.text"),
    ],
)
def test_scikit_learns_tests_pass(module, home, tmp_path):
    done = run_python(SWAPPED, module, home, cwd=tmp_path)
    assert done.returncode == 0, done.stdout + done.stderr
    assert int(re.search(r"(\d+) passed", done.stdout)[1]) > 50


@parametrize_with_checks([getattr(ours, name)() for name in ours.__all__ if name.endswith("NB")])
def test_estimator_checks(estimator, check):
    check(estimator)
