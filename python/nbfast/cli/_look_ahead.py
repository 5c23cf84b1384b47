"""Finds out whether rows have several labels, before the first of them is learned."""

from collections.abc import Iterator
from itertools import chain
from tempfile import TemporaryFile

import pyarrow as pa

from nbfast.cli._batch import Batch, plain
from nbfast.cli._examples import Examples
from nbfast.cli._label_lists import is_list


def settling_labels(batches: Iterator[Batch], label: str, examples: Examples) -> Iterator[Batch]:
    """The same batches, with ``examples.several`` settled before the first comes.

    Most formats show it by the type of their labels. In fastText's lines only the last may have
    several, so those before it wait in a temporary file, as standard input cannot be read twice.
    """
    with TemporaryFile() as file:
        waiting, rest = [], batches
        for batch in batches:
            labels = batch.table[label]
            examples.several |= is_list(labels)
            if examples.several or not (batch.is_fasttext or labels.null_count == len(labels)):
                rest = chain([batch], batches)
                break
            rows = pa.record_batch(list(map(plain, batch.table.columns)), batch.table.column_names)
            waiting.append((batch._replace(table=None), rows.schema, file.write(rows.serialize())))
        file.seek(0)
        for batch, schema, size in waiting:
            rows = pa.ipc.read_record_batch(pa.py_buffer(file.read(size)), schema)
            yield batch._replace(table=pa.table(rows))
    yield from rest
