"""What a model has learned: counts, with the labels of their classes."""

from collections.abc import Container, Mapping
from typing import Any, NamedTuple

from nbfast._input.labels import Classes, Label
from nbfast._input.targets import Targets
from nbfast._schema import Schema
from nbfast._tuning.temperature import Calibration


class Adjustments(NamedTuple):
    """What ``calibrate`` and ``tune`` found, and the user's notes. It outlasts further learning."""

    calibration: Calibration | None = None
    #: Added to the scores of the classes that it names.
    offsets: Mapping[Label, float] = {}
    tuning: dict[str, list[Any]] | None = None
    metadata: Mapping[str, str] = {}


_NO_ADJUSTMENTS = Adjustments()


class Learned:
    """The classes never change. The counts change only through `add` and `subtract`."""

    __slots__ = ("adjustments", "classes", "counts", "schema")

    def __init__(
        self,
        schema: Schema,
        classes: Classes,
        counts: Any,
        adjustments: Adjustments = _NO_ADJUSTMENTS,
    ) -> None:
        self.adjustments = adjustments
        self.schema = schema
        self.classes = classes
        self.counts = counts

    def copy(self) -> "Learned":
        return Learned(self.schema, self.classes, self.counts.copy(), self.adjustments)

    def with_classes(self, classes: Classes) -> "Learned":
        """The same counts among other classes, which leave out only empty ones."""
        if classes is self.classes:
            return self
        if classes.labels == self.classes.labels:
            return Learned(self.schema, classes, self.counts.copy(), self.adjustments)
        places = [classes.places.get(label) for label in self.classes.labels]
        counts = self.counts.with_classes(places, len(classes))
        return Learned(self.schema, classes, counts, self.adjustments)

    def add(self, other: "Learned") -> "Learned":
        """Add in place and return itself or, if there are new classes, return a new object."""
        total = self
        if other.classes is not self.classes:
            total = total.with_classes(self.classes.including(other.classes.labels))
            other = other.with_classes(total.classes)
        total.counts.add(other.counts)
        return total

    def subtract(self, other: "Learned", keep: Container[Label]) -> "Learned":
        """Undo `add`: in place or, without the classes that it empties, in a new object."""
        taken = other.with_classes(self.classes).counts
        documents = self.counts.class_documents(), taken.class_documents()
        labels = [
            label
            for label, ours, theirs in zip(self.classes.labels, *documents, strict=True)
            if ours != theirs or theirs == 0 or label in keep
        ]
        if len(labels) == len(self.classes):
            self.counts.subtract(taken)
            return self
        rest = self.copy()
        rest.counts.subtract(taken)
        return rest.with_classes(Classes(labels))


def count(
    schema: Schema,
    X: Any,
    y: Any,
    sample_weight: object,
    classes: Classes,
    allowed: Classes | None,
    n_jobs: int | None,
) -> Learned | None:
    """Count labelled rows among ``classes`` and any new ones. None if nothing can be said yet."""
    if type(X) is type(y) is list and len(X) == len(y) == 1 and sample_weight is allowed is None:
        # Row-by-row learning would spend a quarter of its time opening columns.
        (label,) = y
        if type(label) is classes.type and label in classes.places and schema.count_one:
            counts = schema.count_one(X[0], classes.places[label], len(classes.labels))
            return Learned(schema, classes, counts)

    rows = schema.open(X)
    targets = Targets(rows.length, y, sample_weight, classes, allowed)
    if (settled := schema.resolve(rows)) is None:
        targets.finish()
        return None

    def plus(total: Learned | None, batch: Any, idf: Any, *labels: Any) -> Learned:
        codes, places, weights = labels
        classes = targets.classes
        counts = settled.count(batch, codes, places, len(classes), weights, idf, n_jobs)
        learned = Learned(settled, classes, counts)
        return learned if total is None else total.add(learned)

    total, held = None, []
    while total is None or rows.position != rows.length:
        start = rows.position
        batch = settled.read(rows)
        if rows.position == start and total is not None:
            break
        codes, places, weights = targets.read(rows.position - start)
        total = plus(total, batch, None, codes, places, weights)
        if settled.needs_idf:
            held.append((batch, codes, [targets.classes.labels[at] for at in places], weights))
        del batch  # before the next one is read
    targets.finish()

    if held:
        idf, total = settled.idf(total.counts), None
        for batch, codes, labels, weights in held:
            places = [targets.classes.places[label] for label in labels]
            total = plus(total, batch, idf, codes, places, weights)
    return total if targets.classes.labels else None
