"""Single values: labels, cells, texts and their options. Both engines build on these."""
