"""Learns a linear model: tries a few candidates on held-out folds, keeps one, and calibrates it."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from nbfast import _backend
from nbfast._fitted.evaluation import OutOfSample, calibrated
from nbfast._fitted.options import LiveOptions
from nbfast._linear import examples as reading
from nbfast._linear.folds import FOLDS, Folds, split
from nbfast._linear.model import LinearModel
from nbfast._linear.options import MAX_C, MIN_C, LinearOptions
from nbfast._linear.sparse import Ids, Singles, Sparse
from nbfast._linear.text import encode
from nbfast._terms.schema import Schema
from nbfast._terms.term import Floats
from nbfast._values.problem import Candidate, Problem

if TYPE_CHECKING:
    pass


#: For rows of weight 1. The first is kept unless another is better.
_CANDIDATES = [Candidate(0.8, 0.85), Candidate(0.3, 0.7), Candidate(2.0, 0.95)]
#: More passes than this over the rows gained under 0.1 points of accuracy.
_PASSES = 3
#: The engine solves this many problems at once, so two threads take twice as many in no more time.
_LANES = 16
#: In values of the design times blocks of lanes: past the first, no more folds are held out than
#: fit in this; and candidates are tried only where one takes no more, or the classes are few.
_WORK = 20_000_000
#: More held-out rows than this hardly improve a choice or a calibration.
_ENOUGH_ROWS = 5000
#: The most weights that a model keeps, which take 12 bytes each.
_MOST_WEIGHTS = 1 << 25


def train(
    schema: Schema, parts: reading.Parts, live: LiveOptions, show: Callable[[str], None]
) -> LinearModel:
    options: LinearOptions = schema.options
    examples = reading.read(schema, parts, live.n_jobs, show)
    classes, truths, weights = examples.classes, examples.truths, examples.weights
    for label, option in live.labels().items():  # before the work, rather than after it
        classes.place(label, option)
    folds, (features, expansion, rows, known) = (
        split(examples),
        encode(examples.corpus, options, len(classes), live.n_jobs),
    )
    del examples
    engine, width = _backend.engine, len(features.lengths)
    if expansion is None:
        design = engine.Design.plain(rows, width)
    else:
        design = engine.Design([((rows, 0), expansion)], len(truths), width, live.n_jobs)
    del rows

    # Of two classes only the second is learned, and the first scores zero.
    skipped = int(len(classes) == 2)
    class_count, unit = len(classes) - skipped, weights[weights > 0].mean()
    candidates, fold_count = _plan(
        design.size(), class_count, len(folds.rows), options.C and options.C * unit
    )
    folds = folds.sample(fold_count, len(classes))
    order, weighty = np.random.RandomState(0), np.flatnonzero(weights).astype(np.uint32)
    problem = Problem(
        classes=truths ^ np.uint32(skipped),
        class_starts=np.arange(len(truths) + 1, dtype=np.uint32),
        class_count=class_count,
        weights=(weights / unit).astype(np.float32),
        folds=folds.numbers,
        fold_count=fold_count,
        scored=folds.rows,
        candidates=candidates,
        wants_weights=len(candidates) == 1
        or len(candidates) * class_count * (fold_count + 1) <= 2 * _LANES,
        visits=np.concatenate([order.permutation(weighty) for _ in range(_PASSES)]),
        most_weights=_MOST_WEIGHTS // class_count,
    )
    step = "learning" if problem.wants_weights else "choosing"
    scores, learned = design.solve(problem, lambda done: show(f"{step}: {done:.0%}"), live.n_jobs)
    scores = np.pad(scores, [(0, 0), (0, 0), (skipped, 0)])
    held_truths = truths[folds.rows].astype(np.intp)
    best = _best(scores, held_truths, folds.evidence)
    if learned:
        bias, kept = learned[best]
    else:
        last = problem._replace(
            fold_count=0, scored=folds.rows[:0], candidates=[candidates[best]], wants_weights=True
        )
        ((bias, kept),) = design.solve(
            last, lambda done: show(f"learning: {done:.0%}"), live.n_jobs
        )[1]
    del design, learned

    kept = Sparse(*kept)
    sizes = np.bincount(truths, weights, len(classes)).astype(np.float64)
    model = LinearModel(
        schema,
        classes,
        sizes,
        options.C or candidates[best].C / unit,
        np.pad(bias, (skipped, 0)),
        features,
        kept._replace(columns=kept.columns + np.uint32(skipped)),
    )
    show("calibrating")
    held_out = OutOfSample(
        scores[best].astype(np.float64),
        known[folds.rows],
        list(classes.labels),
        held_truths,
        folds.evidence,
        _is_possible(truths, folds),
    )
    model.adjustments = calibrated(model, live, held_out, options.metric or "accuracy", True)
    return model


def _plan(size: int, class_count: int, rows: int, C: float | None) -> tuple[list[Candidate], int]:
    """The candidates to try and the number of folds to hold out, for a design of this size."""
    lanes = max(2 * _LANES, _WORK * _LANES // max(size, 1))
    candidates = _CANDIDATES if class_count <= lanes else _CANDIDATES[:1]
    if C is not None:
        C = min(max(C, MIN_C), MAX_C)
        candidates = list(dict.fromkeys(each._replace(C=C) for each in candidates))
    wanted = -(-_ENOUGH_ROWS * FOLDS // rows)
    return candidates, max(1, min(FOLDS, wanted, lanes // (len(candidates) * class_count)))


def _best(scores: Singles, truths: NDArray[np.intp], weights: Floats) -> int:
    """The candidate with the best accuracy, where a row near the boundary counts in part.

    That is steadier than a count of mistakes. It must beat the first by half a standard error.
    """
    if len(scores) == 1 or scores.shape[2] == 1:
        return 0
    own = (slice(None), np.arange(len(truths)), truths)
    others = scores.copy()
    others[own] = -np.inf
    margins = scores[own] - others.max(axis=2)
    softness = np.abs(margins).mean(axis=1, keepdims=True) / 2 + 1e-20
    rightness = np.tanh(margins / softness) * weights
    gains = rightness - rightness[0]
    return int(np.argmax(gains.sum(axis=1) - np.sqrt((gains**2).sum(axis=1)) / 2))


def _is_possible(truths: Ids, folds: Folds) -> NDArray[np.bool_]:
    """For each held-out row, whether other folds have its class."""
    has_rows = np.zeros((truths.max() + 1, FOLDS + 1), bool)
    has_rows[truths, folds.numbers] = True
    is_possible: NDArray[np.bool_] = has_rows[:, :FOLDS].sum(axis=1)[truths[folds.rows]] > 1
    return is_possible
