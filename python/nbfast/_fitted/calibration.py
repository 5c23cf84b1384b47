"""Fits a calibration to scores of rows that the model had not learned, from any source."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nbfast import _backend, _checks
from nbfast._values.labels import Label

Floats = NDArray[np.float64]

#: Offsets multiply the priors by ``exp(offset)``, which must stay within a float.
MAX_OFFSET = 300
#: A class that trails the best by more nats than this has no chance.
_MAX_LAG = 1e6
#: The limits of ``ln scale`` and of the two powers. Below 1, a wider margin is a surer one.
_LEAST, _MOST = np.array([-30, -1, -0.3]), np.array([30, 2, 0.8])
#: The mean and the precision of a normal prior on those three, which decides when rows are few.
_PRIOR_MEAN, _PRIOR_PRECISION = np.array([0, 0.5, 0]), np.array([0.05, 4, 8])
#: The share of labels that are taken to be arbitrary, so that no one row can set the temperature.
_LABEL_NOISE = 1e-5
#: How far the mean confidence may be from the share of rows that are right.
_MAX_GAP = 0.03
#: The ridge penalty on an offset, in calibrated nats.
_OFFSET_RIDGE = 10.0


class Temperature(NamedTuple):
    """``scale * known ** known_power * (1 + margin / knee) ** margin_power``.

    ``known`` is a row's number of known features and cells, and ``margin`` the lead of its best
    class over the next. With nothing known, the temperature is ``blank``.
    """

    scale: float
    known_power: float
    margin_power: float
    knee: float
    blank: float = 1.0

    def checked(self) -> "Temperature":
        least, most = (1e-20, *_LEAST[1:], 1e-10, 1e-6), (1e20, *_MOST[1:], _MAX_LAG, 1e6)
        return Temperature(*map(_checks.number, self._fields, self, least, most))

    def of(self, scores: Floats, known: Floats) -> Floats:
        """The temperature of each row of joint scores."""
        terms = _backend.engine.temperature_terms(known, _margins(scores), self.knee)
        temperatures = self.scale * np.exp(terms[:, 1:] @ self[1:3])
        return np.where((known > 0) & (scores.shape[1] > 1), temperatures, self.blank)


class Calibration(NamedTuple):
    temperature: Temperature
    #: The ``priors`` option that it was made under.
    priors: dict[Label, float] | str | None


def _margins(scores: Floats) -> Floats:
    if scores.shape[1] == 1:
        return np.zeros(len(scores))
    second, first = np.partition(scores, -2, axis=1)[:, -2:].T
    return np.minimum(first - second, _MAX_LAG)  # type: ignore[no-any-return]


def _lags(scores: Floats) -> Floats:
    """Each class's score less the best, with a row per class: NumPy is slow along short rows."""
    by_class = np.ascontiguousarray(scores.T)
    lags: Floats = np.maximum(by_class - by_class.max(axis=0), -_MAX_LAG)
    return lags


def _softmax(logits: Floats) -> Floats:
    odds: Floats = np.exp(np.maximum(logits, -60, out=logits), out=logits)
    odds /= odds.sum(axis=0)
    return odds


