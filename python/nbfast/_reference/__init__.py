"""The engine in plain Python: the fallback for the Rust extension, and the check on it.

It has the interface of ``_native.pyi``, and is written to be read rather than to be fast.
"""

from nbfast._reference.counts import Analyzer, Counts
from nbfast._reference.input import ArrowReader, Cells, Documents, factorize, join_tokens
from nbfast._reference.table import TableScorer, count_table

__all__ = [
    "Analyzer",
    "ArrowReader",
    "Cells",
    "Counts",
    "Documents",
    "TableScorer",
    "count_table",
    "factorize",
    "join_tokens",
]
