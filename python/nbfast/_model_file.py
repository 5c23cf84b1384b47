"""What a model file holds, as ``docs/model-file.md`` describes it."""

import io
import json
import os
import zipfile
from collections.abc import Callable, Iterable
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from . import _archive, _backend
from ._decision import LiveOptions
from ._errors import ModelFileError
from ._labels import Classes, Label, as_label
from ._learned import Learned
from ._text_options import TextOptions
from ._text_schema import TextSchema

FORMAT_VERSION = 1
#: The version of the tokenizers' rules, on which the stored features depend.
TOKENIZER_VERSION = 1

_MAX_HEADER_BYTES = 256 << 20
_MAX_FEATURES, _MAX_CELLS = 2**30, 2**31

Params = dict[str, Any]


def save(path: str | os.PathLike[str], learned: Learned, live: LiveOptions) -> None:
    if learned.schema.tokenize is not None:
        raise ValueError(
            "a callable tokenizer cannot go into a model file, which holds no code; "
            "use pickle, or tokenizer='unicode' or 'sklearn'"
        )
    arrays = _to_arrays(learned, live)
    _archive.replace_file(path, lambda file: _archive.write(file, arrays))


def to_bytes(learned: Learned, live: LiveOptions) -> bytes:
    file = io.BytesIO()
    _archive.write(file, _to_arrays(learned, live))
    return file.getvalue()


def load(path: str | os.PathLike[str]) -> tuple[Learned, Params]:
    name = os.fspath(path)
    with open(name, "rb") as file:
        return _read(file, repr(name), None)


def from_bytes(
    data: bytes, tokenizer: Callable[[str], Iterable[str]] | None
) -> tuple[Learned, Params]:
    return _read(io.BytesIO(data), "the pickled model", tokenizer)


def _to_arrays(learned: Learned, live: LiveOptions) -> dict[str, NDArray[Any]]:
    options: Params = {**learned.schema.options._asdict(), **live._asdict()}
    del options["n_jobs"]  # it belongs to the machine
    if callable(options["tokenizer"]):
        options["tokenizer"] = None
    for name, value in options.items():
        if isinstance(value, dict):  # JSON's keys can only be strings
            options[name] = sorted(value.items(), key=repr)
    header = {
        "format": "nbfast",
        "version": FORMAT_VERSION,
        "tokenizer_version": TOKENIZER_VERSION,
        "model": "text",
        "classes": learned.classes.labels,
        "options": options,
    }
    text = json.dumps(header, sort_keys=True, default=lambda label: {"hex": label.hex()}).encode()
    if len(text) > _MAX_HEADER_BYTES:
        raise ValueError("the labels and options are over the limit of 256 MB for a model file")
    arrays = learned.counts.to_arrays()
    for name in ("cell_fractions", "class_fractions"):
        if not arrays[name].any():
            arrays[name] = arrays[name][:0]
    return {"header": np.frombuffer(text, np.uint8), **dict(sorted(arrays.items()))}


def _read(
    file: IO[bytes], name: str, tokenizer: Callable[[str], Iterable[str]] | None
) -> tuple[Learned, Params]:
    try:
        reader = _archive.Reader(file)
        header = json.loads(reader.read("header", _MAX_HEADER_BYTES).tobytes())
        _check_versions(header, name)
        params = _params(header["options"], tokenizer)
        schema = TextSchema(TextOptions.check(params))
        LiveOptions.check(params)
        labels = [_label(label) for label in header["classes"]]
        classes = Classes(labels)
        _require(labels and list(classes.labels) == labels, "its classes are not in order")
        arrays = _read_counts(reader, len(classes), schema.frequencies)
        counts = _backend.engine.Counts.from_arrays(arrays, schema.frequencies)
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
    return Learned(schema, classes, counts), params


def _require(condition: object, problem: str) -> None:
    if not condition:
        raise ValueError(problem)


