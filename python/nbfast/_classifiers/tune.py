"""Chooses a text model's options by leave-one-out score."""

import sys
from time import monotonic
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from nbfast import _checks
from nbfast._bayes.calibrate import calibration_from
from nbfast._bayes.counting import count_batch
from nbfast._bayes.model import TOTALS, BayesModel
from nbfast._bayes.priors import Priors
from nbfast._bayes.sample import Sample
from nbfast._classifiers.text import TextClassifier
from nbfast._fitted.calibration import Floats, fit_offsets, fit_temperature
from nbfast._fitted.model import Adjustments
from nbfast._fitted.options import LiveOptions
from nbfast._input.columns import column
from nbfast._input.targets import Targets
from nbfast._values.labels import Classes

Options = dict[str, Any]

_ALPHAS = [0.003, 0.01, 0.03, 0.1, 0.25, 0.5, 1.0, 3.0]
_KINDS = [
    {"variant": "multinomial", "weighting": "count"},
    {"variant": "multinomial", "weighting": "binary"},
    {"variant": "complement", "weighting": "count"},
    {"variant": "complement", "weighting": "binary"},
    {"variant": "bernoulli", "weighting": "binary"},
]
#: Each later step tries its option on this many of the best so far.
_LEADERS = 2
#: Long texts are scored until their characters times classes reach this, but this many at least.
_MAX_WORK, _MIN_TEXTS = 300e6, 2000
_TUNED = ("variant", "weighting", "ngram_range")


def tune(
    texts: Any, labels: Any, *, metric: str = "accuracy", **fixed_options: Any
) -> TextClassifier:
    """Return a fitted, calibrated `TextClassifier` with the options that suit these rows best.

    It chooses ``variant``, ``weighting`` ("count" or "binary"), ``ngram_range``, ``alpha``,
    ``class_weight`` and an offset for each class, by scoring rows with their own counts left out.
    The model's ``tuning_`` is the table of what was tried.

    Parameters
    ----------
    texts, labels : columns
        As for `TextClassifier.fit`. They are held in memory.
    metric : {"accuracy", "macro_f1"}
        What to make as high as possible. "macro_f1" counts each class alike, however rare.
    **fixed_options
        Options of `TextClassifier` to use as given. With ``priors`` or ``class_weight`` there are
        no offsets, which would undo them.

    Examples
    --------
    >>> texts = ["late parcel", "lost parcel", "refund invoice", "refund charge"]
    >>> tune(texts, ["ship", "ship", "bill", "bill"]).predict_one("Where is my parcel?")
    'ship'
    """
    metric = _checks.choice("metric", metric, tuple(_METRICS))
    with _Progress() as progress:
        search = _Search(texts, labels, fixed_options, metric, progress)
        for kind in _KINDS:
            search.attempt(kind)
        for change in ({"ngram_range": (1, 2)}, {"class_weight": "balanced"}):
            for leader in search.trials[:_LEADERS]:
                if search.chooses_range or "ngram_range" not in change:
                    search.attempt(leader.options | change)
        return search.finish()


def _accuracy(guesses: NDArray[np.intp], classes: NDArray[np.int64], weights: Floats) -> float:
    return float(np.average(guesses == classes, weights=weights))


def _macro_f1(guesses: NDArray[np.intp], classes: NDArray[np.int64], weights: Floats) -> float:
    size = max(guesses.max(), classes.max()) + 1
    true, guessed = np.bincount(classes, weights, size), np.bincount(guesses, weights, size)
    right = np.bincount(classes, weights * (guesses == classes), size)
    return float(np.mean(2 * right[true > 0] / (true + guessed)[true > 0]))


_METRICS = {"accuracy": _accuracy, "macro_f1": _macro_f1}


class _Trial(NamedTuple):
    """Some options, with the best alpha for them."""

    score: float
    options: Options
    model: BayesModel
    #: The left-out log-likelihoods of the sample, and each row's number of known features.
    scores: Floats
    known: Floats


