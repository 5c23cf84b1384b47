"""Calibration and tuning, by scoring rows with their own counts left out."""
