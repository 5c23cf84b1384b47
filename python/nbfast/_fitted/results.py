"""The table that ``classify`` returns, in the caller's own library."""

import sys
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nbfast import _checks
from nbfast._fitted.label_set_predictor import LabelSetPredictor
from nbfast._fitted.predictor import Predictor
from nbfast._limits import MAX_CLASSES
from nbfast._values.labels import Classes

#: Floats; the numbers of classes, with -1 for null; or lists of labels, with None.
Columns = Mapping[str, NDArray[Any]]


def classify(
    predictor: Predictor,
    X: Any,
    min_confidence: float,
    min_coverage: float,
    top_k: int,
    probabilities: Any,
) -> Any:
    least_confidence = _checks.number("min_confidence", min_confidence, 0, 1)
    least_coverage = _checks.number("min_coverage", min_coverage, 0, 1)
    count = min(_checks.integer("top_k", top_k, 0, MAX_CLASSES), len(predictor.labels))
    if least_confidence and not predictor.calibrated:
        raise ValueError(
            "min_confidence needs a calibrated model, as textbook Naive Bayes is sure of most "
            "of its mistakes; call calibrate(X, y) with rows that it was trained on, or with "
            "others and held_out=True"
        )
    wanted = _wanted(probabilities, predictor.classes)
    found = predictor.classify(predictor.schema.open(X), count, wanted)
    has_lists = isinstance(predictor, LabelSetPredictor)
    predictions: Any = (
        (found.predictions, None) if has_lists else (found.predictions.astype(np.intp), -1)
    )
    is_covered = (found.coverages > 0) & (found.coverages >= least_coverage)
    is_sure = is_covered & (found.confidences >= least_confidence)
    columns: dict[str, NDArray[Any]] = {
        "prediction": np.where(is_sure, *predictions),
        "confidence": found.confidences,
        "coverage": found.coverages,
    }
    for at in range(count):
        columns[f"top_{at + 1}"] = found.top_classes[:, at].astype(np.intp)
        columns[f"top_{at + 1}_confidence"] = found.top_probabilities[:, at].copy()
    for at, place in enumerate(wanted):
        columns[f"p_{predictor.labels[place]!s}"] = found.wanted[:, at].copy()
    return _table_like(X, columns, predictor.classes)


def _wanted(probabilities: Any, classes: Classes) -> list[int]:
    if probabilities is None or isinstance(probabilities, bool | np.bool_):
        return list(range(len(classes))) if probabilities else []
    if isinstance(probabilities, str | bytes) or not isinstance(probabilities, Iterable):
        raise ValueError(
            f"probabilities must be True or a list of labels, such as [{probabilities!r}]"
        )
    return list(dict.fromkeys(classes.place(label, "probabilities") for label in probabilities))


def _table_like(X: Any, columns: Columns, classes: Classes) -> Any:
    def labelled(take: Callable[[Any], Any], lists: Any = np.asarray) -> dict[str, Any]:
        convert = {"f": np.asarray, "i": take, "O": lists}
        return {name: convert[values.dtype.kind](values) for name, values in columns.items()}

    # The class of X may be the user's own, derived from a library's.
    libraries = {kind.__module__.partition(".")[0] for kind in type(X).__mro__}
    with_null = [*classes.labels, None]
    if "pandas" in libraries:
        pandas, types = sys.modules["pandas"], {str: "string", bool: "boolean", float: "Float64"}
        kind = "Int64" if classes.array.dtype.kind == "i" else types.get(classes.type or object)
        labels = pandas.array(list(classes.labels), dtype=kind or "object")
        index = X.index if isinstance(X, pandas.Series | pandas.DataFrame) else None
        return pandas.DataFrame(labelled(partial(labels.take, allow_fill=True)), index, copy=False)
    if "polars" in libraries:
        polars = sys.modules["polars"]
        labels = polars.Series(with_null)
        kind = polars.List(labels.dtype)
        return polars.DataFrame(
            labelled(labels.gather, lambda v: polars.Series(list(v), dtype=kind))
        )
    if "pyarrow" in libraries:
        arrow = sys.modules["pyarrow"]
        is_huge = classes.type is int and classes.array.dtype == object
        labels = arrow.array(with_null, arrow.decimal256(76) if is_huge else None)
        return arrow.table(
            labelled(
                lambda numbers: labels.take(numbers % len(labels)),
                partial(arrow.array, type=arrow.list_(labels.type)),
            )
        )
    return {name: v.tolist() for name, v in labelled(np.array(with_null, object).take).items()}
