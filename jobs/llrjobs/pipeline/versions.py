"""The software behind a result."""

from importlib.metadata import distributions
from itertools import islice

_PACKAGES = (
    "galaxy-llr",
    "numpy",
    "scipy",
    "pandas",
    "astropy",
    "galsim",
    "sep",
    "keras",
    "tensorflow",
    "statmorph",
)


def package_versions() -> dict[str, str]:
    """Return the versions of the installed packages that can change a number."""
    return {name: found.version for name in _PACKAGES for found in islice(distributions(name=name), 1)}
