"""Counts labelled rows, a batch at a time."""

from typing import TYPE_CHECKING, Any

import numpy as np

from nbfast import _backend
from nbfast._bayes.model import TOTALS, BayesModel, counted_terms
from nbfast._input.columns import check_missing
from nbfast._input.tables import naming_column
from nbfast._input.targets import Targets
from nbfast._terms.schema import Key, Schema
from nbfast._values.cells import as_cell
from nbfast._values.labels import Classes

if TYPE_CHECKING:
    from nbfast._native import Idf, _Labels

_ONE_CODE = np.zeros(1, np.uint32)


def count(
    schema: Schema, X: Any, y: Any, weights: Any, classes: Classes, allowed: Any, n_jobs: int | None
) -> BayesModel | None:
    """Count rows among ``classes``, and any new ones that are ``allowed``. None if it is empty."""
    if type(X) is type(y) is list and len(X) == len(y) == 1 and weights is allowed is None:
        # Row-by-row learning would spend a quarter of its time opening columns.
        (label,), engine = y, _backend.engine
        if type(label) is classes.type and label in classes.places and (text := schema.text):
            documents = engine.Documents([text.document(X[0], 0)], 0, check_missing)
            labels: _Labels = _ONE_CODE, [classes.places[label]], len(classes.labels), None
            counts = engine.count_texts(documents, text.analyzer, None, labels, 1)
            return BayesModel(schema, classes, {TOTALS: counts})

    rows = schema.open(X)
    targets = Targets(rows.length, y, weights, classes, allowed)
    if (resolved := schema.resolve(rows)) is None:
        targets.finish()
        return None
    schema, needs_idf = resolved, any(text.needs_idf for text in resolved.texts.values())

    def plus(total: BayesModel | None, batch: Any, labels: "_Labels", idfs: Any) -> BayesModel:
        counts = count_batch(schema, batch, labels, idfs, n_jobs)
        model = BayesModel(schema, targets.classes, counts)
        return model if total is None else total.add(model)

    total, held = None, []
    for batch, size in schema.batches(rows):
        total = plus(total, batch, labels := targets.read(size), {})
        if needs_idf:
            held.append((batch, labels, targets.classes))
        del batch  # before the next one is read
    if total is None:  # no rows may still declare classes
        total = plus(None, schema.read(rows), targets.read(0), {})
    targets.finish()

    if held:  # TF-IDF's second pass
        first, texts = total.counts, [pair for pair in schema.texts.items() if pair[1].needs_idf]
        idfs = {key: first[key].idf(text.pruning(first[key])) for key, text in texts}
        total, classes = None, targets.classes
        for batch, (codes, places, _, weights), then in held:
            places = [classes.places[then.labels[at]] for at in places]
            total = plus(total, batch, (codes, places, len(classes), weights), idfs)
    return total if targets.classes.labels else None


def count_batch(
    schema: Schema, batch: Any, labels: "_Labels", idfs: dict[Key, "Idf"], n_jobs: int | None
) -> dict[Key, Any]:
    engine = _backend.engine
    if text := schema.text:
        return {TOTALS: engine.count_texts(batch, text.analyzer, idfs.get(TOTALS), labels, n_jobs)}
    counters = [term.counter(idfs.get(key)) for key, term in counted_terms(schema).items()]
    batch = batch or [engine.Cells([], 0, as_cell)] * len(counters)
    totals, by_term = engine.count_table(batch, counters, labels, n_jobs)
    counts: dict[Key, Any] = {TOTALS: totals}
    for (key, term), counted in zip(counted_terms(schema).items(), by_term, strict=True):
        with naming_column(key[0]):
            counts[key] = term.counts(counted, labels[2])
    return counts
