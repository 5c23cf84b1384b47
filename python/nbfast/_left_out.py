"""Calibrates a model on its own rows, each scored with its counts left out."""

import numpy as np

from ._calibration import Calibration, fit_temperature
from ._decision import LiveOptions
from ._learned import Learned
from ._priors import Priors
from ._sample import Sample
from ._schema import LeftOut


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
    priors, earlier = Priors(learned, live), learned.adjustments.calibration
    option = earlier.priors if earlier else live.priors
    rows, classes, copies, weights = left_out.copies
    # However often a text came, it is one piece of evidence.
    rows, weights = np.unique(rows, return_inverse=True)[1], weights / copies
    weights *= copies / np.bincount(rows, copies)[rows]
    if option is not None:
        weights *= priors.importance(classes)
    joints = priors.joints(left_out)[rows]
    return Calibration(fit_temperature(joints, left_out.known[rows], classes, weights), option)
