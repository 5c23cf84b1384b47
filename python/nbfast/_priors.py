"""What the classes start from: their scales, priors and offsets, under any calibration."""

import numpy as np
from numpy.typing import NDArray

from ._decision import LiveOptions
from ._learned import Learned
from ._schema import LeftOut


class Priors:
    """A calibrated model is scored with the priors it was calibrated under. Other priors come in
    after the temperature, as `shift`, so that they move probabilities as Bayes's rule says.
    """

    __slots__ = ("_follow_counts", "_weights", "scales", "scored", "shift")

    def __init__(self, learned: Learned, live: LiveOptions) -> None:
        classes, (calibration, offsets, _) = learned.classes, learned.adjustments
        self._weights = weights = learned.counts.class_weights()
        self.scales, priors = live.scales_and_priors(classes, weights)
        #: By class, or empty for none.
        self.shift: list[float] = []
        option = calibration.priors if calibration else live.priors
        if option != live.priors:
            wanted = self._meant(learned, live.priors, priors)
            if isinstance(option, dict):
                pairs = zip(classes.labels, wanted.tolist(), strict=True)
                option = {label: option.get(label) or prior for label, prior in pairs}
            _, priors = live._replace(priors=option).scales_and_priors(classes, weights)
            meant = self._meant(learned, option, priors)
            with np.errstate(divide="ignore"):
                self.shift = np.log(wanted / np.where(meant > 0, meant, 1)).tolist()
        self._follow_counts = option is None and learned.schema.has_prior
        #: In proportion to the priors that the engine adds. None adds none.
        self.scored = priors if option is not None or learned.schema.has_prior else None
        if offsets:
            factors = np.exp([offsets.get(label, 0.0) for label in classes.labels])
            shares = np.divide(self.scored, sum(self.scored)) if self.scored else 1
            self.scored = (factors * shares).tolist()

    def _meant(self, learned: Learned, option: object, priors: list[float]) -> NDArray[np.float64]:
        """The shares of the classes that probabilities are right for, under ``priors=option``."""
        if option is None and learned.adjustments.offsets:
            priors = self._weights
        elif option is None and not learned.schema.has_prior:
            priors = [1.0] * len(priors)
        return np.divide(priors, sum(priors), dtype=np.float64)

    def joints(self, left_out: LeftOut) -> NDArray[np.float64]:
        """Add the priors to rows that were left out. Their classes are smaller without them."""
        scores, _, (rows, classes, _, taken) = left_out
        if self.scored is None:
            return scores
        with np.errstate(divide="ignore"):
            logs = np.tile(np.log(self.scored), (len(scores), 1))
            if self._follow_counts:
                share = taken / np.maximum(np.take(self._weights, classes), 1e-300)
                rest = np.where(share < 1 - 1e-9, 1 - share, 0)
                logs[np.unique(rows, return_inverse=True)[1], classes] += np.log(rest)
        logs[np.isinf(logs).all(axis=1)] = 0
        joints: NDArray[np.float64] = scores + (logs if scores.ndim == 2 else logs[:, None])
        return joints

    def importance(self, classes: NDArray[np.int64]) -> NDArray[np.float64]:
        """How much rows of these classes count where the priors hold, beside in training."""
        assert self.scored is not None
        ratios: NDArray[np.float64] = self.scored / np.maximum(self._weights, 1e-300)
        return ratios[classes]
