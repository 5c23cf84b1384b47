"""The table that ``classify`` returns, in the caller's own library."""

import sys
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._labels import Classes

#: Floats, or the numbers of classes with -1 for null.
Columns = Mapping[str, NDArray[Any]]


def table_like(X: Any, columns: Columns, classes: Classes) -> Any:
    for library, build in (("pandas", _pandas), ("polars", _polars), ("pyarrow", _arrow)):
        # The class may be the user's own, derived from the library's.
        if any(kind.__module__.partition(".")[0] == library for kind in type(X).__mro__):
            return build(sys.modules[library], X, columns, classes)
    labels = np.array([*classes.labels, None], object)
    return {
        name: (values if values.dtype.kind == "f" else labels[values]).tolist()
        for name, values in columns.items()
    }


def _pandas(pandas: Any, X: Any, columns: Columns, classes: Classes) -> Any:
    types: dict[Any, str] = {str: "string", bool: "boolean", float: "Float64"}
    kind = "Int64" if classes.array.dtype.kind == "i" else types.get(classes.type, "object")
    labels = pandas.array(list(classes.labels), dtype=kind)
    return pandas.DataFrame(
        {
            name: values if values.dtype.kind == "f" else labels.take(values, allow_fill=True)
            for name, values in columns.items()
        },
        index=X.index if isinstance(X, pandas.Series | pandas.DataFrame) else None,
        copy=False,
    )


def _polars(polars: Any, X: Any, columns: Columns, classes: Classes) -> Any:
    labels = polars.Series([*classes.labels, None])
    return polars.DataFrame(
        {
            name: values if values.dtype.kind == "f" else labels.gather(values)
            for name, values in columns.items()
        }
    )


def _arrow(arrow: Any, X: Any, columns: Columns, classes: Classes) -> Any:
    huge = classes.type is int and classes.array.dtype == object
    labels = arrow.array([*classes.labels, None], arrow.decimal256(76) if huge else None)
    return arrow.table(
        {
            name: values if values.dtype.kind == "f" else labels.take(values % len(labels))
            for name, values in columns.items()
        }
    )
