"""A toy universe of Sérsic bodies with random structure, and a survey of it.

It shares no galaxy or telescope code with ``llrcore``.
"""

from benchmarks.validation.flocculent.galaxy import FINE_ARCSEC, Galaxy, random_galaxy, render
from benchmarks.validation.flocculent.survey import NIGHTS, night_files, study

__all__ = ["FINE_ARCSEC", "NIGHTS", "Galaxy", "night_files", "random_galaxy", "render", "study"]
