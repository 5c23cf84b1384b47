"""Calibrates a model on its own rows, each scored with its counts left out."""

import numpy as np

from nbfast._bayes.model import BayesModel
from nbfast._bayes.priors import Priors
from nbfast._bayes.sample import Sample
from nbfast._fitted.calibration import Calibration, fit_temperature, temperature_for
from nbfast._fitted.options import LiveOptions
from nbfast._fitted.predictor import Predictor
from nbfast._terms.term import Copies, Floats


def calibrate(model: BayesModel, live: LiveOptions, sample: Sample) -> Calibration:
    _, columns, copies = sample.finish(model.classes)
    try:
        scores, known = model.left_out(columns, copies, live)
    except ValueError as error:
        raise ValueError(
            f"{error}; calibrate takes rows that it was trained on, with any sample_weight they had"
        ) from None
    return calibration_from(scores, known, copies, model, live)


def calibration_from(
    scores: Floats, known: Floats, copies: Copies, model: BayesModel, live: LiveOptions
) -> Calibration:
    priors, rows = Priors(model, live), copies.ranks()
    # A row that is all of its class could never be right, and says nothing of new rows.
    weights = copies.shares() * (priors.rests(copies) > 0)
    scores = (scores + priors.left_out(copies))[rows]
    temperature = fit_temperature(scores, known[rows], copies.classes, weights)
    if (text := model.schema.text) and (
        model.adjustments.offsets or text.options.variant == "bernoulli"
    ):
        # Offsets and absent features speak even when nothing is known.
        plain = model.copy()
        plain.adjustments = plain.adjustments._replace(calibration=None)
        joint = Predictor(plain, live._replace(priors=priors.option)).scores([""], "joint")
        shares = model.class_weights()
        if priors.option is not None:
            _, shares = live.scales_and_priors(model.classes, shares)
        blank = temperature_for(joint, np.ones(1), shares[int(joint.argmax())] / sum(shares))
        temperature = temperature._replace(blank=blank)
    return Calibration(temperature, priors.option)
