"""The classifier for raw text."""
