"""Reads rows, labels and weights from whatever holds them."""
