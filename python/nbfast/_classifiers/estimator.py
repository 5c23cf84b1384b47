"""scikit-learn's conventions for options, without importing it."""

from threading import RLock
from typing import Any, ClassVar, Self

from nbfast._classifiers.locks import new_lock


class Estimator:
    """Each keyword of the constructor is an option, kept as an attribute of that name."""

    #: The options and their defaults.
    _defaults: ClassVar[dict[str, Any]]
    #: Held to change the state or to take a snapshot of it, never while reading input or scoring.
    _lock: "RLock"

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        own = getattr(cls.__init__, "__kwdefaults__", None) or {}
        cls._defaults = {**getattr(cls, "_defaults", {}), **own}

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        model = super().__new__(cls)
        model.__dict__["_lock"] = new_lock()
        return model

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the constructor's options, as they were given."""
        return {name: getattr(self, name) for name in self._defaults}

    def set_params(self, **params: Any) -> Self:
        """Change options. They are checked when the model is next used.

        ``alpha``, ``priors``, ``costs``, ``class_weight`` and ``n_jobs`` take effect on a fitted
        model. The others need a new `fit`.
        """
        if unknown := params.keys() - self._defaults.keys():
            raise ValueError(
                f"{type(self).__name__} has no option {min(unknown)!r}; "
                f"its options are {', '.join(self._defaults)}"
            )
        with self._lock:
            for name, value in params.items():
                setattr(self, name, value)
        return self

    def __repr__(self) -> str:
        changed = (
            f"{name}={value!r}"
            for name, value in self.get_params().items()
            if repr(value) != repr(self._defaults[name])
        )
        return f"{type(self).__name__}({', '.join(changed)})"

    def get_metadata_routing(self) -> Any:
        """Ask for ``sample_weight``, where scikit-learn's metadata routing is turned on."""
        from sklearn.utils.metadata_routing import MetadataRequest

        request = MetadataRequest(owner=type(self).__name__)
        for method in (request.fit, request.partial_fit, request.score):
            method.add_request(param="sample_weight", alias=True)
        request.partial_fit.add_request(param="classes", alias=True)
        return request

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import ClassifierTags, InputTags, Tags, TargetTags

        return Tags(
            estimator_type="classifier",
            target_tags=TargetTags(required=True),
            classifier_tags=ClassifierTags(),
            input_tags=InputTags(one_d_array=True, two_d_array=False, string=True, allow_nan=True),
        )
