"""From a model file to a classifier."""

import os

from nbfast._table.classifier import TableClassifier
from nbfast._table.schema import ColumnSpec, TableSchema
from nbfast._text.classifier import TextClassifier


def load(path: str | os.PathLike[str]) -> TextClassifier | TableClassifier:
    """Read a model that ``save`` wrote. It can predict, and go on learning.

    A model file holds only data, so loading one runs no code from it. A file that is damaged, or
    from a newer version of nbfast, raises `ModelFileError`.
    """
    from nbfast._saving import model_file

    learned, params = model_file.load(path)
    if not isinstance(learned.schema, TableSchema):
        return TextClassifier(**params)._holding(learned)
    columns = {name: _as_given(spec) for name, spec in learned.schema.given.items()}
    return TableClassifier(columns=columns or None, **params)._holding(learned)


def _as_given(spec: ColumnSpec) -> str | TextClassifier:
    if spec.text is None or spec.alpha is None:
        return spec.kind
    return TextClassifier(alpha=spec.alpha, **spec.text.options._asdict())
