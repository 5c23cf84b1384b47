"""The Python values that a cell of a table may hold."""

import datetime
import enum
import sys
from numbers import Complex, Integral, Number
from typing import Any

import numpy as np

from nbfast._values.labels import is_missing

_EPOCH = datetime.datetime(1970, 1, 1, tzinfo=datetime.UTC)
_SECOND = np.timedelta64(1, "s")


def is_date(value: object) -> bool:
    return isinstance(value, datetime.date | np.datetime64) and as_cell(value, 0) is not None


def seconds(times: Any) -> Any:
    """NumPy dates or durations as floats. Not-a-time is NaN."""
    return (times - np.datetime64(0, "s") if times.dtype.kind == "M" else times) / _SECOND


def as_cell(value: Any, row: int) -> str | bytes | int | float | None:
    """A text, a number, or None if the value is missing. Times become seconds."""
    if isinstance(value, str | bytes) or (type(value) is int and abs(value) < 2**127):
        return value
    if is_missing(value):
        return None
    if isinstance(value, np.datetime64 | np.timedelta64):
        return None if np.isnat(value) else float(seconds(value))
    is_decimal = isinstance(value, Number) and not isinstance(value, Complex)
    if isinstance(value, Integral | np.bool_) or (is_decimal and _is_whole(value)):
        if abs(whole := int(value)) < 2**127:
            return whole
        return float(whole) if abs(whole) <= sys.float_info.max else None
    if isinstance(value, Number) and not isinstance(value, complex | np.complexfloating):
        return float(value)  # type: ignore[arg-type]
    if isinstance(value, datetime.timedelta):
        return value.total_seconds()
    if isinstance(value, datetime.time):
        value = datetime.datetime.combine(_EPOCH, value, datetime.UTC)
    elif isinstance(value, datetime.date) and not isinstance(value, datetime.datetime):
        value = datetime.datetime.combine(value, datetime.time())
    if isinstance(value, datetime.datetime):
        aware = value if value.tzinfo else value.replace(tzinfo=datetime.UTC)
        return (aware - _EPOCH).total_seconds()
    if is_nested(value) or str(value) == object.__repr__(value):
        raise TypeError(f"row {row} has a {type(value).__name__}, not a text, a number or a date")
    return str(value)  # an enum, an interval, a UUID


def is_nested(value: object) -> bool:
    return hasattr(value, "__len__") and not isinstance(value, str | bytes | enum.Enum)


def _is_whole(decimal: Any) -> bool:
    return bool(decimal.is_finite() and decimal == decimal.to_integral_value())
