"""How surveys other than SDSS write a zero point, a band's plane or compressed pixels into a header."""

import math
from collections.abc import Callable

import numpy as np

from llrcore.arrays import Array
from llrcore.errors import UnusableImageError
from llrcore.io.fits.headers import Header, band_name, number
from llrcore.surveys.settings import PresetName

_MOST_ASINH = 30
"""A compressed value of 30 would be 10¹² times the softening, so an image that reaches it is linear."""


def zero_point_mag(header: Header, preset: PresetName | None) -> float | None:
    """Return the AB magnitude of a pixel value of 1, where a header follows its survey's convention."""

    def plus_log(constant: float, sign: int, key: str) -> float | None:
        value = number(header, key) or 0
        return constant + sign * 2.5 * math.log10(value) if value > 0 else None

    match preset:
        case "hsc":
            return plus_log(0, 1, "FLUXMAG0")
        case "panstarrs":
            return plus_log(25, 1, "EXPTIME")
        case "euclid":
            return number(header, "MAGZERO")
        case "jwst" if "BUNIT" not in header:  # DN/s, in an uncalibrated image, has PIXAR_SR too
            return plus_log(-6.10, -1, "PIXAR_SR")
    return None


def band_plane(header: Header, declared: int | None, band: str) -> int | None:
    """Return the plane of a cube to read. A Legacy Surveys cutout lists its planes in ``BANDS``."""
    bands = str(header.get("BANDS", "")).lower()
    if not bands or not set(bands) <= set("ugrizy"):
        return declared
    plane = bands.find(str(band_name(band)))
    if plane < 0:
        raise UnusableImageError(f"the image holds the bands {bands}, not {band}")
    if declared not in (None, plane):
        raise UnusableImageError(f"its {band} band is plane {plane}, not `plane` {declared}")
    return plane


def asinh_of(header: Header, stored: Array) -> Callable[[Array], Array] | None:
    """Return what turns a Pan-STARRS skycell's compressed values into linear counts.

    A linear cutout may keep the cards, but its values give it away.
    """
    offset, softening = number(header, "BOFFSET"), number(header, "BSOFTEN")
    if offset is None or not softening:
        return None
    # Scaled 16-bit numbers may be unable to reach the limit, and then no pixel needs to be read.
    highest = (number(header, "BZERO") or 0) + abs(number(header, "BSCALE") or 1) * 2**15
    if header.get("BITPIX") != 16 or highest > _MOST_ASINH:
        bands = (stored[row : row + 128, :] for row in range(0, len(stored), 128))
        if any((band[np.isfinite(band)] > _MOST_ASINH).any() for band in bands):
            return None
    return lambda values: offset + 2 * softening * np.sinh(0.4 * np.log(10) * values)
