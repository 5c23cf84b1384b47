"""``nbfast train``."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain
from tempfile import TemporaryFile
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from nbfast import TableClassifier, TextClassifier, tune
from nbfast._bayes.sample import Sample
from nbfast.cli._batch import Batch, loose, matches
from nbfast.cli._examples import Examples, Model, are_dates, used_columns
from nbfast.cli._messages import counted, say
from nbfast.cli._source import Source

#: About the most rows, and bytes of them, that ``--tune`` tunes on.
TUNED_ROWS, TUNED_BYTES = 300_000, 20 << 20
#: The most text that is held to calibrate on, and the most categories that are compared.
_SAMPLED_TEXT, _COMPARED = 8 << 20, 20_000
#: An update with fewer rows than this keeps the calibration that the model has.
_RECALIBRATED_ROWS = 1000

Labelled = tuple[dict[Any, Any], Any]


class Plan(NamedTuple):
    label: str
    text: str | None
    #: For a table: the kinds that were given.
    columns: dict[str, str]
    #: The library's options that were given.
    options: dict[str, Any]
    decimal: str | None


def train(source: Source, plan: Plan, earlier: Model | None, tuned: bool) -> Model:
    if earlier:
        examples = Examples.of(earlier, plan.text, plan.decimal)
    else:
        examples = Examples({plan.text: "text"} if plan.text else {}, bool(plan.text), plan.decimal)
    examples.ask(source, plan.label)
    if not earlier and not plan.text:
        source.others = True
        source.wanted += [name for name, kind in plan.columns.items() if kind != "ignore"]
    given: dict[str, str] = {}

    def labelled() -> Iterator[Labelled]:
        for batch in source:
            if not examples.kinds:
                given.update(_settle(examples, batch, plan))
            rows, labels = examples.labelled(batch, plan.label, source)
            if len(labels):
                yield rows, labels

    batches = labelled()
    if (first := next(batches, None)) is None:
        raise ValueError(f"there are no rows with a label in {plan.label!r} to learn from")
    options = _with_typed_labels(plan.options, examples)
    model = earlier or (TextClassifier() if plan.text else TableClassifier(columns=given or None))
    model.set_params(**options)
    if is_new_table := not earlier and not plan.text:
        model.partial_fit(*first)
        examples.kinds = dict(used_columns(model, None))
        examples.ask(source, plan.label)
        first = {name: first[0][name] for name in examples.kinds}, first[1]
        say(f"columns: {_kinds(model, given)}")

    categories = {
        name: set[Any]() for name, kind in examples.kinds.items() if kind == "categorical"
    }
    seen = 0

    def pairs() -> Iterator[tuple[Any, Any]]:
        nonlocal seen
        for rows, labels in chain([first], batches):
            seen += len(labels)
            for name, values in categories.items():
                values.update(
                    rows[name].unique().drop_null()[: _COMPARED - len(values)].to_pylist()
                )
            yield examples.X(rows), labels

    if options.get("weighting") == "tfidf" and not earlier:
        X, y = map(pa.chunked_array, zip(*pairs(), strict=True))
        model = tune(X, y, **options) if tuned else model.fit(X, y).calibrate(X, y)
    elif tuned:
        model = _tuned(pairs(), options)
    else:
        sample = _learn(model, pairs(), int(is_new_table))
        if (
            not earlier
            and (text := model._model()).schema.text
            and not text.totals.feature_count(None)
        ):
            raise ValueError(f"the texts in {plan.text!r} have no tokens to learn from")
        if not (earlier and earlier.calibrated_ and seen < _RECALIBRATED_ROWS):
            model._calibrate_on(sample)
    names = {"label": plan.label} | ({"text": plan.text} if plan.text else {})
    model.metadata = {**names, **model.metadata}
    _point_out_lookalikes(plan.label, model.classes_)
    for name, values in categories.items():
        _point_out_lookalikes(name, sorted(values, key=str))
    say(f"learned {counted(seen, 'row')}; the model has {counted(len(model.classes_), 'class')}")
    return model


def _learn(model: Model, batches: Iterable[tuple[Any, Any]], learned: int) -> Sample:
    """Learn all but the first ``learned`` batches, and return a sample of them all."""
    sample = None
    for number, (X, y) in enumerate(batches):
        counted = (model if number < learned else model.partial_fit(X, y))._model()
        sample = sample or Sample(counted.schema, model._options()[1].n_jobs, _SAMPLED_TEXT)
        sample.read(X, y, None, counted.classes)
    assert sample
    return sample


def _settle(examples: Examples, batch: Batch, plan: Plan) -> dict[str, str]:
    """Give the examples the columns of a new table, and return the kinds that are not inferred."""
    names = [name for name in batch.table.column_names if name != plan.label]
    given = {name: "ignore" for name in names if are_dates(batch.table[name])}
    for name, kind in plan.columns.items():
        if not (found := matches(name, names)):
            raise ValueError(f"{batch.file} has no column {name!r}; it has {names!r:.300}")
        given[names[found[0]]] = kind
    examples.kinds = {name: given.get(name) for name in names if given.get(name) != "ignore"}
    if not examples.kinds:
        raise ValueError(f"{batch.file} has no column to learn from beside {plan.label!r}")
    return given


def _kinds(model: Any, given: dict[str, str]) -> str:
    kinds = model.columns_ | given
    unnamed = [name for name in kinds if name.startswith("Unnamed: ") and kinds[name] == "ignore"]
    return ", ".join(f"{name}={kind}" for name, kind in kinds.items() if name not in unnamed)


def _with_typed_labels(options: dict[str, Any], examples: Examples) -> dict[str, Any]:
    def typed(key: Any) -> Any:
        if isinstance(key, tuple):
            return tuple(map(typed, key))
        if (label := examples.typed(key)) is None:
            raise ValueError(f"an option names {key!r}, but the labels are {examples.label_type}")
        return label

    return {
        name: {typed(key): n for key, n in value.items()} if isinstance(value, dict) else value
        for name, value in options.items()
    }


def _tuned(batches: Iterable[tuple[Any, Any]], options: dict[str, Any]) -> Model:
    """Tune on rows from all over the input, which may be sorted by label, and learn the rest."""
    with TemporaryFile() as file:
        sizes, rows = [], 0
        for texts, labels in batches:
            batch = pa.record_batch([texts.cast(pa.binary()), labels], ["text", "label"])
            sizes.append(file.write(batch.serialize()))
            rows, schema = rows + len(batch), batch.schema
        share = min(TUNED_ROWS / rows, TUNED_BYTES / sum(sizes))

        def part(chosen: bool) -> Iterator[Any]:
            file.seek(0)
            random = np.random.default_rng(0)
            for size in sizes:
                batch = pa.ipc.read_record_batch(pa.py_buffer(file.read(size)), schema)
                yield batch.filter((random.random(len(batch)) < share) == chosen)

        model = tune(*pa.Table.from_batches(part(True)).columns, **options)
        if share < 1:
            batches = (batch.columns for batch in chain(part(True), part(False)))
            model._calibrate_on(_learn(model, batches, len(sizes)))
    chosen = (f"{name}={values[0]}" for name, values in model.tuning_.items() if name != "score")
    say(f"chose {', '.join(chosen)}")
    return model


def _point_out_lookalikes(column: Any, labels: Iterable[Any]) -> None:
    seen: dict[str, Any] = {}
    for label in labels:
        key = re.sub(r"\.0*$", "", loose(str(label)))
        if seen.setdefault(key, label) != label:
            return say(f"{seen[key]!r} and {label!r} in {column!r} look alike, but count as two")
    return None
