"""A reader for each format of simulated image. It returns one band of a file, or None for another format."""

from collections.abc import Callable

from llrcore.simulations.formats.common import ImageFile
from llrcore.simulations.formats.hsc import hsc
from llrcore.simulations.formats.single import plain, realsim
from llrcore.simulations.formats.skirt import broadband, native
from llrcore.simulations.formats.sunrise import sunrise
from llrcore.simulations.view import View
from llrcore.surveys.settings import DeclaredMock

Reader = Callable[[ImageFile, DeclaredMock, str], View | None]
FORMATS: list[Reader] = [broadband, native, sunrise, hsc, realsim]
"""Tried in order. Those that are not FITS come first."""


def known_view(file: ImageFile, declared: DeclaredMock, band: str) -> View | None:
    """Return one band of a file in a format that only simulations have, or None for any other file."""
    return next(filter(None, (read(file, declared, band) for read in FORMATS)), None)


def read_view(file: ImageFile, declared: DeclaredMock, band: str) -> View:
    """Return one band of a simulated image in any format."""
    return known_view(file, declared, band) or plain(file, declared, band)
