"""From a batch of a file to what a model takes: its texts or cells, and its labels."""

import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from nbfast import TableClassifier, TextClassifier
from nbfast._terms.kinds import spell_dates
from nbfast._terms.numeric import NumericTerm
from nbfast._terms.schema import TERMS
from nbfast.cli._batch import Batch, plain
from nbfast.cli._numbers import Numbers, are_numbers
from nbfast.cli._source import Source

Model = TextClassifier | TableClassifier

_NUMERIC = [kind for kind, term in TERMS.items() if issubclass(term, NumericTerm)]
#: A whole number that is written as a fraction.
_WHOLE = r"^(-?\d+)\.0+$"


def used_columns(model: Model, text: str | None) -> dict[Any, str]:
    """The kind of each column that a fitted model reads. ``text`` names a text model's."""
    if isinstance(model, TextClassifier):
        return {text or model.metadata.get("text", "text"): "text"}
    return {name: kind for name, kind in model.columns_.items() if kind != "ignore"}


def _by_value(column: Any, convert: Any) -> Any:
    """Converts each distinct value once."""
    encoded = column.dictionary_encode()
    converted = convert(encoded.dictionary)
    return column if converted.equals(encoded.dictionary) else converted.take(encoded.indices)


def _tidy(texts: Any) -> Any:
    """Without what an editor does not show. Nothing at all is null."""
    texts = pc.utf8_trim_whitespace(texts)
    if not pc.all(pc.string_is_ascii(texts), min_count=0).as_py():
        from unicodedata import normalize  # PyArrow's does not compose

        texts = pa.array([normalize("NFC", text) for text in texts.to_pylist()], pa.string())
    return pc.if_else(pc.equal(texts, ""), None, texts)


def _categories(texts: Any) -> Any:
    """Spelled as typed formats give them: true is the category 1, and 3.0 the category 3."""
    texts = pc.replace_substring_regex(_tidy(texts), _WHOLE, r"\1")
    truth = pc.index_in(pc.utf8_lower(texts), pa.array(["false", "true"]))
    return pc.coalesce(truth.cast(pa.string()), texts)


class Examples:
    """``kinds`` has the columns that a model reads. None is a kind yet to be inferred."""

    def __init__(self, kinds: Mapping[Any, str | None], is_text: bool, decimal: str | None) -> None:
        self.kinds, self.is_text = dict(kinds), is_text
        self._numbers = Numbers(decimal)
        #: The type of the model's labels, once that is known.
        self.label_type: Any = None
        self._spellings: dict[str, str] = {}

    @classmethod
    def of(cls, model: Model, text: str | None, decimal: str | None) -> "Examples":
        examples = cls(used_columns(model, text), isinstance(model, TextClassifier), decimal)
        examples.label_type = pa.array(model.classes_.tolist()).type
        examples._spellings = {_canonical(label): str(label) for label in model.classes_}
        return examples

    def ask(self, source: Source, label: str | None) -> None:
        """Tell a source what to look for."""
        source.wanted = [*map(str, self.kinds), *filter(None, [label])]
        source.text, source.label = next(iter(self.kinds)) if self.is_text else None, label

    def rows(self, batch: Batch) -> dict[Any, Any]:
        columns, numeric = {}, {}
        for name, kind in self.kinds.items():
            present = str(name) in batch.table.column_names  # a key of JSON Lines may not be
            columns[name] = column = plain(
                batch.table[str(name)] if present else pa.nulls(len(batch.table))
            )
            if kind and pa.types.is_nested(column.type):
                batch.refuse(column.is_valid(), str(name), "is not a text or a number")
            if column.type != pa.string():
                if kind == "text" and not pa.types.is_binary(column.type):
                    columns[name] = column.cast(pa.string())
            elif kind in _NUMERIC or (kind is None and are_numbers(column)):
                numeric[str(name)] = column
            elif kind != "text":
                columns[name] = _by_value(column, _categories)
            elif not self.is_text:
                columns[name] = pc.if_else(pc.equal(column, ""), None, column)
        floats = self._numbers.read(batch, numeric)
        return {name: floats.get(str(name), column) for name, column in columns.items()}

    def X(self, rows: Mapping[Any, Any]) -> Any:
        return next(iter(rows.values())) if self.is_text else rows

    def labelled(self, batch: Batch, name: str, source: Source) -> tuple[dict[Any, Any], Any]:
        """The rows that have a label, and those labels."""
        labels = plain(batch.table[name])
        if pa.types.is_nested(labels.type):
            batch.refuse(labels.is_valid(), name, "is not one label")
        if labels.type == pa.string():
            labels = _by_value(labels, _tidy)
        if lacking := pc.sum(missing := labels.is_null(nan_is_null=True)).as_py():
            source.skipped["row", " with no label"] += lacking
            batch, labels = batch.filter(kept := pc.invert(missing)), labels.filter(kept)
        if len(labels):
            is_plain = pa.types.is_primitive(labels.type) and not pa.types.is_temporal(labels.type)
            self.label_type = (
                self.label_type or pa.array(labels[:1].to_pylist() if is_plain else [""]).type
            )
            labels = self._conformed(batch, name, labels)
        return self.rows(batch), labels

    def _conformed(self, batch: Batch, name: str, labels: Any) -> Any:
        """A model's labels are of one type, though its files may be of several formats."""
        encoded, found = labels.dictionary_encode(), []
        for place, label in enumerate(encoded.dictionary.to_pylist()):
            if (typed := self.typed(label)) is None:
                problem = f"is not of the other labels' type, {self.label_type}"
                batch.refuse(pc.equal(encoded.indices, place), name, problem)
            found.append(typed)
        return pa.array(found, self.label_type).take(encoded.indices)

    def typed(self, label: Any) -> Any:
        """The label in the model's type, or None if that would change it, as from 007 to 7."""
        if self.label_type == pa.string():
            text = self._spellings.setdefault(_canonical(label), str(label))
            return label if isinstance(label, str) else text
        if isinstance(label, bytes):
            return label
        with suppress(pa.ArrowException):
            typed = pa.scalar(_canonical(label)).cast(self.label_type).as_py()
            if isinstance(typed, float | bytes) or _canonical(typed) == _canonical(label):
                return typed
        return None


def _canonical(label: Any) -> str:
    """What a label has in common with itself in a file of another format."""
    text = re.sub(_WHOLE, r"\1", str(label))
    return text.lower() if text.lower() in ("true", "false") else text


def are_dates(column: Any) -> bool:
    if (column := plain(column)).type != pa.string():
        return False
    return spell_dates(column.filter(pc.not_equal(column, ""))[:1000].to_pylist())
