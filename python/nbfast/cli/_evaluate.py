"""``nbfast evaluate``."""

from collections import Counter
from typing import IO, Any

import numpy as np
import pyarrow as pa

from nbfast.cli._examples import Examples, Model
from nbfast.cli._messages import aligned, counted, printable
from nbfast.cli._source import Source

#: How many confusions are listed, and how many classes are drawn.
_CONFUSIONS, _DRAWN = 10, 40

#: The rows of each true label and predicted label.
Confusion = Counter[tuple[Any, Any]]


def confusion(model: Model, source: Source, examples: Examples, label: str) -> Confusion:
    examples.ask(source, label)
    counts: Confusion = Counter()
    for batch in source:
        rows, labels = examples.labelled(batch, label, source)
        if len(labels):
            pairs = pa.table({"true": labels, "predicted": model.predict(examples.X(rows))})
            found = pairs.group_by(["true", "predicted"]).aggregate([([], "count_all")])
            counts.update({(r["true"], r["predicted"]): r["count_all"] for r in found.to_pylist()})
    if not counts:
        raise ValueError(f"there are no rows with a label in {label!r} to evaluate on")
    return counts


def _totals(counts: Confusion, side: int) -> Counter[Any]:
    totals: Counter[Any] = Counter()
    for pair, rows in counts.items():
        totals[pair[side]] += rows
    return totals


def scores(counts: Confusion) -> dict[str, Any]:
    true, predicted = _totals(counts, 0), _totals(counts, 1)
    classes = [
        {
            "label": label,
            "precision": counts[label, label] / max(predicted[label], 1),
            "recall": counts[label, label] / max(true[label], 1),
            "f1": 2 * counts[label, label] / (true[label] + predicted[label]),
            "rows": true[label],
        }
        for label in sorted(true | predicted)
    ]
    mistakes = sorted((-rows, *pair) for pair, rows in counts.items() if pair[0] != pair[1])
    return {
        "rows": counts.total(),
        "accuracy": sum(counts[label, label] for label in true) / counts.total(),
        "macro_f1": sum(each["f1"] for each in classes) / len(classes),
        "classes": classes,
        "confusions": [
            {"true": a, "predicted": b, "rows": -n} for n, a, b in mistakes[:_CONFUSIONS]
        ],
    }


def report(found: dict[str, Any]) -> str:
    summary = f"accuracy {found['accuracy']:.4f} on {counted(found['rows'], 'row')}"
    classes = [
        [
            *(f"{each[name]:.3f}" for name in ("precision", "recall", "f1")),
            f"{each['rows']:,}",
            each["label"],
        ]
        for each in found["classes"]
    ]
    parts = [
        f"{summary}; macro F1 {found['macro_f1']:.4f}",
        aligned([["precision", "recall", "F1", "rows", "class"], *classes]),
    ]
    if mistakes := [
        [f"{c['rows']:,}", f"{c['true']} -> {c['predicted']}"] for c in found["confusions"]
    ]:
        parts.append(aligned([["rows", "commonest confusions (true -> predicted)"], *mistakes]))
    return "\n\n".join(parts)


def draw(counts: Confusion, format: str, file: IO[bytes]) -> None:
    """The confusion matrix of the commonest classes, shaded by share of the true class."""
    import warnings

    from matplotlib.figure import Figure

    true = _totals(counts, 0)
    labels = sorted(label for label, _ in (true + _totals(counts, 1)).most_common(_DRAWN))
    rows = np.array([[counts[a, b] for b in labels] for a in labels])
    shares = rows / np.array([[max(true[label], 1)] for label in labels])
    side = 4 + 0.25 * len(labels)
    ax = (figure := Figure((side, side), layout="constrained")).subplots()
    ax.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    names = [printable(label)[:30] for label in labels]
    ax.set_xticks(range(len(names)), names, rotation=90, parse_math=False)
    ax.set_yticks(range(len(names)), names, parse_math=False)
    for (y, x), number in np.ndenumerate(rows):
        if number:
            colour = "white" if shares[y, x] > 0.5 else "black"
            ax.text(x, y, str(number), ha="center", va="center", color=colour, size=7)
    ax.set(xlabel="predicted", ylabel="true", title=f"accuracy {scores(counts)['accuracy']:.3f}")
    with warnings.catch_warnings(action="ignore"):  # of glyphs that the font lacks
        figure.savefig(file, format=format)
