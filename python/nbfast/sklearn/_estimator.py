"""What the five estimators share: reading labels, and choosing the engine or the parent."""

from abc import abstractmethod
from contextlib import suppress
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn import get_config
from sklearn.utils.multiclass import unique_labels
from sklearn.utils.validation import validate_data

from nbfast import _backend
from nbfast.sklearn._native_path import check_params, is_open

if TYPE_CHECKING:
    from nbfast._native import _Labels, _Output

Floats = NDArray[np.float64]


class Irregular(ArithmeticError):
    """The input or the options are out of the ordinary, and scikit-learn is to handle the call."""


def require(condition: object) -> None:
    if not condition:
        raise Irregular


class DropIn:
    """Comes before scikit-learn's class. The native path changes nothing until it has succeeded,
    so the parent can take over at any point, to give its own result, warning or error.
    """

    classes_: NDArray[Any]
    n_features_in_: int

    @abstractmethod
    def _read(self, X: Any) -> Any:
        """X as the engine takes it."""

    @abstractmethod
    def _learned(self, rows: Any, labels: "_Labels", fresh: bool) -> dict[str, Any]:
        """The fitted attributes after these rows."""

    @abstractmethod
    def _score(self, rows: Any, output: "_Output") -> Any: ...

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn from nothing."""
        with suppress(ArithmeticError):
            return self._fit_natively(X, y, None, sample_weight, fresh=True)
        return super().fit(X, y, sample_weight=sample_weight)  # type: ignore[misc, no-any-return]

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Learn more rows. The first call needs ``classes``, and any other label is an error."""
        known = vars(self).get("classes_")
        given = known if classes is None else unique_labels(classes)
        with suppress(ArithmeticError):
            require(given is not None and (known is None or np.array_equal(known, given)))
            return self._fit_natively(X, y, given, sample_weight, fresh=known is None)
        if given is not None and y is not None and not get_config()["array_api_dispatch"]:
            _places(np.ravel(y).tolist(), given)
        return super().partial_fit(X, y, classes, sample_weight=sample_weight)  # type: ignore[misc, no-any-return]

    def _fit_natively(self, X: Any, y: Any, classes: Any, weights: Any, fresh: bool) -> Self:
        require(is_open(self) and not get_config()["array_api_dispatch"])
        check_params(self)
        rows, (codes, distinct) = self._read(X), _factorize(y)
        require(len(codes) == X.shape[0] and (fresh or X.shape[1] == self.n_features_in_))
        if classes is None:
            # Repeating them keeps it from warning that they look like a regression target.
            classes = unique_labels(np.tile(distinct, 3))
        labels = (
            codes,
            _places(distinct.tolist(), classes),
            len(classes),
            _weights(weights, len(codes)),
        )
        if not fresh:
            self._check_columns(X)
        with np.errstate(divide="ignore", over="raise", invalid="raise"):
            learned = self._learned(rows, labels, fresh)
        if fresh:
            validate_data(self, X, skip_check_array=True)
        vars(self).update(learned, classes_=classes)
        return self

    def _check_columns(self, X: Any) -> None:
        if hasattr(X, "columns") or "feature_names_in_" in vars(self):
            validate_data(self, X, reset=False, skip_check_array=True)

    def _run(self, X: Any, output: str | None) -> Any:
        """A form of scores, or each row's label."""
        require(is_open(self) and not get_config()["array_api_dispatch"])
        rows = self._read(X)
        require(X.shape[1] == vars(self).get("n_features_in_"))
        require(type(vars(self).get("classes_")) in (np.ndarray, np.memmap))
        self._check_columns(X)
        if output is None:
            return self.classes_[self._score(rows, None)]
        self._score(rows, (output, out := np.empty((X.shape[0], len(self.classes_)))))
        return out

    def predict(self, X: Any) -> Any:
        """Return the likeliest class of each row."""
        with suppress(ArithmeticError):
            return self._run(X, None)
        return super().predict(X)  # type: ignore[misc]

    def predict_proba(self, X: Any) -> Any:
        """Return P(class | row), with a column for each of ``classes_``."""
        with suppress(ArithmeticError):
            return self._run(X, "probability")
        return np.exp(self.predict_log_proba(X))

    def predict_log_proba(self, X: Any) -> Any:
        """Return ln P(class | row), with a column for each of ``classes_``."""
        with suppress(ArithmeticError):
            return self._run(X, "log_probability")
        return super().predict_log_proba(X)  # type: ignore[misc]

    def predict_joint_log_proba(self, X: Any) -> Any:
        """Return ln P(class) + ln P(row | class), with a column for each of ``classes_``."""
        with suppress(ArithmeticError):
            return self._run(X, "joint")
        return super().predict_joint_log_proba(X)  # type: ignore[misc]


