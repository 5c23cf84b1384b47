"""What a classifier does, whatever its rows hold: options, learning, predicting, saving."""

import os
import threading
from abc import ABC, abstractmethod
from collections.abc import Mapping
from types import MappingProxyType
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from nbfast import _checks
from nbfast._decision import LiveOptions
from nbfast._errors import NotFittedError
from nbfast._explanation import Explanation
from nbfast._input.labels import Classes, Label
from nbfast._input.targets import Targets, declared_classes
from nbfast._learned import Learned, count
from nbfast._predictor import Predictor
from nbfast._results import classify
from nbfast._schema import Schema
from nbfast._top_features import top_features
from nbfast._tuning.calibrate import calibrate

#: Held to change any model's state or to take a snapshot of it, never while reading input or
#: scoring. There is one for all models so that a fork can wait for it: a child must inherit
#: neither a held lock nor half a change.
_LOCK = threading.RLock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_LOCK.acquire, after_in_parent=_LOCK.release, after_in_child=_LOCK.release
    )

_NO_CLASSES = Classes()


class _State:
    """What a model has learned, and what is derived from that and its options."""

    __slots__ = ("learned", "live", "predictor", "schema")

    def __init__(self) -> None:
        self.learned: Learned | None = None
        # Each of these is None until it is needed, and again when what it comes from changes.
        self.schema: Schema | None = None
        self.live: LiveOptions | None = None
        self.predictor: Predictor | None = None