class _Search:
    def __init__(
        self, texts: Any, labels: Any, fixed: Options, metric: str, progress: "_Progress"
    ) -> None:
        self._fixed, self._metric, self._progress = fixed, metric, progress
        model = TextClassifier().set_params(**fixed)
        self._n_jobs = model._options()[1].n_jobs
        self.chooses_range = model.analyzer == "word" and "ngram_range" not in fixed
        self._defaults: Options = {"ngram_range": (1, 1) if model.analyzer == "word" else (2, 5)}
        widest = {"ngram_range": (1, 2)} if self.chooses_range else self._defaults
        schema = model._make_schema(model.get_params() | widest | fixed)

        (term,) = schema.texts.values()

        texts = column(texts, "texts").values(sys.maxsize)
        if not texts:
            raise ValueError("texts has no rows to learn from")
        targets = Targets(len(texts), labels, None, Classes())
        self._labels = targets.read(len(texts))
        targets.finish()
        self._classes = classes = targets.classes
        documents = term.read(column(texts, "texts"), sys.maxsize)
        self._corpus = term.analyzer.corpus(documents, self._n_jobs)
        # A feature costs about as much to find as eight of its classes do to score.
        sample = Sample(schema, self._n_jobs, _MAX_WORK / (8 + min(len(classes), 32)), _MIN_TEXTS)
        sample.add(documents, self._labels, classes)
        positions, _, copies = sample.finish(classes)
        self._copies = copies._replace(rows=positions[copies.rows])
        self._rows, self._weights = copies.ranks(), copies.shares()

        self._counts: dict[object, Any] = {}
        self._table: list[Options] = []
        #: The best few so far, in order. Of equals, the one tried first is the simpler.
        self.trials: list[_Trial] = []

    def attempt(self, options: Options) -> None:
        params = TextClassifier(**self._defaults | options | self._fixed).get_params()
        schema, live = TextClassifier._make_schema(params), LiveOptions.check(params)
        (term,) = schema.texts.values()
        options = {name: getattr(term.options, name) for name in _TUNED}
        options["class_weight"] = (
            "given" if isinstance(live.class_weight, dict) else live.class_weight
        )
        if any(options.items() <= tried.items() for tried in self._table):
            return
        self._progress.show(f"{len(self._table)} settings tried")
        narrow = self.chooses_range and options["ngram_range"] == (1, 1)
        corpus = self._corpus.unigrams() if narrow else self._corpus
        if (counts := self._counts.get(term.analyzer)) is None:
            counts = count_batch(schema, corpus, self._labels, {}, self._n_jobs)[TOTALS]
            if term.needs_idf:
                idfs = {TOTALS: counts.idf(term.pruning(counts))}
                counts = count_batch(schema, corpus, self._labels, idfs, self._n_jobs)[TOTALS]
            self._counts[term.analyzer] = counts

        model = BayesModel(schema, self._classes, {TOTALS: counts})
        alphas = [live.alpha] if "alpha" in self._fixed else _ALPHAS
        bayes_options = term.bayes_options(counts, model.smoothing(live))
        scores, known = counts.left_out(bayes_options, alphas, corpus, self._copies, self._n_jobs)
        guesses = (scores + Priors(model, live).left_out(self._copies)[:, None]).argmax(axis=2)
        results = [self._score(each) for each in guesses.T]
        for alpha, score in zip(alphas, results, strict=True):
            self._table.append(options | {"alpha": alpha, "offsets": False, "score": score})
        # Neighbouring alphas share their luck. Of equals, the one nearest to 1 is the safest.
        smooth = np.convolve([results[0], *results, results[-1]], [0.2, 0.6, 0.2], "valid")
        best = int(np.argmax(smooth - 1e-9 * np.abs(np.log(alphas))))
        left_out = scores[:, best].copy(), known.astype(float)
        trial = _Trial(results[best], options | {"alpha": alphas[best]}, model, *left_out)
        self.trials = sorted([*self.trials, trial], key=lambda trial: -trial.score)[:_LEADERS]

    def _score(self, guesses: NDArray[np.intp]) -> float:
        return _METRICS[self._metric](guesses[self._rows], self._copies.classes, self._weights)

    def _offsets(self, trial: _Trial, live: LiveOptions) -> tuple[float, Floats]:
        """The best offsets for a trial, after its score with them."""
        joints = trial.scores + Priors(trial.model, live).left_out(self._copies)
        rows, classes = self._rows, self._copies.classes
        scores, known = joints[rows], trial.known[rows]
        temperatures = fit_temperature(scores, known, classes, self._weights).of(scores, known)
        sizes = np.bincount(classes, self._weights)[classes]
        # For macro F1, rare classes should count for more, but how much more depends on the rows.
        found = [
            fit_offsets(scores, temperatures, classes, self._weights * sizes**-balance)
            for balance in ((0,) if self._metric == "accuracy" else (0, 0.5, 1))
        ]
        scored = ((self._score((joints + each).argmax(axis=1)), each) for each in found)
        return max(scored, key=lambda pair: pair[0])

    def finish(self) -> TextClassifier:
        self._progress.show("calibrating")
        score, options, model, scores, known = trial = self.trials[0]
        classifier = TextClassifier(**options | self._fixed)
        live, offsets = classifier._options()[1], {}
        if live.priors is None and self._fixed.get("class_weight") is None:
            new_score, found = self._offsets(trial, live)
            self._table.append(options | {"offsets": True, "score": new_score})
            if new_score > score:
                offsets = dict(zip(self._classes.labels, found.tolist(), strict=True))
        chosen = options | {"offsets": bool(offsets)}
        self._table.sort(key=lambda row: (not chosen.items() <= row.items(), -row["score"]))
        table = {name: [row[name] for row in self._table] for name in self._table[0]}

        model.finish_fit()
        model.adjustments = Adjustments(None, offsets, table)
        calibration = calibration_from(scores, known, self._copies, model, live)
        model.adjustments = model.adjustments._replace(calibration=calibration)
        return classifier._holding(model)


class _Progress:
    """One line on a terminal, from when the work has taken a second until it ends."""

    def __enter__(self) -> "_Progress":
        self._start, self._width = monotonic(), 0
        return self

    def show(self, step: str) -> None:
        seconds = monotonic() - self._start
        if seconds >= 1 and sys.stderr and sys.stderr.isatty():
            line = f"tuning: {step} ({seconds:.0f} s)".ljust(self._width)
            self._width = len(line)
            print(f"\r{line}", end="", file=sys.stderr, flush=True)

    def __exit__(self, *_: object) -> None:
        if self._width:
            print(f"\r{' ' * self._width}\r", end="", file=sys.stderr, flush=True)
