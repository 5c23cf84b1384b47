"""Flat arrays in a file that appears whole or not at all."""
