"""Tries a few candidates on held-out folds, and learns all rows with the best."""

from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from nbfast._input.label_sets import LabelSets
from nbfast._linear.folds import FOLDS, Folds
from nbfast._linear.sparse import Singles, Sparse
from nbfast._terms.term import Floats
from nbfast._values.problem import Candidate, Problem

if TYPE_CHECKING:
    from nbfast._native import Design

#: The engine solves this many problems at once, so two threads take twice as many in no more time.
_LANES = 16
#: In values of the design times blocks of lanes: past the first, no more folds are held out than
#: fit in this; and candidates are tried only where one takes no more, or the classes are few.
_WORK = 20_000_000
#: The most weights that a model keeps, which take 12 bytes each.
_MOST_WEIGHTS = 1 << 25


class Recipe(NamedTuple):
    #: For rows of weight 1. The first is kept unless another is better.
    candidates: list[Candidate]
    passes: int
    last_step: float
    #: More held-out rows than this hardly improve the choice or the calibration.
    enough_rows: int
    #: One that the user gave. It takes the scaling of the candidates that are nearest to it.
    C: float | None = None


class Task(NamedTuple):
    """What to learn of each row."""

    truths: LabelSets
    class_count: int
    #: Whether each row has just one class, so that the best score is to win.
    is_exclusive: bool
    #: Their median is 1, but for those of zero.
    weights: Floats
    folds: Folds

    @property
    def skipped(self) -> int:
        """The classes that are not learned: of two exclusive ones the first, which scores zero."""
        return int(self.is_exclusive and self.class_count == 2)


class Validated(NamedTuple):
    candidate: Candidate
    #: The rows that were scored, and their scores by class with their fold held out.
    folds: Folds
    scores: Floats


class Solver:
    def __init__(
        self,
        design: "Design",
        task: Task,
        recipe: Recipe,
        n_jobs: int | None,
        show: Callable[[str], None],
    ) -> None:
        self._design, self._task, self._n_jobs, self._show = design, task, n_jobs, show
        class_count = task.class_count - task.skipped
        lanes = max(2 * _LANES, _WORK * _LANES // max(design.size(), 1))
        candidates = recipe.candidates if class_count <= lanes else recipe.candidates[:1]
        wanted = -(-recipe.enough_rows * FOLDS // len(task.folds.rows))
        fold_count = max(1, min(FOLDS, wanted, lanes // (len(candidates) * class_count)))
        if recipe.C:  # only now, so that the C that was chosen gives the same model again
            known, scalings = np.transpose(sorted(recipe.candidates))
            candidates = [Candidate(recipe.C, float(np.interp(recipe.C, known, scalings)))]
        self._folds = task.folds.sample(fold_count, task.class_count)
        random, rows = np.random.RandomState(0), np.flatnonzero(task.weights).astype(np.uint32)
        self._problem = Problem(
            classes=(task.truths.classes ^ task.skipped).astype(np.uint32),
            class_starts=task.truths.starts().astype(np.uint32),
            class_count=class_count,
            weights=task.weights.astype(np.float32),
            folds=task.folds.numbers,
            fold_count=fold_count,
            scored=self._folds.rows,
            candidates=candidates,
            wants_weights=False,
            visits=np.concatenate([random.permutation(rows) for _ in range(recipe.passes)]),
            most_weights=_MOST_WEIGHTS // class_count,
            last_step=recipe.last_step,
        )

    def _solve(self, problem: Problem) -> tuple[Singles, list[tuple[Singles, Sparse]]]:
        step, skipped = "learning" if problem.wants_weights else "choosing", self._task.skipped
        scores, learned = self._design.solve(
            problem, lambda done: self._show(f"{step}: {done:.0%}"), self._n_jobs
        )
        padded = [
            (np.pad(bias, (skipped, 0)), Sparse(*kept).shifted(skipped)) for bias, kept in learned
        ]
        return np.pad(scores, [(0, 0), (0, 0), (skipped, 0)]), padded

    def _validated(self, scores: Singles) -> Validated:
        best = 0
        if len(scores) > 1:
            truths = self._task.truths.of_rows(self._folds.rows).matrix(self._task.class_count)
            judge = _rightness if self._task.is_exclusive else _fit_of_each_class
            best = _clearly_best(judge(scores, truths) * self._folds.evidence)
        return Validated(
            self._problem.candidates[best], self._folds, scores[best].astype(np.float64)
        )

    def validate(self) -> Validated:
        return self._validated(self._solve(self._problem)[0])

    def learn(self) -> tuple[Validated, Singles, Sparse]:
        """With the bias, and the weights of all terms' ids."""
        problem, candidates = self._problem, self._problem.candidates
        lanes = len(candidates) * problem.class_count * (problem.fold_count + 1)
        if len(candidates) == 1 or lanes <= 2 * _LANES:  # then a second round would save nothing
            scores, learned = self._solve(problem._replace(wants_weights=True))
            found = self._validated(scores)
            return found, *learned[candidates.index(found.candidate)]
        found = self.validate()
        last = problem._replace(
            fold_count=0,
            scored=problem.scored[:0],
            candidates=[found.candidate],
            wants_weights=True,
        )
        return found, *self._solve(last)[1][0]


def _rightness(scores: Singles, truths: NDArray[np.bool_]) -> Floats:
    """By candidate and row: 1 if it is right and -1 if not, but less near the boundary.

    That is steadier than a count of mistakes.
    """
    if truths.shape[1] == 1:
        return np.zeros(scores.shape[:2])
    margins = scores[:, truths] - np.where(truths, -np.inf, scores).max(axis=2)
    softness = np.abs(margins).mean(axis=1, keepdims=True) / 2 + 1e-20
    rightness: Floats = np.tanh(margins / softness)
    return rightness


def _fit_of_each_class(scores: Singles, truths: NDArray[np.bool_]) -> Floats:
    """By candidate and row: minus the loss that the solver minimizes."""
    shortfalls = np.maximum(0, 1 - np.where(truths, scores, -scores))
    fit: Floats = -np.einsum("crk,crk->cr", shortfalls, shortfalls)
    return fit


def _clearly_best(merits: Floats) -> int:
    """Of candidates with a merit for each row. One must beat the first by half a standard error."""
    gains = merits - merits[0]
    return int(np.argmax(gains.sum(axis=1) - np.sqrt((gains**2).sum(axis=1)) / 2))
