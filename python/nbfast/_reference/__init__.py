"""The engine in plain Python: the fallback for the Rust extension, and the check on it.

It has the interface of ``_native.pyi``, and is written to be read rather than to be fast.
"""

from .counts import Analyzer, Counts
from .input import ArrowReader, Documents, factorize

__all__ = ["Analyzer", "ArrowReader", "Counts", "Documents", "factorize"]
