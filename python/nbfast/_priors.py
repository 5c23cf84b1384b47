"""What the classes start from: their scales, priors and offsets, under any calibration."""

import numpy as np
from numpy.typing import NDArray

from nbfast._decision import LiveOptions
from nbfast._learned import Learned
from nbfast._schema import LeftOut
from nbfast._tuning.sample import Copies


class Priors:
    """Priors that were set after calibrating come in after the temperature, as `shift`, so that
    they move probabilities as Bayes's rule says. The scores then have the priors of training.
    """

    __slots__ = ("_follow_counts", "_weights", "option", "scales", "scored", "shift")

    def __init__(self, learned: Learned, live: LiveOptions) -> None:
        classes, (calibration, offsets, *_) = learned.classes, learned.adjustments
        self._weights = weights = learned.counts.class_weights()
        self.scales, priors = live.scales_and_priors(classes, weights)
        #: The ``priors`` option that the scores have.
        self.option = live.priors
        #: By class, or empty for none.
        self.shift: list[float] = []
        has_prior = learned.schema.has_prior
        if calibration and live.priors not in (None, calibration.priors):
            wanted, self.option = np.divide(priors, sum(priors)), None
            _, priors = live._replace(priors=None).scales_and_priors(classes, weights)
            # Offsets were fitted to the rows as they came.
            meant = np.array(weights if offsets else priors if has_prior else [1.0] * len(priors))
            with np.errstate(divide="ignore"):
                self.shift = np.log(wanted / np.where(meant > 0, meant / meant.sum(), 1)).tolist()
            priors = [prior or min(filter(None, priors)) for prior in priors]
        self._follow_counts = self.option is None and has_prior
        #: In proportion to the priors that the engine adds. None adds none.
        self.scored = priors if self.option is not None or has_prior else None
        if offsets:
            factors = np.exp([offsets.get(label, 0.0) for label in classes.labels])
            shares = np.divide(self.scored, sum(self.scored)) if self.scored else 1
            self.scored = (factors * shares).tolist()

    def rests(self, copies: Copies) -> NDArray[np.float64]:
        """The share of its class's weight that is left without each entry."""
        share = copies.weights / np.maximum(np.take(self._weights, copies.classes), 1e-300)
        return np.where(share < 1 - 1e-9, 1 - share, 0)

    def joints(self, left_out: LeftOut) -> NDArray[np.float64]:
        """Add the priors to rows that were left out. Their classes are smaller without them."""
        scores, _, copies = left_out
        if self.scored is None:
            return scores
        with np.errstate(divide="ignore"):
            logs = np.tile(np.log(self.scored), (len(scores), 1))
            if self._follow_counts:
                logs[copies.texts(), copies.classes] += np.log(self.rests(copies))
        logs[np.isinf(logs).all(axis=1)] = 0
        joints: NDArray[np.float64] = scores + (logs if scores.ndim == 2 else logs[:, None])
        return joints
