"""The software behind a result."""

from importlib.metadata import distributions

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
    installed = {package.name.lower(): package.version for package in distributions()}
    return {name: installed[name] for name in _PACKAGES if name in installed}