def dense(X: Any, kinds: str, dtype: type) -> NDArray[Any]:
    """An array or a pandas frame of one of the ``kinds`` of value, as a contiguous array."""
    if hasattr(X, "iloc") and X.ndim == 2:
        require(all(isinstance(each, np.dtype) and each.kind in kinds for each in X.dtypes))
        X = X.to_numpy()
    require(type(X) in (np.ndarray, np.memmap) and X.ndim == 2 and X.size)
    require(X.dtype.kind in kinds and (X.dtype.kind != "f" or X.dtype.itemsize == 8))
    array: NDArray[Any] = np.require(X, dtype, ("A", "F" if X.flags.f_contiguous else "C"))
    return array


def flat(table: Any, shape: tuple[int, ...], order: Any = "C") -> Floats:
    """A fitted attribute, which the user may have replaced."""
    require(type(table) in (np.ndarray, np.memmap) and table.shape == shape)
    require(table.dtype == np.float64 and table.flags.aligned)
    return table.ravel(order)  # type: ignore[no-any-return]


def class_sizes(labels: "_Labels") -> Floats:
    codes, places, class_count, weights = labels
    sizes = np.zeros(class_count)
    np.add.at(sizes, places, np.bincount(codes, weights, len(places)))
    return sizes


def _factorize(y: Any) -> tuple[NDArray[np.uint32], NDArray[Any]]:
    """Codes, and the distinct labels that they index."""
    dtype = None
    if type(y) is not list:
        # scikit-learn makes floats of pandas's nullable numbers.
        require(getattr(getattr(y, "dtype", None), "numpy_dtype", np.dtype(str)).kind not in "biuf")
        require(hasattr(y, "__array__") and (y := np.asarray(y)).ndim == 1 and y.size)
        dtype = y.dtype
        if dtype.kind in "biuf" and -1 <= (least := y.min().item()) <= y.max().item() < 1 << 16:
            wholes, first = y.astype(np.intp, copy=False), min(int(least), 0)
            require(dtype.kind != "f" or (wholes == y).all())
            wholes = wholes - first if first else wholes
            present = np.flatnonzero(np.bincount(wholes))
            numbers = np.zeros(present[-1] + 1, np.uint32)
            numbers[present] = np.arange(len(present))
            codes = numbers[wholes] if len(present) < len(numbers) else wholes.astype(np.uint32)
            return codes, (present + first).astype(dtype)
        y = y.tolist()
    codes, distinct = _backend.engine.factorize(y)
    kinds = set(map(type, distinct))
    require(len(kinds) == 1 and issubclass(*kinds, (str, int, np.integer)))  # type: ignore[call-arg]
    labels = np.array(distinct, dtype)
    require(labels.dtype != object or issubclass(*kinds, str))  # type: ignore[call-arg]
    return codes, labels


def _places(labels: list[Any], classes: NDArray[Any]) -> list[int]:
    known = {label: place for place, label in enumerate(classes.tolist())}
    if strangers := [label for label in dict.fromkeys(labels) if label not in known]:
        raise ValueError(
            f"The target labels {strangers!r:.200} in y do not exist in the initial classes "
            f"{list(known)!r:.200}; list every class in the first call to partial_fit"
        )
    return [known[label] for label in labels]


def _weights(given: Any, rows: int) -> Floats | None:
    if given is None:
        return None
    require(isinstance(given, list) or hasattr(given, "__array__"))
    weights = np.asarray(given)
    require(weights.shape == (rows,) and weights.dtype.kind in "biuf")
    require(weights.min() >= 0 and 0 < weights.max() < np.inf)
    return np.array(weights, np.float64)
