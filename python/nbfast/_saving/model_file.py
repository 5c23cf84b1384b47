"""What a model file holds, as ``docs/model-file.md`` describes it."""

import io
import json
import os
import zipfile
from collections.abc import Callable, Mapping
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from nbfast import _checks
from nbfast._decision import LiveOptions
from nbfast._errors import ModelFileError
from nbfast._input.labels import Classes, Label, as_label
from nbfast._input.tables import check_name
from nbfast._learned import Adjustments, Learned
from nbfast._limits import MAX_SCALE, MIN_SCALE
from nbfast._saving import archive
from nbfast._saving.arrays import Arrays, require
from nbfast._saving.files import replace_file
from nbfast._table.counts import TableCounts
from nbfast._table.density import Histogram
from nbfast._table.schema import KINDS, ColumnSpec, TableSchema
from nbfast._text.options import TextOptions
from nbfast._text.schema import TextSchema
from nbfast._tuning.temperature import MAX_OFFSET, Calibration, Temperature

FORMAT_VERSION = 1
#: The version of the tokenizers' rules, on which the stored features depend.
TOKENIZER_VERSION = 1

_MAX_HEADER_BYTES = 256 << 20

Params = dict[str, Any]
Tokenizers = Mapping[Any, Callable[[str], Any]]


def save(path: str | os.PathLike[str], learned: Learned, live: LiveOptions) -> None:
    if learned.schema.tokenizers():
        raise ValueError(
            "a callable tokenizer cannot go into a model file, which holds no code; "
            "use pickle, or tokenizer='unicode' or 'sklearn'"
        )
    arrays = _to_arrays(learned, live)
    replace_file(path, lambda file: archive.write(file, arrays))


def to_bytes(learned: Learned, live: LiveOptions) -> bytes:
    file = io.BytesIO()
    archive.write(file, _to_arrays(learned, live))
    return file.getvalue()


def load(path: str | os.PathLike[str]) -> tuple[Learned, Params]:
    name = os.fspath(path)
    with open(name, "rb") as file:
        return _read(file, repr(name), {})


def from_bytes(data: bytes, tokenizers: Tokenizers) -> tuple[Learned, Params]:
    return _read(io.BytesIO(data), "the pickled model", tokenizers)


def _to_arrays(learned: Learned, live: LiveOptions) -> dict[str, NDArray[Any]]:
    options: Params = live._asdict()
    del options["n_jobs"]  # it belongs to the machine
    options = {name: _as_pairs(value) for name, value in options.items()}
    header = {
        "format": "nbfast",
        "version": FORMAT_VERSION,
        "tokenizer_version": TOKENIZER_VERSION,
        "classes": learned.classes.labels,
        "options": options,
        **_describe_adjustments(learned.adjustments),
    }
    if isinstance(schema := learned.schema, TableSchema):
        header.update(
            model="table",
            by_place=schema.by_place,
            columns=_describe_columns(schema.columns or {}),
            given=_describe_columns(schema.given),
        )
    else:
        assert isinstance(schema, TextSchema)
        header.update(model="text", options=options | _describe_text(schema))
    text = json.dumps(header, sort_keys=True, default=lambda label: {"hex": label.hex()}).encode()
    if len(text) > _MAX_HEADER_BYTES:
        raise ValueError("the labels and options are over the limit of 256 MB for a model file")
    arrays = {"header": np.frombuffer(text, np.uint8)}
    for name, array in sorted(learned.counts.to_arrays().items()):
        arrays[name] = array[:0] if name.endswith("fractions") and not array.any() else array
    return arrays


def _as_pairs(value: object) -> object:
    """JSON's keys can only be strings."""
    return sorted(value.items(), key=repr) if isinstance(value, dict) else value


def _from_pairs(value: Any) -> Any:
    return {_label(label): number for label, number in value} if isinstance(value, list) else value


def _describe_adjustments(adjustments: Adjustments) -> Params:
    calibration, offsets, tuning, metadata = adjustments
    described: Params = {
        "offsets": offsets and _as_pairs(offsets),
        "tuning": tuning and [*tuning.items()],
    }
    described["metadata"] = metadata
    if calibration:
        temperature, priors = calibration
        described["calibration"] = temperature._asdict() | {"priors": _as_pairs(priors)}
    return {name: value for name, value in described.items() if value}


def _adjustments(header: Any, params: Params) -> Adjustments:
    calibration, tuning = None, None
    if "calibration" in header:
        numbers = {**header["calibration"]}
        priors = LiveOptions.check(params | {"priors": _from_pairs(numbers.pop("priors"))}).priors
        calibration = Calibration(Temperature(**numbers).checked(), priors)
    if "tuning" in header:
        tuning = {str(name): list(values) for name, values in header["tuning"]}
        tuning["ngram_range"] = list(map(tuple, tuning["ngram_range"]))
    offsets = {
        label: _checks.number("an offset", offset, -MAX_OFFSET, MAX_OFFSET)
        for label, offset in _from_pairs(header.get("offsets", [])).items()
    }
    return Adjustments(
        calibration, offsets, tuning, _checks.texts("metadata", header.get("metadata", {}))
    )


