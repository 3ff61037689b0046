"""Downloading what a study needs from the SDSS and IllustrisTNG archives."""
