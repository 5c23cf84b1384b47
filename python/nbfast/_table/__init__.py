"""The classifier for whole records, and its kinds of column."""
