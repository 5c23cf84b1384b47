"""From a model file to a classifier."""

import os

from ._text import TextClassifier


def load(path: str | os.PathLike[str]) -> TextClassifier:
    """Read a model that ``save`` wrote. It can predict, and go on learning.

    A model file holds only data, so loading one runs no code from it. A file that is damaged, or
    from a newer version of nbfast, raises `ModelFileError`.
    """
    from . import _model_file

    learned, params = _model_file.load(path)
    return TextClassifier(**params)._holding(learned)
