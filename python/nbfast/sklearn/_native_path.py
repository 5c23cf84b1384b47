"""Whether a call may leave scikit-learn's own code."""

from functools import lru_cache
from typing import Any

from sklearn import get_config

from nbfast._backend import backend

#: What a subclass can override and still have its effect on a native path.
_ENTRY_POINTS = {"fit", "partial_fit", "transform", "predict", "score"}


def is_open(estimator: object) -> bool:
    """False on the reference engine, or where the user has replaced one of the steps."""
    kind: Any = type(estimator)
    return backend() == "rust" and _steps(kind).isdisjoint(vars(estimator)) and _is_plain(kind)


@lru_cache(maxsize=64)
def _steps(kind: type) -> frozenset[str]:
    methods = (
        name
        for base in kind.__mro__
        if base.__module__.startswith("sklearn.")
        for name, value in vars(base).items()
        if callable(value) and not name.startswith("__")
    )
    return frozenset(methods) - _ENTRY_POINTS


@lru_cache(maxsize=64)
def _is_plain(kind: type) -> bool:
    own = (base for base in kind.__mro__ if not base.__module__.startswith(("sklearn.", "nbfast.")))
    return all(_steps(kind).isdisjoint(vars(base)) for base in own)


def check_params(estimator: Any) -> None:
    if not get_config()["skip_parameter_validation"]:
        estimator._validate_params()
