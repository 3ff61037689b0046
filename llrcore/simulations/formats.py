"""Which format a file of simulated images has."""

import math

from llrcore.errors import UnusableImageError
from llrcore.io.fits.hdus import Hdu
from llrcore.io.fits.headers import number
from llrcore.simulations.hsc import hsc
from llrcore.simulations.single import plain, realsim
from llrcore.simulations.skirt import broadband, native
from llrcore.simulations.source import Source
from llrcore.simulations.sunrise import sunrise
from llrcore.surveys.settings import DeclaredMock


def known_source(hdus: list[Hdu], url: str, declared: DeclaredMock, band: str) -> Source | None:
    """Return one band of a file in a format that only simulations have, or None for any other file."""
    readers = (broadband, native, sunrise, hsc, realsim)
    return next(filter(None, (read(hdus, url, declared, band) for read in readers)), None)


def find_source(hdus: list[Hdu], url: str, declared: DeclaredMock, band: str) -> Source:
    """Return one band of a simulated image in any format."""
    source = known_source(hdus, url, declared, band) or plain(hdus, url, declared, band)
    width, height = (abs(number(source.hdu.header, key) or 0) for key in ("CDELT1", "CDELT2"))
    if width and height and not math.isclose(width, height, rel_tol=0.01):
        raise UnusableImageError(f"its pixels are not square: CDELT1 is {width:.4g} and CDELT2 {height:.4g}")
    return source
