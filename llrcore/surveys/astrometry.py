"""From places and directions on the sky to the pixels of an image."""

import re
import warnings

import numpy as np
from astropy import units as u
from astropy.coordinates import SkyCoord
from astropy.io import fits
from astropy.wcs import WCS

from llrcore.arrays import Array
from llrcore.errors import UnusableImageError
from llrcore.io.fits.headers import MATRIX_CARD, Header, number, wcs_scale_arcsec

_TEXT_CARD = re.compile(r"(CTYPE|CUNIT)[12]|RADE(C)?SYS")
_NUMBER_CARD = re.compile(
    rf"(CRVAL|CRPIX)[12]|{MATRIX_CARD.pattern}|PV[12]_\d+|[AB]P?_(ORDER|\d_\d)|EQUINOX|LONPOLE|LATPOLE"
)


def unit_vectors(ra_deg: Array, dec_deg: Array) -> Array:
    """Return places on the sky as points on a unit sphere, shaped ``(n, 3)``."""
    ra, dec = np.radians(ra_deg), np.radians(dec_deg)
    return np.column_stack([np.cos(dec) * np.cos(ra), np.cos(dec) * np.sin(ra), np.sin(dec)])


class Astrometry:
    """An image's world coordinate system. Pixel centres are at whole numbers, from 0.

    Raises
    ------
    UnusableImageError
        If the header has no celestial coordinates.
    """

    def __init__(self, header: Header) -> None:
        cards: Header = {key: str(value) for key, value in header.items() if _TEXT_CARD.fullmatch(key)}
        cards |= {key: number(header, key) for key in header if _NUMBER_CARD.fullmatch(key)}
        known = {
            key: int(value) if "ORDER" in key else value for key, value in cards.items() if value is not None
        }
        try:
            with warnings.catch_warnings(action="ignore"):
                self._wcs = WCS(fits.Header(known), naxis=2)
                self._wcs.wcs.set()
        except (ValueError, KeyError, MemoryError) as error:
            raise UnusableImageError("its WCS is not valid") from error
        if not self._wcs.has_celestial:
            raise UnusableImageError("its header has no WCS")
        # Celestial axes are in some unit of angle. Which one does not matter here.
        if wcs_scale_arcsec(header | {"CUNIT1": "deg"}) is None:
            raise UnusableImageError("its WCS does not give the size of a pixel")

    def sky(self, x_px: Array | float, y_px: Array | float) -> tuple[Array, Array]:
        """Return the ICRS right ascension and declination of pixels, in degrees."""
        place = self._wcs.pixel_to_world(x_px, y_px).icrs
        return place.ra.deg, place.dec.deg

    def pixel(self, ra_deg: Array | float, dec_deg: Array | float) -> tuple[Array, Array]:
        """Return (x, y) of ICRS positions; NaN for those that the projection does not reach."""
        return self._pixel(SkyCoord(ra_deg, dec_deg, unit="deg"))

    def angle_deg(self, x_px: float, y_px: float, position_angle_deg: float) -> float:
        """Turn a direction at a pixel, east of north, into one counter-clockwise from +x."""
        if not np.isfinite(position_angle_deg):
            return np.nan
        place = self._wcs.pixel_to_world(x_px, y_px).icrs
        x, y = self._pixel(place.directional_offset_by(position_angle_deg * u.deg, [-1, 1] * u.arcsec))
        return float(np.degrees(np.arctan2(y[1] - y[0], x[1] - x[0])))

    def _pixel(self, places: SkyCoord) -> tuple[Array, Array]:
        with warnings.catch_warnings(action="ignore"):  # distortions do not converge far off the image
            x, y = self._wcs.world_to_pixel(places)
        return x, y
