"""Learns a linear model from labelled rows, and calibrates it."""

from collections.abc import Callable
from typing import Any

import numpy as np

from nbfast._fitted import evaluation, label_set_predictor
from nbfast._fitted.model import Adjustments
from nbfast._fitted.options import LiveOptions
from nbfast._linear import examples as reading
from nbfast._linear.cells import EncodedCells
from nbfast._linear.design import Encoded, TextColumn, encode
from nbfast._linear.folds import FOLDS, Folds, split
from nbfast._linear.model import LearnedTerm, LinearModel
from nbfast._linear.options import MAX_C, MIN_C, LinearOptions
from nbfast._linear.pairs import encode_pair, promising_pairs
from nbfast._linear.solving import Recipe, Solver, Task, Validated
from nbfast._linear.sparse import Sparse
from nbfast._terms.schema import Schema
from nbfast._terms.term import Floats
from nbfast._values.problem import Candidate

#: Chosen on the training rows of fifteen corpora. More passes gained under 0.1 points of accuracy.
_FOR_TEXT = Recipe([Candidate(0.8, 0.85), Candidate(0.3, 0.7), Candidate(2.0, 0.95)], 3, 0.5, 5000)
#: A table has few features for its rows, so their weights must come to rest.
_FOR_CELLS = Recipe([Candidate(C, 0.6) for C in (1.0, 0.06, 0.25, 4.0)], 4, 0.0, 20_000)
#: A table gets more passes while it has fewer visits than the first of these, but no more than the
#: second; and fewer passes past the third.
_FEW_VISITS, _MOST_PASSES, _MANY_VISITS = 30_000, 30, 1_000_000
#: The most rows that pairs are looked for on.
_PAIR_ROWS = 20_000


def train(
    schema: Schema, parts: reading.Parts, live: LiveOptions, show: Callable[[str], None]
) -> LinearModel:
    options: LinearOptions = schema.options
    examples = reading.read(schema, parts, live.n_jobs, show)
    classes, truths, weights = examples.classes, examples.truths, examples.weights
    # Before the work, rather than after it.
    if examples.form:
        label_set_predictor.check_no_priors(live)
    for label, option in live.labels().items():
        classes.place(label, option)

    unit = float(np.median(weights[weights > 0]))
    task = Task(truths, len(classes), not examples.form, weights / unit, split(examples))
    encoded = encode(examples, live.n_jobs)
    encoded = encoded._replace(terms=[*encoded.terms, *_pairs(encoded, task, live.n_jobs, show)])
    recipe = _FOR_TEXT if encoded.texts else _for_cells(encoded.rows)
    recipe = recipe._replace(C=options.C and min(max(options.C * unit, MIN_C), MAX_C))
    found, bias, learned = Solver(
        encoded.design(live.n_jobs), task, recipe, live.n_jobs, show
    ).learn()

    terms = _terms(encoded, learned, task)
    sizes = np.bincount(truths.classes, weights[truths.entry_rows()], len(classes)).astype(
        np.float64
    )
    C = options.C or found.candidate.C / unit
    model = LinearModel(examples.schema, classes, examples.form, sizes, C, bias, terms)
    show("calibrating")
    model.adjustments = _calibrated(model, live, task, found, encoded.known(found.folds.rows))
    return model


def _for_cells(rows: int) -> Recipe:
    passes = max(
        min(_FOR_CELLS.passes, _MANY_VISITS // rows), min(_FEW_VISITS // rows, _MOST_PASSES), 1
    )
    return _FOR_CELLS._replace(passes=passes)


def _pairs(
    encoded: Encoded, task: Task, n_jobs: int | None, show: Callable[[str], None]
) -> list[EncodedCells]:
    """Those that help a model of the numbers and categories alone, on a sample of the rows."""
    if len(columns := encoded.cells()) < 2:
        return []
    rows = task.folds.rows[:_PAIR_ROWS]
    folds = Folds(
        task.folds.numbers[rows],
        np.arange(len(rows), dtype=np.uint32),
        task.folds.evidence[:_PAIR_ROWS],
    )
    sample = task._replace(
        truths=task.truths.of_rows(rows),
        weights=folds.evidence / folds.evidence.mean(),
        folds=folds,
    )
    some = Encoded(
        len(rows), None, [each._replace(ids=each.ids[rows]) for each in columns.values()]
    )
    recipe = _for_cells(len(rows))._replace(candidates=_FOR_CELLS.candidates[:1])
    found = Solver(some.design(n_jobs), sample, recipe, n_jobs, show).validate()

    scored, first = found.folds.rows, task.skipped
    truths = sample.truths.of_rows(scored).matrix(task.class_count)[:, first:]
    levels = {at: each.levels[each.ids[rows[scored]]] for at, each in columns.items()}
    pairs = promising_pairs(levels, found.scores[:, first:], truths, sample.weights[scored])
    return [encode_pair(pair, columns[pair[0]], columns[pair[1]]) for pair in pairs]


def _terms(encoded: Encoded, learned: Sparse, task: Task) -> list[LearnedTerm]:
    text: Any = encoded.texts and encoded.texts.features
    features = [text if isinstance(term, TextColumn) else term.features for term in encoded.terms]
    by_term, terms = learned.split([each.id_limit for each in features]), []
    for term, each, weights in zip(encoded.terms, features, by_term, strict=True):
        mean = np.zeros(task.class_count)
        if isinstance(term, EncodedCells):
            shares = np.bincount(term.ids, task.weights, each.id_limit) / task.weights.sum()
            mean += np.bincount(
                weights.columns, weights.values * shares[weights.entry_rows()], len(mean)
            )
        terms.append(LearnedTerm(each, weights, mean.astype(np.float32)))
    return terms


def _calibrated(
    model: LinearModel, live: LiveOptions, task: Task, found: Validated, known: Floats
) -> Adjustments:
    (numbers, rows, evidence), labels = found.folds, list(model.classes.labels)
    metric = "macro_f1" if model.schema.options.metric == "macro_f1" else "accuracy"
    if model.label_form:
        matrix = task.truths.of_rows(rows).matrix(len(labels))
        scored = label_set_predictor.Scored(labels, found.scores, known, matrix, evidence)
        return label_set_predictor.calibrated(model, live, scored, metric)
    truths = task.truths.classes
    # A row whose class is in no other fold stands for new rows whose class the model will not have.
    has_rows = np.zeros((len(labels), FOLDS + 1), bool)
    has_rows[truths, numbers] = True
    is_possible = has_rows[:, :FOLDS].sum(axis=1)[truths[rows]] > 1
    held_out = evaluation.OutOfSample(
        found.scores, known, labels, truths[rows], evidence, is_possible
    )
    return evaluation.calibrated(model, live, held_out, metric, True)
