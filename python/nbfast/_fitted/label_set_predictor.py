"""A model that gives each row any number of labels, ready to predict."""

from collections.abc import Iterator, Sequence
from functools import reduce
from operator import add
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nbfast._fitted import label_set_calibration
from nbfast._fitted.calibration_fit import Floats
from nbfast._fitted.explanation import Explanation
from nbfast._fitted.label_set_calibration import LabelSetCalibration, sigmoid
from nbfast._fitted.label_set_report import LabelSetReport, report_on
from nbfast._fitted.model import Adjustments, Model
from nbfast._fitted.options import LiveOptions
from nbfast._fitted.predictor import Classified, Output, Predictor
from nbfast._fitted.sample import MAX_ROWS, MAX_SCORES
from nbfast._input.label_sets import LabelSets, form_of, read_label_sets
from nbfast._input.targets import all_weights, check_length
from nbfast._values.labels import Label, check_same_kind


class LabelSetPredictor(Predictor):
    """The engine gives the raw scores, and each label is then decided on its own."""

    def __init__(self, model: Model, live: LiveOptions, form: str) -> None:
        check_no_priors(live)
        super().__init__(model, live)
        calibration = model.adjustments.calibration
        assert isinstance(calibration, LabelSetCalibration)
        self._calibration, self._form, self.decide_one = calibration, form, None
        with np.errstate(divide="ignore"):
            self._least_log_odds = np.log(calibration.thresholds) - np.log1p(
                -calibration.thresholds
            )

    def _raw_scores(self, batch: Any, size: int) -> Floats:
        return self.score_batch(batch, size, "joint")

    def _log_odds(self, X: object) -> Iterator[Floats]:
        for batch, size in self.batches(self.schema.open(X), len(self.labels)):
            yield self._calibration.log_odds(self._raw_scores(batch, size))

    def scores(self, X: object, output: Output) -> Floats:
        """Here "joint" gives the log-odds."""
        log_odds: Floats = np.concatenate([*self._log_odds(X), np.zeros((0, len(self.labels)))])
        if output == "log_probability":
            logs: Floats = -np.logaddexp(0, -log_odds)
            return logs
        return sigmoid(log_odds) if output == "probability" else log_odds

    def _given(self, log_odds: Floats) -> LabelSets:
        """Each row's labels, the likeliest first."""
        rows, classes = np.divmod(
            np.flatnonzero(log_odds >= self._least_log_odds), len(self.labels)
        )
        order = np.lexsort((-log_odds[rows, classes], rows))
        return LabelSets(np.bincount(rows, minlength=len(log_odds)), classes[order])

    def _as_lists(self, sets: LabelSets) -> list[list[Label]]:
        labels, ends = self.classes.array[sets.classes].tolist(), sets.counts.cumsum().tolist()
        return [labels[start:end] for start, end in zip([0, *ends], ends, strict=False)]

    def predict(self, X: object) -> Any:
        nothing = LabelSets(np.arange(0), np.arange(0))
        sets = LabelSets(
            *map(np.concatenate, zip(nothing, *map(self._given, self._log_odds(X)), strict=True))
        )
        if self._form == "lists":
            return self._as_lists(sets)
        if self._form == "dense":
            return sets.matrix(np.arange(len(sets.counts)), len(self.labels)).astype(np.int64)
        from scipy import sparse

        entries = np.ones(len(sets.classes), np.int64), (sets.entry_rows(), sets.classes)
        return getattr(sparse, self._form)(entries, shape=(len(sets.counts), len(self.labels)))

    def predict_one(self, x: object) -> Any:
        self.schema.check_one(x)
        return self._as_lists(self._given(next(self._log_odds([x]))))[0]

    def _decided(self, log_odds: Floats) -> tuple[Floats, NDArray[np.bool_], Floats]:
        """The probabilities, which labels are given, and the chance that all of a row's are right.

        That chance takes the labels as independent.
        """
        shares, given = sigmoid(log_odds), log_odds >= self._least_log_odds
        return shares, given, np.abs(shares - ~given).prod(axis=1)

    def classify_batch(self, batch: Any, count: int, wanted: Sequence[int]) -> Classified:
        """Its predictions are lists of labels."""
        raw = Classified(*self._scorer.classify(batch, 0, [], self._n_jobs))
        log_odds = self._calibration.log_odds(self._raw_scores(batch, len(raw.known)))
        shares, _, confidences = self._decided(log_odds)
        top = np.argsort(-log_odds if count else log_odds[:, :0], axis=1, kind="stable")[:, :count]
        return raw._replace(
            predictions=np.fromiter(self._as_lists(self._given(log_odds)), object),
            confidences=confidences,
            top_classes=top.astype(np.uint32),
            top_probabilities=np.take_along_axis(shares, top, axis=1),
            wanted=shares[:, wanted],
        )

    def explain(self, x: object, label: Label | None = None) -> Explanation:
        """The log-odds of one label, by default the likeliest, against not having it."""
        self.schema.check_one(x)
        (log_odds,) = next(self._log_odds([x]))
        place = int(log_odds.argmax()) if label is None else self.classes.place(label, "label")
        parts = self._contributions(self.schema.read(self.schema.open([x])), place, None)
        parts = [(name, odds * float(self._calibration.slopes[place])) for name, odds in parts]
        baseline = float(log_odds[place]) - sum(odds for _, odds in parts)
        return Explanation(self.labels[place], f"not {self.labels[place]!s}", baseline, parts)

    def _labelled(
        self, X: Any, y: Any, sample_weight: Any
    ) -> Iterator[tuple[list[Label], Floats, Any, Floats, Any]]:
        """For each batch: the model's classes and then any other labels; and by row, the raw
        scores, whether it has each label, its weight, and whether the model knows anything of it.
        """
        form, y = form_of(y, self._form == "lists")
        if form is None:
            raise TypeError(
                "this model gives several labels to a row, so y must have a list for each"
            )
        classes, sets = read_label_sets(y, form)
        if form != "lists" and len(classes) != len(self.labels):
            raise ValueError(
                f"y has {len(classes)} columns, but the model has {len(self.labels)} classes"
            )
        labels = list(self.labels)
        if form == "lists" and classes.labels:
            check_same_kind(classes.labels[0], labels[0])
            numbers = dict(self.classes.places)
            places = np.array([numbers.setdefault(label, len(numbers)) for label in classes.labels])
            labels, sets = list(numbers), sets._replace(classes=places[sets.classes])
        rows, weights = self.schema.open(X), all_weights(sample_weight, len(sets.counts))
        check_length(len(weights) if rows.length is None else rows.length, len(weights))
        for batch, size in self.batches(rows, len(labels)):
            if rows.position <= len(weights):
                at = np.arange(rows.position - size, rows.position)
                known = Classified(*self._scorer.classify(batch, 0, [], self._n_jobs)).known
                yield (
                    labels,
                    self._raw_scores(batch, size),
                    sets.matrix(at, len(labels)),
                    weights[at],
                    known > 0,
                )
        check_length(rows.position, len(weights))
        if not weights.any():
            raise ValueError("there is nothing to evaluate: X has no rows, or none has any weight")

    def outcomes(self, X: Any, y: Any) -> Iterator[tuple[Floats, NDArray[np.bool_]]]:
        """For each batch, by row and class: the probability, and whether the row has the label."""
        for _, scores, truths, _, _ in self._labelled(X, y, None):
            yield sigmoid(self._calibration.log_odds(scores)), truths[:, : len(self.labels)]

    def report_on(
        self, labels: list[Label], scores: Floats, truths: Any, weights: Floats, is_answered: Any
    ) -> LabelSetReport:
        """The raw scores are overwritten."""
        return report_on(
            labels, truths, weights, *self._decided(self._calibration.log_odds(scores)), is_answered
        )

    def evaluate(self, X: Any, y: Any, sample_weight: Any) -> LabelSetReport:
        report: LabelSetReport = reduce(
            add, (self.report_on(*each) for each in self._labelled(X, y, sample_weight))
        )
        return report

    def sample(self, X: Any, y: Any, sample_weight: Any) -> tuple[Any, ...]:
        """The arguments of `report_on`, for as many rows as a calibration takes, evenly spaced."""
        most, step, seen = max(200, min(MAX_ROWS, MAX_SCORES // len(self.labels))), 1, 0
        held: list[Any] = []
        for labels, *arrays in self._labelled(X, y, sample_weight):
            new = [each[-seen % step :: step] for each in arrays]
            held = list(map(np.concatenate, zip(held, new, strict=True))) if held else new
            seen, found = seen + len(arrays[0]), labels
            while len(held[0]) > most:
                held, step = [each[::2] for each in held], 2 * step
        return found, *held


def check_no_priors(live: LiveOptions) -> None:
    for name in ("priors", "class_weight", "costs"):
        if getattr(live, name) is not None:
            raise ValueError(
                f"{name} is for one label to a row; with several, give metric='macro_f1' or assign "
                "thresholds_"
            )


def calibrated(
    model: Model, live: LiveOptions, rows: tuple[Any, ...], metric: str | None
) -> Adjustments:
    """The model's adjustments, fitted to ``rows``, which are the arguments of `report_on`."""
    _, scores, truths, weights, _ = rows
    calibration = label_set_calibration.fit(
        scores, truths[:, : scores.shape[1]], weights, model.class_sizes(), metric
    )
    trial = model.copy()
    trial.adjustments = Adjustments(calibration)
    report = LabelSetPredictor(trial, live, "lists").report_on(*rows)
    return model.adjustments._replace(calibration=calibration, report=report)