def _check_versions(header: Any, name: str) -> None:
    _require(header["format"] == "nbfast", "its header names another format")
    for key, newest in (("version", FORMAT_VERSION), ("tokenizer_version", TOKENIZER_VERSION)):
        _require(type(header[key]) is int and header[key] >= 1, f"its {key} is not a version")
        if header[key] > newest:
            raise ModelFileError(
                f"{name} was saved by a newer nbfast: its {key} is {header[key]}, and this one "
                f"reads up to {newest}; upgrade nbfast"
            )
    _require(header["model"] == "text", "it holds an unknown kind of model")


def _label(value: Any) -> Label:
    return bytes.fromhex(value["hex"]) if isinstance(value, dict) else as_label(value)


def _params(options: Any, tokenizer: Callable[[str], Iterable[str]] | None) -> Params:
    params: Params = {**options, "n_jobs": None}
    _require(params.keys() == {*TextOptions._fields, *LiveOptions._fields}, "its options are wrong")
    params["tokenizer"] = tokenizer or params["tokenizer"]
    params["ngram_range"] = tuple(params["ngram_range"])
    for name in ("priors", "class_weight"):
        if isinstance(params[name], list):
            params[name] = {_label(label): number for label, number in params[name]}
    if params["costs"] is not None:
        params["costs"] = {tuple(map(_label, pair)): cost for pair, cost in params["costs"]}
    return params


def _read_counts(
    reader: _archive.Reader, classes: int, frequencies: bool
) -> dict[str, NDArray[Any]]:
    """Read the arrays, each only as large as those before it allow, and check that they agree."""
    arrays: dict[str, NDArray[Any]] = {}

    def read(name: str, length: int, zero_if_empty: bool = False) -> NDArray[np.uint64]:
        array = reader.read(name, 8 * length)
        if zero_if_empty and array.size == 0:
            array = np.zeros(length, np.uint64)
        _require(array.size == length, f"the array {name!r} has the wrong length")
        arrays[name] = array.astype(np.uint64, copy=not array.flags.aligned)
        return arrays[name]

    lengths = reader.read("feature_lengths", 8 * _MAX_FEATURES).astype(np.uint64)
    features = len(lengths)
    _require(lengths.max(initial=0) < 2**32, "a feature is too long")
    text = reader.read("feature_bytes", int(lengths.sum()))
    _require(text.itemsize == 1 and text.size == lengths.sum(), "its features have the wrong size")
    text.tobytes().decode(errors="surrogatepass")
    first_bytes = text[(lengths.cumsum() - lengths)[lengths > 0]]
    _require((first_bytes & 0xC0 != 0x80).all(), "a feature is not UTF-8")
    arrays.update(feature_lengths=lengths, feature_bytes=text)

    occurrences, row_lengths = read("occurrences", features), read("row_lengths", features)
    documents = read("frequencies", features) if frequencies else occurrences
    _require(
        ((documents >= 1) & (row_lengths <= documents) & (documents <= occurrences)).all(),
        "a feature's counts contradict each other",
    )
    _require(row_lengths.max(initial=0) <= classes, "a feature has too many classes")
    cells = int(row_lengths.sum())
    _require(cells < _MAX_CELLS, "it has too many counts")
    cell_classes = read("cell_classes", cells)
    ascends = np.ones(cells + 1, bool)
    ascends[1:-1] = cell_classes[1:] > cell_classes[:-1]
    ascends[row_lengths.cumsum()] = True
    _require(ascends.all() and (cell_classes < classes).all(), "a count has the wrong class")
    _require(
        (read("cell_wholes", cells) | read("cell_fractions", cells, True)).all(), "a count is 0"
    )

    empty = read("class_documents", classes) == 0
    weighs = (read("class_wholes", classes) | read("class_fractions", classes, True)) != 0
    _require(
        not (empty & weighs).any() and not (empty.any() and empty[cell_classes].any()),
        "a class has counts but no documents",
    )
    return arrays