class Classifier(ABC):
    """The base of the classifiers. It follows scikit-learn's conventions without importing it."""

    _state: _State
    #: The constructor's options and their defaults.
    _defaults: ClassVar[dict[str, Any]]

    def __init_subclass__(cls) -> None:
        cls._defaults = {**getattr(cls, "_defaults", {}), **(cls.__init__.__kwdefaults__ or {})}

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        model = super().__new__(cls)
        model.__dict__["_state"] = _State()
        return model

    @staticmethod
    @abstractmethod
    def _make_schema(params: Mapping[str, Any]) -> Schema:
        """Check the options that decide what is counted."""

    # Options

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
        with _LOCK:
            for name, value in params.items():
                setattr(self, name, value)
        return self

    def __setattr__(self, name: str, value: Any) -> None:
        with _LOCK:
            super().__setattr__(name, value)
            if name in self._defaults:
                self._state.predictor = self._state.live = None
                if name not in LiveOptions._fields:
                    self._state.schema = None

    def __repr__(self) -> str:
        changed = (
            f"{name}={value!r}"
            for name, value in self.get_params().items()
            if repr(value) != repr(self._defaults[name])
        )
        return f"{type(self).__name__}({', '.join(changed)})"

    def _options(self) -> tuple[Schema, LiveOptions]:
        """The current options, checked."""
        state = self._state
        with _LOCK:
            if state.live is None:
                state.live = LiveOptions.check(self.get_params())
            if state.schema is None:
                state.schema = self._make_schema(self.get_params())
            return state.schema, state.live

    def _fitted(self) -> Learned:
        """What the model has learned, provided that its options still describe it."""
        learned = self._learned()
        if self._state.schema is not learned.schema:
            with _LOCK:
                self._check_same(learned.schema.difference(self._options()[0]))
                self._state.schema = learned.schema
        return learned

    def _learned(self) -> Learned:
        if (learned := self._state.learned) is None:
            raise NotFittedError(f"this {type(self).__name__} has learned nothing; call fit first")
        return learned

    @staticmethod
    def _check_same(difference: str | None) -> None:
        if difference:
            raise ValueError(
                f"an option has changed since the model was fitted: {difference}; "
                "call fit again, or set it back"
            )

    def _snapshot(self) -> Learned:
        """What the model has learned, safe from later changes."""
        with _LOCK:
            return self._fitted().copy()

    # Learning

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn from nothing. If this fails or is interrupted, the model is as it was.

        Parameters
        ----------
        X : rows
            From a list, NumPy, pandas, Polars or Arrow, or any iterable, which is read a batch at
            a time.
        y : column of labels
            Strings, bytes, booleans or numbers, all of one kind.
        sample_weight : column of numbers, optional
            How many times each row counts.
        """
        params = self.get_params()
        schema, live = self._make_schema(params), LiveOptions.check(params)
        learned = count(schema, X, y, sample_weight, _NO_CLASSES, None, live.n_jobs)
        if learned is None:
            raise ValueError("X has no rows to learn from")
        learned.schema.finish_fit(learned.counts)
        predictor = Predictor(learned, live)
        state = _State()
        state.learned = learned
        with _LOCK:
            if all(getattr(self, name) is value for name, value in params.items()):
                state.schema, state.live, state.predictor = learned.schema, live, predictor
            self._state = state
        return self

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Learn more rows. The result is the model of one `fit` on all rows so far.

        New features and classes may appear at any time. Given ``classes``, each of them becomes a
        class of the model, and any other label in ``y`` is an error.
        """
        state = self._state
        learned, live = state.learned, state.live
        if learned is None or live is None or state.schema is not learned.schema:
            schema, live = self._options()
            learned = learned and self._fitted()
        known = _NO_CLASSES
        if learned is not None:
            schema, known = learned.schema, learned.classes
        schema.check_additive("partial_fit")
        allowed = None
        if classes is not None:
            allowed = declared_classes(classes)
            known = known.including(allowed.labels)
        if delta := count(schema, X, y, sample_weight, known, allowed, live.n_jobs):
            self._commit(delta)
        return self

    def _commit(self, delta: Learned, subtract: bool = False) -> None:
        """Add counts to the model, or subtract them: wholly, or not at all."""
        with _LOCK:
            state = self._state
            if state.learned is None and not subtract:
                state.learned = delta
                return
            learned = state.learned or self._learned()
            if learned.schema is not delta.schema:
                self._check_same(learned.schema.conflict(delta.schema))
            # Letting go of the predictor lets the counts change in place, unless a call has it.
            state.predictor = None
            counts = learned.counts
            before = counts.class_documents()
            try:
                if subtract:
                    rest = learned.subtract(delta, keep=self._options()[1].labels())
                    state.learned = rest if rest.classes.labels else None
                else:
                    state.learned = (
                        learned if learned.schema.can_subtract else learned.copy()
                    ).add(delta)
            except BaseException:
                # Ctrl-C during the engine's call is raised only once that has finished.
                if counts.class_documents() != before:
                    undo = counts.add if subtract else counts.subtract
                    undo(delta.with_classes(learned.classes).counts)
                raise

    def merge(self, *others: Self) -> Self:
        """Return a new model: the one that training on the rows of all these would give.

        It has this model's options. The others must agree in those that need a new fit to change.
        """
        total = self._snapshot()
        total.schema.check_additive("merge")
        for other in others:
            if not isinstance(other, type(self)):
                raise TypeError(
                    f"merge takes {type(self).__name__} models as separate arguments, "
                    f"not a {type(other).__name__}"
                )
            theirs = other._snapshot()
            if difference := total.schema.conflict(theirs.schema):
                raise ValueError(f"models cannot merge if they differ in {difference}")
            total = total.add(theirs)
        return type(self)(**self.get_params())._holding(total)

    def calibrate(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Make the probabilities match how often the model is right. No likeliest class changes.

        ``X`` and ``y`` are rows that it was trained on, with any weights that they had. A sample
        of them is scored, each row with its own counts left out, and identical texts together.
        The calibration is saved with the model, and lasts until the next `fit`.
        """
        with _LOCK:
            state, learned, live = self._state, self._snapshot(), self._options()[1]
        sample = learned.schema.sample(X, y, sample_weight, learned.classes, live.n_jobs)
        calibration = calibrate(learned, live, sample)
        with _LOCK:
            if now := state.learned:  # a new fit has a state of its own
                now.adjustments = now.adjustments._replace(calibration=calibration)
                state.predictor = None
        return self

    def _holding(self, learned: Learned) -> Self:
        """Give a new model what was learned under its options."""
        self._state.learned, self._state.schema = learned, learned.schema
        return self

    # Predicting

    @property
    def classes_(self) -> NDArray[Any]:
        """The labels, sorted: the order of the columns of `predict_proba`."""
        return self._learned().classes.array.copy()

    @property
    def class_count_(self) -> NDArray[np.float64]:
        """The rows learned of each class, each counting as its sample weight."""
        with _LOCK:
            return np.array(self._learned().counts.class_weights())

    @property
    def calibrated_(self) -> bool:
        """Whether `calibrate` or `nbfast.tune` has calibrated the model."""
        return self._learned().adjustments.calibration is not None

    @property
    def metadata(self) -> Mapping[str, str]:
        """Strings of your own that a fitted model is saved with. Assign a dict to change them."""
        return MappingProxyType(self._learned().adjustments.metadata)

    @metadata.setter
    def metadata(self, notes: Mapping[str, str]) -> None:
        learned = self._learned()
        learned.adjustments = learned.adjustments._replace(
            metadata=_checks.texts("metadata", notes)
        )

    def _predictor(self) -> Predictor:
        if (predictor := self._state.predictor) is None:
            with _LOCK:
                state = self._state
                predictor = Predictor(self._fitted(), state.live or self._options()[1])
                state.predictor = predictor
        return predictor

    def predict(self, X: Any) -> NDArray[Any]:
        """Return the label of each row: the likeliest or, given ``costs``, the cheapest."""
        return self._predictor().predict(X)

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """Return P(class | row), with a column for each of `classes_`."""
        return self._predictor().scores(X, "probability")

    def predict_log_proba(self, X: Any) -> NDArray[np.float64]:
        """Return ln P(class | row), with a column for each of `classes_`."""
        return self._predictor().scores(X, "log_probability")

    def predict_joint_log_proba(self, X: Any) -> NDArray[np.float64]:
        """Return ln P(class) + ln P(row | class), with a column for each of `classes_`."""
        return self._predictor().scores(X, "joint")

    def predict_one(self, x: Any) -> Label:
        """Return the label of one row, as a plain Python value."""
        predictor = self._state.predictor or self._predictor()
        if type(x) is str and (decide := predictor.decide_one):
            return predictor.labels[decide(x)]
        return predictor.predict_one(x)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the share of rows for which `predict` gives the label in ``y``."""
        predictor = self._predictor()
        rows = predictor.schema.open(X)
        targets = Targets(rows.length, y, sample_weight, predictor.classes)
        right = total = 0.0
        for decisions in predictor.decisions(rows):
            truth, weights = predictor.truths(targets, len(decisions))
            hits = truth == decisions
            right += np.count_nonzero(hits) if weights is None else weights[hits].sum()
            total += len(hits) if weights is None else weights.sum()
        targets.finish()
        if total == 0:
            raise ValueError("there is nothing to score: X has no rows, or none has any weight")
        return float(right / total)

    def classify(
        self, X: Any, *, min_confidence: float = 0.0, min_coverage: float = 0.0, top_k: int = 0
    ) -> Any:
        """Return a table with each row's ``prediction``, ``confidence`` and ``coverage``.

        The table is of the library of ``X`` (pandas, Polars or PyArrow), or else a dict of lists.
        ``coverage`` is the share of the row's features, or cells, that the model knows.

        Parameters
        ----------
        min_confidence, min_coverage : float
            The prediction is null below either, and where the model knows nothing of the row.
            ``min_confidence`` needs `calibrate`.
        top_k : int
            Add the columns ``top_1``, ``top_1_confidence``, ... for this many of the likeliest
            classes, or for all if there are fewer.
        """
        return classify(self._predictor(), X, min_confidence, min_coverage, top_k)

    # Explaining

    def explain(self, x: Any) -> Explanation:
        """Return why one row gets its label rather than the likeliest other one."""
        return self._predictor().explain(x)

    def top_features(self, n: int = 10) -> dict[Label, list[tuple[str, float]]]:
        """Return for each class the ``n`` features that speak most for it, with their log-odds.

        The log-odds are of the feature in the class against all others, in the training rows.
        They are pulled towards zero for a feature that was seldom seen.
        """
        n, learned = _checks.integer("n", n, 1, 2**31), self._snapshot()
        columns = learned.schema.feature_counts(learned.counts, self._options()[1])
        found = top_features(columns, len(learned.classes), n)
        return dict(zip(learned.classes.labels, found, strict=True))

    # Saving

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model to a file that `nbfast.load` reads.

        The file appears whole or not at all, and an old one stays until then.
        """
        from nbfast._saving import model_file

        with _LOCK:
            learned, live = self._snapshot(), self._options()[1]
        for label, option in live.labels().items():  # or the file could not predict
            learned.classes.place(label, option)
        model_file.save(path, learned, live)

    def __getstate__(self) -> dict[str, Any]:
        from nbfast._saving import model_file

        with _LOCK:
            state = self._state
            attributes = {name: value for name, value in vars(self).items() if name != "_state"}
            if state.learned is None:
                return {"attributes": attributes}
            learned, current = state.learned.copy(), state.schema is state.learned.schema
        try:
            live = LiveOptions.check(attributes)
        except ValueError:  # the attributes keep the bad option, for the copy to report
            live = LiveOptions.check(self._defaults)
        return {
            "attributes": attributes,
            "file": model_file.to_bytes(learned, live),
            "tokenizers": learned.schema.tokenizers(),
            "current": current,
        }

    def __setstate__(self, pickled: dict[str, Any]) -> None:
        from nbfast._saving import model_file

        vars(self).update(pickled["attributes"])
        if "file" in pickled:
            learned, _ = model_file.from_bytes(pickled["file"], pickled["tokenizers"])
            self._state.learned = learned
            self._state.schema = learned.schema if pickled["current"] else None

    # scikit-learn's protocol

    def __sklearn_is_fitted__(self) -> bool:
        return self._state.learned is not None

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
