"""Pictures of a model. Each function takes ``ax=`` and returns the Matplotlib axes."""

import numpy as np

from ._table import NUMERIC, TableClassifier
from ._tables import Name

try:
    from matplotlib import pyplot
    from matplotlib.axes import Axes
except ImportError as error:
    raise ImportError("nbfast.plot needs Matplotlib; install nbfast's 'plot' extra") from error

__all__ = ["decision_regions"]


def decision_regions(model: TableClassifier, column: Name, *, ax: Axes | None = None) -> Axes:
    """Draw each class's prior times its density on a numeric column, over the decision regions.

    With no costs, the highest curve owns each region, and the area under the others is the error.
    """
    if not isinstance(model, TableClassifier):
        raise TypeError(f"decision_regions needs a TableClassifier, not a {type(model).__name__}")
    alone = model._one_column(column, NUMERIC)
    distribution = alone.distribution()
    low, high = distribution.span()
    points, step = np.linspace(low, high, 500, retstep=True)
    # A density column's own steps are too fine to read, so its curve is a running mean.
    reaches = step * (np.arange(1, 13) if alone.kind == "density" else np.array([0.5]))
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
