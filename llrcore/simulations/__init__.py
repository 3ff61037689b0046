"""Simulated images: their sources and formats, and the calibration and placing that all share."""
