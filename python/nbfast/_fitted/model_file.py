"""What a model file holds, as ``docs/model-file.md`` describes it."""

import io
import json
import os
import zipfile
from functools import partial
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from nbfast import _checks
from nbfast._checks import require
from nbfast._errors import ModelFileError
from nbfast._fitted.calibration import MAX_SHIFT, Calibration, TemperatureOnly, checked_powers
from nbfast._fitted.label_set_calibration import LabelSetCalibration
from nbfast._fitted.label_set_report import LabelSetReport
from nbfast._fitted.model import Adjustments, Model, Params, Tokenizers
from nbfast._fitted.options import LiveOptions
from nbfast._fitted.report import Report
from nbfast._saving import archive
from nbfast._saving.arrays import Arrays
from nbfast._saving.files import replace_file
from nbfast._values.labels import Classes, Label, as_label

#: The newest version. A file has the oldest that can hold its model, so older releases open more.
FORMAT_VERSION = 2
#: The version of the tokenizers' rules, on which the stored features depend.
TOKENIZER_VERSION = 1

_MAX_HEADER_BYTES = 256 << 20


def save(path: str | os.PathLike[str], model: Model, live: LiveOptions) -> None:
    if model.schema.tokenizers():
        raise ValueError(
            "a callable tokenizer cannot go into a model file, which holds no code; "
            "use pickle, or tokenizer='unicode' or 'sklearn'"
        )
    arrays = _to_arrays(model, live)
    replace_file(path, lambda file: archive.write(file, arrays))


def to_bytes(model: Model, live: LiveOptions) -> bytes:
    file = io.BytesIO()
    archive.write(file, _to_arrays(model, live))
    return file.getvalue()


def _to_arrays(model: Model, live: LiveOptions) -> dict[str, NDArray[Any]]:
    header: Params = {
        "format": "nbfast",
        "version": 1,
        "tokenizer_version": TOKENIZER_VERSION,
        "classes": model.classes.labels,
        **_describe_adjustments(model.adjustments),
        **model.describe(),
    }
    header["options"] |= {name: _as_pairs(getattr(live, name)) for name in model.live_options}
    text = json.dumps(header, sort_keys=True, default=lambda label: {"hex": label.hex()}).encode()
    if len(text) > _MAX_HEADER_BYTES:
        raise ValueError("the labels and options are over the limit of 256 MB for a model file")
    arrays = {"header": np.frombuffer(text, np.uint8)}
    for name, array in sorted(model.to_arrays().items()):
        arrays[name] = array[:0] if name.endswith("fractions") and not array.any() else array
    return arrays


def _as_pairs(value: object) -> object:
    """JSON's keys can only be strings."""
    return sorted(value.items(), key=repr) if isinstance(value, dict) else value


def _from_pairs(value: Any) -> Any:
    return {_label(label): number for label, number in value} if isinstance(value, list) else value


def _describe_adjustments(adjustments: Adjustments) -> Params:
    calibration, report, tuning, metadata = adjustments
    described: Params = {"tuning": tuning and [*tuning.items()], "metadata": metadata}
    if isinstance(calibration, Calibration | LabelSetCalibration):
        described |= {"version": 2, "calibration": calibration.describe()}
    elif calibration:
        numbers = {name: _as_pairs(value) for name, value in calibration._asdict().items()}
        described |= {"offsets": numbers.pop("offsets"), "calibration": numbers}
    described["report"] = report and report._describe()
    return {name: value for name, value in described.items() if value}


def _adjustments(header: Any, params: Params) -> Adjustments:
    calibration: Calibration | LabelSetCalibration | TemperatureOnly | None = None
    has_label_sets = "label_form" in header
    report = tuning = None
    if has_label_sets:
        calibration = LabelSetCalibration.from_description(
            header["calibration"], len(header["classes"])
        )
    elif header["version"] == 1 and {"calibration", "offsets"} & header.keys():
        calibration = _temperature_only(header["calibration"], header.get("offsets", []), params)
    elif entry := header.get("calibration"):
        calibration = Calibration.from_description(entry, list(map(_label, entry["labels"])))
    if "report" in header:
        report = (LabelSetReport if has_label_sets else Report)._from_description(
            header["report"], _label
        )
    if "tuning" in header:
        tuning = {str(name): list(values) for name, values in header["tuning"]}
        tuning["ngram_range"] = list(map(tuple, tuning["ngram_range"]))
    return Adjustments(
        calibration, report, tuning, _checks.texts("metadata", header.get("metadata", {}))
    )


def _temperature_only(entry: Any, offsets: Any, params: Params) -> TemperatureOnly:
    return TemperatureOnly(
        _checks.number("scale", entry["scale"], 1e-20, 1e20),
        *checked_powers(entry["known_power"], entry["margin_power"], entry["knee"]),
        _checks.number("blank", entry["blank"], 1e-6, 1e6),
        LiveOptions.check(params | {"priors": _from_pairs(entry["priors"])}).priors,
        {
            _label(label): _checks.number("an offset", n, -MAX_SHIFT, MAX_SHIFT)
            for label, n in offsets
        },
    )


def read(
    file: IO[bytes], name: str, kinds: list[type[Model]], tokenizers: Tokenizers
) -> tuple[Model, Params]:
    """The model in a file that errors call ``name``, and those of its options that can change."""
    try:
        reader = archive.Reader(file)
        header = json.loads(reader.read("header", _MAX_HEADER_BYTES).tobytes())
        _check_versions(header, name)
        kind = {each.learner: each for each in kinds}.get(header.get("learner", "bayes"))
        if kind is None:
            raise ValueError("it is of an unknown learner")
        require(
            header["version"] > 1 or not {"learner", "label_form"} & header.keys(),
            "its version is wrong",
        )
        require(
            "learner" in header or "label_form" not in header, "it holds an unknown kind of model"
        )
        params, other_options = _live_params(header["options"], kind)
        labels = [_label(label) for label in header["classes"]]
        classes = Classes(labels)
        require(labels and list(classes.labels) == labels, "its classes are not in order")
        model = kind.from_file(header, other_options, tokenizers, classes, partial(Arrays, reader))
        model.adjustments = _adjustments(header, params)
        return model, params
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


def _live_params(options: Any, kind: type[Model]) -> tuple[Params, Params]:
    """The options that act after counting, checked, and the others."""
    others: Params = {**options}
    params = {name: others.pop(name) for name in kind.live_options} | {"n_jobs": None}
    for name in ("priors", "class_weight"):
        params[name] = _from_pairs(params[name])
    if params["costs"] is not None:
        params["costs"] = {tuple(map(_label, pair)): cost for pair, cost in params["costs"]}
    LiveOptions.check(params)
    return params, others
