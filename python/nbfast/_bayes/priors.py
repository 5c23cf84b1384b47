"""The bias of Naive Bayes: ``ln prior + offset``, for each class."""

import numpy as np

from nbfast import _backend
from nbfast._fitted.model import Model
from nbfast._fitted.options import LiveOptions
from nbfast._terms.term import Copies, Floats


class Priors:
    """Priors that were set after calibrating must not be divided by the temperature. The bias then
    keeps the training frequencies, and ``shift = ln(prior / frequency)`` is added afterwards.
    """

    def __init__(self, model: Model, live: LiveOptions) -> None:
        classes, (calibration, offsets, _, _) = model.classes, model.adjustments
        self._weights = weights = model.class_weights()
        self.scales, priors = live.scales_and_priors(classes, weights)
        #: The ``priors`` option that the scores have.
        self.option = live.priors
        #: By class, or empty for none.
        self.shift: list[float] = []
        # As in scikit-learn, the complement variant has a prior only if it is given one.
        has_prior = not (text := model.schema.text) or text.options.variant != "complement"
        if calibration and live.priors not in (None, calibration.priors):
            wanted, self.option = np.divide(priors, sum(priors)), None
            _, priors = live._replace(priors=None).scales_and_priors(classes, weights)
            # Offsets were fitted to the rows as they came.
            meant = np.array(weights if offsets else priors if has_prior else [1.0] * len(priors))
            with np.errstate(divide="ignore"):
                self.shift = np.log(wanted / np.where(meant > 0, meant / meant.sum(), 1)).tolist()
            priors = [prior or min(filter(None, priors)) for prior in priors]
        self._follow_counts = self.option is None and has_prior
        if self.option is None and not has_prior:
            self.bias = np.zeros(len(priors))
        else:
            self.bias = _backend.engine.log_priors(priors)
        if offsets:
            added = np.add(self.bias, [offsets.get(label, 0.0) for label in classes.labels])
            self.bias = added - np.logaddexp.reduce(added)

    def rests(self, copies: Copies) -> Floats:
        """The share of its class's weight that is left without each entry."""
        share = copies.weights / np.maximum(np.take(self._weights, copies.classes), 1e-300)
        return np.where(share < 1 - 1e-9, 1 - share, 0)

    def left_out(self, copies: Copies) -> Floats:
        """The bias for each row without its copies, whose classes are that much smaller."""
        ranks = copies.ranks()
        bias = np.tile(self.bias, (ranks[-1] + 1, 1))
        if self._follow_counts:
            with np.errstate(divide="ignore"):
                bias[ranks, copies.classes] += np.log(self.rests(copies))
        bias[np.isinf(bias).all(axis=1)] = 0
        return bias
