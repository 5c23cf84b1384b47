"""``nbfast evaluate``."""

import warnings
from functools import reduce
from operator import add
from typing import IO, Any

from nbfast import Report, evaluate
from nbfast.cli._examples import Examples
from nbfast.cli._label_lists import as_sets
from nbfast.cli._models import Model
from nbfast.cli._source import Source


def report_on(model: Model, source: Source, examples: Examples, label: str) -> Report:
    examples.ask(source, label)
    batches = (examples.labelled(batch, label, source) for batch in source)
    reports = (
        evaluate(model, examples.X(rows), as_sets(y.to_pylist()) if examples.several else y)
        for rows, y in batches
        if len(y)
    )
    if (first := next(reports, None)) is None:
        raise ValueError(f"there are no rows with a label in {label!r} to evaluate on")
    return reduce(add, reports, first)


def describe(report: Report, precision: float | None) -> tuple[dict[str, Any], str]:
    """For scripts, and for people."""
    found, text = report.to_dict(), str(report)
    found["classes"] = found["per_class"]
    if precision is not None:
        threshold, answered = report._operating_point(precision)
        found |= {"min_confidence": threshold, "answered": answered}
        text += (
            f"\n\nfor a precision of {precision:g}, predict with --min-confidence {threshold:g}, "
            f"which answers {answered:.1%} of the rows"
        )
    return found, text


def draw(report: Report, format: str, file: IO[bytes]) -> None:
    import matplotlib

    matplotlib.use("agg")
    from nbfast import plot

    figure: Any = plot.confusion(report).figure
    with warnings.catch_warnings(action="ignore"):  # of glyphs that the font lacks
        figure.savefig(file, format=format)
