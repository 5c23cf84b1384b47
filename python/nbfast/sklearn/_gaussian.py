"""The estimator for numbers."""

from typing import TYPE_CHECKING, Any

import numpy as np
from sklearn import naive_bayes

from nbfast import _backend
from nbfast.sklearn._estimator import Estimator, Floats, dense, flat, require

if TYPE_CHECKING:
    from nbfast._native import _Labelled, _Output


def _pool(parts: Floats) -> Floats:
    """Along the first axis. The last holds a weight, each mean, and the squares about each."""
    weights, (means, squares) = parts[..., :1], np.split(parts[..., 1:], 2, axis=-1)
    total = weights.sum(axis=0)
    # Means that are all the same must stay exactly that, or a constant would have a variance.
    anchor = np.take_along_axis(means, weights.argmax(axis=0)[None], axis=0)[0] * (total > 0)
    mean = anchor + (weights * (means - anchor)).sum(axis=0) / np.where(total > 0, total, 1)
    spread = (squares + weights * (means - mean) ** 2).sum(axis=0)
    return np.concatenate([total, mean, spread], axis=-1)


class GaussianNB(Estimator, naive_bayes.GaussianNB):
    """`sklearn.naive_bayes.GaussianNB`, on all cores."""

    def _read(self, X: Any) -> Any:
        return dense(X, "iuf", np.float64)

    def _learned(self, rows: Any, labels: "_Labelled", fresh: bool) -> dict[str, Any]:
        def moments(labels: "_Labelled") -> Floats:
            parts = _backend.engine.class_moments(rows, labels)
            require(np.isfinite(parts).all())
            return _pool(parts.reshape(-1, labels[2], 1 + 2 * rows.shape[1]))

        # Or else going over all classes would be most of the work.
        require(len(rows) >= 4 * labels[2] or labels[2] * rows.shape[1] < 2000)
        found = moments(labels)
        require(((found[:, 0] == 0) | (found[:, 0] > 1e-7)).all())  # it takes less for none
        # The floor of the variances follows those of this batch, whatever its weights.
        plain = found if labels[3] is None else moments((*labels[:3], None))
        epsilon = self.var_smoothing * _pool(plain)[-rows.shape[1] :].max() / len(rows)
        if not fresh:
            sizes = flat(self.class_count_, self.classes_.shape)[:, None]
            before = np.hstack([sizes, self.theta_, sizes * (self.var_ - epsilon)])
            found = _pool(np.array([before, found]))
        sizes, (means, squares) = found[:, 0].copy(), np.split(found[:, 1:], 2, axis=1)
        variances = squares / np.where(sizes > 0, sizes, 1)[:, None] + epsilon
        if not fresh:
            variances[sizes == 0] = self.var_[sizes == 0]
        priors = sizes / sizes.sum()
        if self.priors is not None:
            priors = np.asarray(self.priors, np.float64) if fresh else self.class_prior_
            require(priors.shape == sizes.shape and priors.min() >= 0)
            require(abs(priors.sum() - 1) < 1e-6)
        return {
            "class_count_": sizes,
            "class_prior_": priors,
            "theta_": means.copy(),
            "var_": variances,
            "epsilon_": epsilon,
        }

    def _score(self, rows: Any, output: "_Output") -> Any:
        shape = len(self.classes_), self.n_features_in_
        means, variances = (flat(vars(self).get(name), shape) for name in ("theta_", "var_"))
        with np.errstate(divide="raise", invalid="raise"):
            peaks = -np.log(2 * np.pi * self.var_).sum(axis=1) / 2
        with np.errstate(divide="ignore"):
            offsets = flat(np.log(self.class_prior_) + peaks, shape[:1])
        return _backend.engine.score_gaussians(rows, means, variances, offsets, output)
