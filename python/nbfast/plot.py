"""Pictures of a model. Each function takes ``ax=`` and returns the Matplotlib axes."""

from typing import Any

import numpy as np

from nbfast import _checks
from nbfast._classifiers.base import Classifier
from nbfast._classifiers.table import TableClassifier
from nbfast._input.tables import Name
from nbfast._input.targets import Targets
from nbfast._terms.density import DensityTerm
from nbfast._terms.numeric import NumericTerm

try:
    from matplotlib import pyplot
    from matplotlib.axes import Axes
except ImportError as error:
    raise ImportError("nbfast.plot needs Matplotlib; install nbfast's 'plot' extra") from error

__all__ = ["decision_regions", "reliability", "top_features"]

_MAX_BARS = 1000


def decision_regions(model: TableClassifier, column: Name, *, ax: Axes | None = None) -> Axes:
    """Draw each class's prior times its density on a numeric column, over the decision regions.

    With no costs, the highest curve owns each region, and the area under the others is the error.
    """
    if not isinstance(model, TableClassifier):
        raise TypeError(f"decision_regions needs a TableClassifier, not a {type(model).__name__}")
    alone = model._one_column(column, NumericTerm)
    distribution = alone.distributions()
    low, high = distribution.span()
    points, step = np.linspace(low, high, 500, retstep=True)
    # A density column's own steps are too fine to read, so its curve is a running mean.
    reaches = step * (np.arange(1, 13) if isinstance(alone.term, DensityTerm) else np.array([0.5]))
    shares = sum(distribution.cdf(points + r) - distribution.cdf(points - r) for r in reaches)
    heights = alone.priors * shares / (2 * reaches.sum())

    ax = ax or pyplot.subplots(layout="constrained")[1]
    lines = ax.plot(points, heights)
    regions = alone.regions()
    for start, end, label in regions:
        if start < high and end > low:
            colour = lines[alone.classes.places[label]].get_color()
            ax.axvspan(max(start, low), min(end, high), color=colour, alpha=0.12, linewidth=0)
            if start > low and len(regions) <= 12:  # more lines would hide the curves
                ax.axvline(start, color="0.4", linestyle=":", linewidth=1)
    # Names and labels are the user's text, in which "$" and a leading "_" mean nothing.
    legend = ax.legend(lines, [str(label) for label in alone.classes.labels])
    for text in (*legend.get_texts(), ax.set_xlabel(str(column))):
        text.set_parse_math(False)
    ax.set(xlim=(low, high), ylim=(0, None), ylabel="prior × density")
    return ax


def top_features(
    model: Classifier[Any], n: int = 10, *, labels: Any = None, ax: Axes | None = None
) -> Axes:
    """Draw a bar for each of the `top_features` of each class, or of those in ``labels``."""
    found = model.top_features(n)
    if labels is not None:
        classes = model._model().classes
        wanted = (classes.labels[classes.place(label, "labels")] for label in labels)
        found = {label: found[label] for label in wanted}
    names = [name for features in found.values() for name, _ in features]
    if len(names) > _MAX_BARS:
        raise ValueError(
            f"{len(names)} bars are over the limit of {_MAX_BARS}; lower n, or choose labels="
        )
    size = 6.4, 1.2 + 0.2 * max(len(names), len(found))
    ax = ax or pyplot.subplots(figsize=size, layout="constrained")[1]
    ends = np.cumsum([len(features) for features in found.values()])
    bars = [
        ax.barh(range(end - len(features), end), [odds for _, odds in features])
        for end, features in zip(ends, found.values(), strict=True)
    ]
    ax.set_yticks(range(len(names)), names, parse_math=False)
    # Colours repeat after ten classes, so each class is named beside its bars.
    for label, group in zip(found, bars, strict=True):
        if len(group):
            middle = (group[0].get_y() + group[-1].get_y() + group[-1].get_height()) / 2
            place: dict[str, Any] = {"transform": ax.get_yaxis_transform(), "va": "center"}
            ax.text(
                1.02, middle, str(label), color=group[0].get_facecolor(), parse_math=False, **place
            )
    ax.set(ylim=(max(len(names), 1) - 0.4, -0.6), xlabel="log-odds for the class")
    return ax


def reliability(
    model: Classifier[Any], X: Any, y: Any, *, bins: int = 15, ax: Axes | None = None
) -> Axes:
    """Draw how often the model is right against its confidence, on rows that it has not learned.

    A calibrated model lies on the diagonal. A point's area shows its share of the rows, and the
    legend gives the calibration error: the mean distance from the diagonal.
    """
    bins, predictor = _checks.integer("bins", bins, 1, 1000), model._predictor()
    rows = predictor.schema.open(X)
    targets = Targets(rows.length, y, None, predictor.classes)
    guesses, confidences, *_ = predictor.classify(rows, 0)
    right = guesses == predictor.truths(targets, len(guesses))[0]
    targets.finish()
    if not len(right):
        raise ValueError("X has no rows to draw")
    places = np.minimum((confidences * bins).astype(np.intp), bins - 1)
    sizes, claimed, earned = (np.bincount(places, each) for each in (None, confidences, right))
    error = np.abs(claimed - earned).sum() / len(right)
    sizes, claimed, earned = (each[sizes > 0] for each in (sizes, claimed, earned))

    ax = ax or pyplot.subplots(figsize=(4.8, 4.8), layout="constrained")[1]
    ax.plot([0, 1], [0, 1], color="0.6", linestyle=":")
    (line,) = ax.plot(claimed / sizes, earned / sizes, label=f"calibration error {error:.3f}")
    areas = 8 + 400 * sizes / len(right)
    ax.scatter(claimed / sizes, earned / sizes, areas, color=line.get_color(), clip_on=False)
    ax.set(xlim=(0, 1), ylim=(0, 1), xlabel="confidence", ylabel="share that is right")
    ax.legend(loc="upper left")
    return ax
