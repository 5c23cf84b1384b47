"""What a model has learned: engine counts, with the labels of their classes."""

from typing import TYPE_CHECKING, Any

from ._columns import column
from ._labels import Classes
from ._targets import Targets
from ._text_schema import TextSchema

if TYPE_CHECKING:
    from ._native import Counts


class Learned:
    """The classes never change. The counts change only through `add` and `subtract`."""

    __slots__ = ("classes", "counts", "schema")

    def __init__(self, schema: TextSchema, classes: Classes, counts: "Counts") -> None:
        self.schema = schema
        self.classes = classes
        self.counts = counts

    def copy(self) -> "Learned":
        return Learned(self.schema, self.classes, self.counts.copy())

    def with_classes(self, classes: Classes) -> "Learned":
        """The same counts among other classes, which leave out only empty ones."""
        if classes is self.classes:
            return self
        if classes.labels == self.classes.labels:
            return Learned(self.schema, classes, self.counts.copy())
        places = [classes.places.get(label) for label in self.classes.labels]
        return Learned(self.schema, classes, self.counts.with_classes(places, len(classes)))

    def add(self, other: "Learned") -> "Learned":
        """Add in place and return itself or, if there are new classes, return a new object."""
        total = self
        if other.classes is not self.classes:
            total = self.with_classes(self.classes.including(other.classes.labels))
            other = other.with_classes(total.classes)
        total.counts.add(other.counts)
        return total

    def subtract(self, other: "Learned") -> "Learned":
        """Undo `add`, in place or, if that empties classes, in a new object without them."""
        taken = other.with_classes(self.classes).counts
        pairs = zip(self.counts.class_documents(), taken.class_documents(), strict=True)
        stays = [ours != theirs or theirs == 0 for ours, theirs in pairs]
        if all(stays):
            self.counts.subtract(taken)
            return self
        rest = self.copy()
        rest.counts.subtract(taken)
        labels = (label for label, kept in zip(self.classes.labels, stays, strict=True) if kept)
        return rest.with_classes(Classes(labels))


def count(
    schema: TextSchema,
    X: Any,
    y: Any,
    sample_weight: object,
    classes: Classes,
    allowed: Classes | None,
    n_jobs: int | None,
) -> Learned | None:
    """Count labelled rows among ``classes`` and any new ones. None if there are no classes."""
    if type(X) is type(y) is list and len(X) == len(y) == 1 and sample_weight is allowed is None:
        # Row-by-row learning would spend a third of its time opening columns.
        (label,) = y
        if type(label) is classes.type and label in classes.places:
            counts = schema.count_one(X[0], classes.places[label], len(classes.labels))
            return Learned(schema, classes, counts)

    texts = column(X, "X")
    targets = Targets(texts.length, y, sample_weight, classes, allowed)
    total = None
    held = []
    while True:
        documents = schema.read(texts)
        rows = len(documents)
        if rows == 0 and total is not None:
            break
        codes, places, weights = targets.read(rows)
        classes = targets.classes
        counts = schema.analyzer.count(
            documents, codes, places, len(classes), weights, None, n_jobs
        )
        batch = Learned(schema, classes, counts)
        total = batch if total is None else total.add(batch)
        if schema.needs_idf:
            held.append((documents, codes, [classes.labels[place] for place in places], weights))
        del documents  # before the next batch is read
        if texts.position == texts.length:
            break
    targets.finish()

    if held:
        idf, total = total.counts.idf(schema.pruning(total.counts)), None
        for documents, codes, labels, weights in held:
            places = [classes.places[label] for label in labels]
            counts = schema.analyzer.count(
                documents, codes, places, len(classes), weights, idf, n_jobs
            )
            batch = Learned(schema, classes, counts)
            total = batch if total is None else total.add(batch)
    return total if classes.labels else None
