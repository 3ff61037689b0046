"""FITS images: opening a file within the limits, picking its image, and reading its header."""
