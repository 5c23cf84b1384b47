"""Reads the training rows, a batch at a time. It keeps the ids of their words, and no text."""

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from nbfast._input.targets import Targets
from nbfast._limits import MIN_TOTAL_WEIGHT
from nbfast._terms.schema import Schema
from nbfast._terms.term import Floats
from nbfast._terms.text import TextTerm
from nbfast._values.labels import Classes

if TYPE_CHECKING:
    from nbfast._native import Corpus

#: ``X``, ``y`` and ``sample_weight``, for one part of the rows after another.
Parts = Iterable[tuple[Any, Any, Any]]


class Examples(NamedTuple):
    classes: Classes
    corpus: "Corpus"
    #: By row: its class, and its sample weight.
    truths: NDArray[np.uint32]
    weights: Floats
    #: By row: a hash of its words, which is 0 if it has none.
    fingerprints: NDArray[np.uint64]


def read(schema: Schema, parts: Parts, n_jobs: int | None, show: Callable[[str], None]) -> Examples:
    (term,), corpus = schema.texts.values(), None
    unpunctuated = TextTerm(term.options).analyzer  # a text is a repeat however it is punctuated
    classes, labels, weights, fingerprints, seen = Classes(), [], [], [], 0
    for X, y, sample_weight in parts:
        rows = schema.open(X)
        targets = Targets(rows.length, y, sample_weight, classes)
        for batch, size in schema.batches(rows):
            codes, places, _, given = targets.read(size)
            labels.append((codes, [targets.classes.labels[at] for at in places]))
            weights.append(np.ones(size) if given is None else given)
            fingerprints.append(unpunctuated.fingerprints(batch, n_jobs))
            words = term.analyzer.corpus(batch, n_jobs)
            if corpus is None:
                corpus = words
            else:
                corpus.take_over(words)
            del batch  # before the next one is read
            show(f"reading: {(seen := seen + size):,} rows")
        targets.finish()
        classes = targets.classes
    if corpus is None:
        raise ValueError("X has no rows to learn from")
    if (total := sum(each.sum() for each in weights)) < MIN_TOTAL_WEIGHT:
        raise ValueError(
            f"the rows weigh {total:g} in all; give a sample_weight that sums to "
            f"{MIN_TOTAL_WEIGHT:g} or more"
        )
    truths = [
        np.array([classes.places[x] for x in names], np.uint32)[codes] for codes, names in labels
    ]
    return Examples(
        classes,
        corpus,
        np.concatenate(truths),
        np.concatenate(weights),
        np.concatenate(fingerprints),
    )