def _describe_text(schema: TextSchema) -> Params:
    return schema.options._asdict() | ({"tokenizer": None} if schema.tokenize else {})


def _describe_columns(columns: Mapping[Any, ColumnSpec]) -> list[Params]:
    return [
        {"name": name, "kind": kind}
        | ({"alpha": alpha, "options": _describe_text(text)} if text and kind == "text" else {})
        for name, (kind, text, alpha) in columns.items()
    ]


def _read(file: IO[bytes], name: str, tokenizers: Tokenizers) -> tuple[Learned, Params]:
    try:
        reader = archive.Reader(file)
        header = json.loads(reader.read("header", _MAX_HEADER_BYTES).tobytes())
        _check_versions(header, name)
        params, other_options = _live_params(header["options"])
        labels = [_label(label) for label in header["classes"]]
        classes = Classes(labels)
        require(labels and list(classes.labels) == labels, "its classes are not in order")
        adjustments = _adjustments(header, params)
        if header["model"] == "table":
            require(not other_options, "its options are wrong")
            table, all_counts = _read_table(reader, header, classes, tokenizers)
            return Learned(table, classes, all_counts, adjustments), params
        require(header["model"] == "text", "it holds an unknown kind of model")
        schema = _text_schema(other_options, tokenizers.get(None))
        counts = Arrays(reader, "", len(classes)).features(schema.frequencies)
        return Learned(schema, classes, counts, adjustments), params | schema.options._asdict()
    except ModelFileError:
        raise
    # What zipfile, NumPy and JSON raise on bad data, and the code above on a header of odd shape.
    except (
        *(zipfile.BadZipFile, EOFError, OSError, RuntimeError, SyntaxError),
        *(ArithmeticError, AttributeError, LookupError, TypeError, ValueError),
    ) as error:
        detail = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise ModelFileError(
            f"{name} is damaged, or is not an nbfast model: {detail!s:.300}"
        ) from error


def _check_versions(header: Any, name: str) -> None:
    require(header["format"] == "nbfast", "its header names another format")
    for key, newest in (("version", FORMAT_VERSION), ("tokenizer_version", TOKENIZER_VERSION)):
        require(type(header[key]) is int and header[key] >= 1, f"its {key} is not a version")
        if header[key] > newest:
            raise ModelFileError(
                f"{name} was saved by a newer nbfast: its {key} is {header[key]}, and this one "
                f"reads up to {newest}; upgrade nbfast"
            )


def _label(value: Any) -> Label:
    return bytes.fromhex(value["hex"]) if isinstance(value, dict) else as_label(value)


def _live_params(options: Any) -> tuple[Params, Params]:
    """The options that act after counting, checked, and the others."""
    others: Params = {**options, "n_jobs": None}
    params = {name: others.pop(name) for name in LiveOptions._fields}
    for name in ("priors", "class_weight"):
        params[name] = _from_pairs(params[name])
    if params["costs"] is not None:
        params["costs"] = {tuple(map(_label, pair)): cost for pair, cost in params["costs"]}
    LiveOptions.check(params)
    return params, others


def _text_schema(options: Params, tokenizer: object) -> TextSchema:
    require(options.keys() == set(TextOptions._fields), "its options are wrong")
    return TextSchema(TextOptions.check(options | {"tokenizer": tokenizer or options["tokenizer"]}))


def _columns(described: list[Params], tokenizers: Tokenizers) -> dict[Any, ColumnSpec]:
    columns = {}
    for column in described:
        name, kind = check_name(column["name"]), _checks.choice("kind", column["kind"], KINDS)
        if kind != "text":
            columns[name] = ColumnSpec.of_kind(kind)
            continue
        if (alpha := column["alpha"]) is not None:
            alpha = _checks.number("alpha", alpha, MIN_SCALE, MAX_SCALE)
        columns[name] = ColumnSpec(
            kind, _text_schema(column["options"], tokenizers.get(name)), alpha
        )
    require(len(columns) == len(described), "a column is listed twice")
    return columns


def _read_table(
    reader: archive.Reader, header: Any, classes: Classes, tokenizers: Tokenizers
) -> tuple[TableSchema, TableCounts]:
    given, columns = (_columns(header[key], tokenizers) for key in ("given", "columns"))
    schema = TableSchema(given, columns, _checks.flag("by_place", header["by_place"]))
    require(schema.used, "it uses no column")
    counts: dict[Any, Any] = {}
    for place, (name, spec) in enumerate(schema.used.items()):
        arrays = Arrays(reader, f"{place}.", len(classes))
        if spec.text:
            counts[name] = arrays.features(spec.text.frequencies)
        else:
            counts[name] = arrays.moments() if spec.kind == "gaussian" else arrays.histogram()
    totals = Arrays(reader, "", len(classes)).features(frequencies=False)
    for column in counts.values():  # so that adding up overflows the totals first, which is checked
        if isinstance(column, Histogram):
            sums = np.bincount(column.cells[:, 1].astype(int), column.cells[:, 2], len(classes))
            limits = np.multiply(totals.class_weights(), 1 + 1e-9)
            require((sums <= limits).all(), "a column has more rows than its table")
    return schema, TableCounts(totals, counts)
