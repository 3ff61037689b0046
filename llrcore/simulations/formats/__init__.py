"""A reader for each format of simulated image. It returns one band of a file, or None for another format."""

from collections.abc import Callable

from llrcore.errors import InputError
from llrcore.simulations.formats.common import ImageFile
from llrcore.simulations.formats.hsc import hsc
from llrcore.simulations.formats.single import plain, realsim
from llrcore.simulations.formats.skirt import skirt9, skirt_broadband
from llrcore.simulations.formats.sunrise import sunrise
from llrcore.simulations.view import View
from llrcore.surveys.settings import DeclaredMock

Reader = Callable[[ImageFile, DeclaredMock, str], View | None]
FORMATS: list[Reader] = [skirt_broadband, skirt9, sunrise, hsc, realsim]
"""Tried in order. Those that are not FITS come first. Each is named after its format."""


def read_view(file: ImageFile, declared: DeclaredMock, band: str) -> View:
    """Return one band of a simulated image in any format."""
    known = filter(None, (read(file, declared, band) for read in FORMATS))
    view = next(known, None) or plain(file, declared, band)
    if declared.distance_mpc and view.format != "skirt9":
        raise InputError(
            f"`distance_mpc` is for SKIRT 9's cubes, but {file.url} is {view.format}. Remove it."
        )
    return view
