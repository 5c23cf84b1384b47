"""Calibrates a model on its own rows, each scored with its counts left out."""

import numpy as np

from nbfast._decision import LiveOptions
from nbfast._learned import Learned
from nbfast._predictor import Predictor
from nbfast._priors import Priors
from nbfast._schema import LeftOut
from nbfast._text.schema import TextSchema
from nbfast._tuning.sample import Sample
from nbfast._tuning.temperature import Calibration, cooling, fit_temperature


def calibrate(learned: Learned, live: LiveOptions, sample: Sample) -> Calibration:
    priors = Priors(learned, live)
    try:
        left_out = learned.schema.left_out(learned.counts, sample, live, priors.scales)
    except ValueError as error:
        raise ValueError(
            f"{error}; calibrate takes rows that it was trained on, with any sample_weight they had"
        ) from None
    return calibration_from(left_out, learned, live)


def calibration_from(left_out: LeftOut, learned: Learned, live: LiveOptions) -> Calibration:
    priors, copies = Priors(learned, live), left_out.copies
    # A row that is all of its class could never be right, and says nothing of new rows.
    weights = copies.shares() * (priors.rests(copies) > 0)
    rows = copies.texts()
    scores, known = priors.joints(left_out)[rows], left_out.known[rows]
    temperature = fit_temperature(scores, known, copies.classes, weights)
    if isinstance(learned.schema, TextSchema) and (
        learned.adjustments.offsets or learned.schema.options.variant == "bernoulli"
    ):
        # Offsets and absent features speak even when nothing is known.
        plain = learned.copy()
        plain.adjustments = plain.adjustments._replace(calibration=None)
        joint = Predictor(plain, live._replace(priors=priors.option)).scores([""], "joint")
        shares = learned.counts.class_weights()
        if priors.option is not None:
            _, shares = live.scales_and_priors(learned.classes, shares)
        blank = cooling(joint, np.ones(1), shares[int(joint.argmax())] / sum(shares))
        temperature = temperature._replace(blank=blank)
    return Calibration(temperature, priors.option)
