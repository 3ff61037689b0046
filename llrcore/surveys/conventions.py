"""How surveys write their name, a zero point, a band's plane or compressed pixels into a header."""

import math
import re
from collections.abc import Callable

import numpy as np

from llrcore.arrays import Array
from llrcore.errors import UnusableImageError
from llrcore.io.fits.headers import Header, band_name, header_band, number
from llrcore.surveys.settings import PresetName

_MOST_ASINH = 30
"""A compressed value of 30 would be 10¹² times the softening, so an image that reaches it is linear."""
_SIGNATURES: dict[PresetName, dict[str, str]] = {
    "sdss": {"ORIGIN": "SDSS", "SURVEY": "SDSS"},
    "legacy": {"SURVEY": "DECaLS|BASS|MzLS|LS$|Legacy", "LEGPIPEV": "."},
    "hsc": {"HSCPIPE_VERSION": ".", "FILTER": "HSC-", "INSTRUME": "HSC|Hyper Suprime"},
    "panstarrs": {"FPA.TELESCOPE": "PS[12]", "PSCAMERA": "GPC"},
    "euclid": {"TELESCOP": "Euclid", "SOFTINST": "Euclid"},
    "jwst": {"TELESCOP": "JWST", "JWST_X": "."},
}
"""Cards that only one survey writes, with how their values start."""


def header_preset(header: Header) -> PresetName | None:
    """Return the survey that a header shows its image to be from."""
    for preset, cards in _SIGNATURES.items():
        if any(re.match(start, str(header[key]), re.I) for key, start in cards.items() if key in header):
            return preset
    return "legacy" if {"BAND", "BAND0", "BANDS"} <= header.keys() else None  # its PSF files


def zero_point_mag(header: Header, preset: PresetName | None) -> float | None:
    """Return the AB magnitude of a pixel value of 1, as the header's survey, or else ``preset``, gives it."""

    def plus_log(constant: float, sign: int, key: str) -> float | None:
        value = number(header, key) or 0
        return constant + sign * 2.5 * math.log10(value) if value > 0 else None

    match header_preset(header) or preset:
        case "hsc":
            return plus_log(0, 1, "FLUXMAG0")
        case "panstarrs":
            return plus_log(25, 1, "EXPTIME")
        case "euclid":
            return number(header, "MAGZERO")
        case "jwst" if "BUNIT" not in header:  # DN/s, in an uncalibrated image, has PIXAR_SR too
            # A drizzled mosaic in other units keeps the detector's PIXAR_SR, and states PHOTFNU.
            return plus_log(8.90, -1, "PHOTFNU") or plus_log(-6.10, -1, "PIXAR_SR")
    return None


def plane_bands(header: Header) -> str:
    """Return the letter of each plane of a Legacy Surveys cutout, which lists them in ``BANDS``."""
    bands = str(header.get("BANDS", "")).lower()
    # A file with an HDU for each band lists them all too, and each HDU states its own.
    return bands if set(bands) <= set("ugrizy") and ("NAXIS3" in header or not header_band(header)) else ""


def band_plane(header: Header, declared: int | None, band: str) -> int | None:
    """Return the plane of a cube to read."""
    if not (bands := plane_bands(header)):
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
