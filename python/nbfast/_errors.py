"""The exceptions of nbfast's own."""


class NotFittedError(ValueError, AttributeError):
    """The model has learned nothing yet."""


class ModelFileError(ValueError):
    """A file is not a model that this version of nbfast can read."""
