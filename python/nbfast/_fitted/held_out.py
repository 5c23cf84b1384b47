"""Scores a sample of rows that a model has not learned."""

import numpy as np

from nbfast._fitted.evaluation import OutOfSample
from nbfast._fitted.model import Model
from nbfast._fitted.options import LiveOptions
from nbfast._fitted.predictor import Classified
from nbfast._fitted.sample import Sample


def held_out_scores(model: Model, live: LiveOptions, sample: Sample) -> OutOfSample:
    _, columns, labels, copies, _ = sample.finish(model.classes)
    scorer, batch, rows = model.raw_scorer(live), model.schema.batch_of(columns), copies.rows
    scorer.score(
        batch, "joint", scores := np.empty((len(columns[0]), len(model.classes))), live.n_jobs
    )
    known = Classified(*scorer.classify(batch, 0, [], live.n_jobs)).known
    is_possible = np.r_[model.class_sizes(), 0][np.minimum(copies.classes, len(model.classes))] > 0
    # These rows are as the feed has them, so each copy counts.
    return OutOfSample(
        scores[rows], known[rows], labels, copies.classes, copies.weights, is_possible
    )