def fit_temperature(
    scores: Floats, known: Floats, classes: NDArray[np.int64], weights: Floats
) -> Temperature:
    """The temperature under which the rows' true ``classes`` are likeliest."""
    margins = _margins(scores)
    useful = (known > 0) & (weights > 0) & (margins > 0)
    if not useful.any():
        return Temperature(1.0, 0.0, 0.0, 1.0)
    lags, margins, weights = _lags(scores[useful]), margins[useful], weights[useful]
    weights = weights / weights.mean()
    typical = max(float(np.median(margins)), 1e-9)
    terms = _backend.engine.temperature_terms(known[useful], margins, typical / 10)
    truths = lags[classes[useful], np.arange(len(margins))]
    accuracy = (weights @ (truths == 0) + 0.5) / (len(margins) + 1)
    truths = np.where(truths > -_MAX_LAG, truths, -margins)  # a class that has no chance
    # As in Platt scaling, n rows cannot show that mistakes are rarer than 1 in n + 2.
    truths -= np.minimum(margins, 10 * typical) / (len(margins) + 2)

    def loss_and_step(point: Floats) -> tuple[float, Floats]:
        factors = np.exp(-terms @ point)
        shares = _softmax(lags * factors)
        right = np.exp(np.maximum(factors * truths, -60)) * shares.max(axis=0)
        loss = (
            -weights @ np.log(right + _LABEL_NOISE)
            + _PRIOR_PRECISION @ (point - _PRIOR_MEAN) ** 2 / 2
        )
        shares *= lags
        means = shares.sum(axis=0)
        variances = np.maximum(np.einsum("cr,cr->r", shares, lags) - means**2, 0)
        slopes = weights * factors * (truths - means) * right / (right + _LABEL_NOISE)
        gradient = slopes @ terms + _PRIOR_PRECISION * (point - _PRIOR_MEAN)
        information = terms.T * (weights * factors**2 * variances) @ terms + np.diag(
            _PRIOR_PRECISION
        )
        return float(loss), -np.linalg.solve(information, gradient)

    # Fisher scoring, from where the typical margin is 2 nats.
    point = np.array([np.log(typical / 2) - _PRIOR_MEAN[1] * terms[:, 1].mean(), *_PRIOR_MEAN[1:]])
    loss, step = loss_and_step(point := np.clip(point, _LEAST, _MOST))
    for _ in range(40):
        if (reach := np.abs(terms @ step).max()) < 3e-3:
            break
        step *= min(1, 2 / reach)
        trial = np.clip(point + step, _LEAST, _MOST)
        trial_loss, next_step = loss_and_step(trial)
        point, loss, step = (
            (trial, trial_loss, next_step) if trial_loss < loss else (point, loss, step / 4)
        )

    # Likelihood heeds every class's probability, but users see the best one's.
    logits, scale = lags * np.exp(-terms @ point), float(np.exp(point[0]))
    confidence = np.average(_softmax(logits.copy()).max(axis=0), weights=weights)
    if abs(confidence - accuracy) > _MAX_GAP:
        scale *= temperature_for(
            logits.T, weights, np.clip(confidence, accuracy - _MAX_GAP, accuracy + _MAX_GAP)
        )
    return Temperature(scale, float(point[1]), float(point[2]), typical / 10)


def temperature_for(scores: Floats, weights: Floats, confidence: float) -> float:
    """What to divide scores by for the best class to have this probability on average."""
    lags, low, high = _lags(scores), -12.0, 12.0
    for _ in range(24):
        middle = (low + high) / 2
        reached = np.average(_softmax(lags * np.exp(-middle)).max(axis=0), weights=weights)
        low, high = (middle, high) if reached > confidence else (low, middle)
    return float(np.exp(high))


def fit_offsets(
    scores: Floats, temperatures: Floats, classes: NDArray[np.int64], weights: Floats
) -> Floats:
    """What to add to each class's scores to make the rows' true ``classes`` likeliest."""
    typical = float(np.median(temperatures))
    factors, lags = typical / temperatures, _lags(scores) / temperatures
    pulls = weights / weights.mean() * factors
    wanted = np.bincount(classes, pulls, len(lags))
    offsets = np.zeros(len(lags))
    for _ in range(12):
        logits = lags + offsets[:, None] * factors
        shares = _softmax(logits - logits.max(axis=0))
        gradient = shares @ pulls - wanted + _OFFSET_RIDGE * offsets
        curvature = (shares * (1 - shares)) @ (pulls * factors) + _OFFSET_RIDGE
        # Newton's step for each class alone, shortened because they all move at once.
        offsets -= np.clip(0.6 * gradient / curvature, -1, 1)
    return np.clip(typical * offsets, -MAX_OFFSET, MAX_OFFSET)
