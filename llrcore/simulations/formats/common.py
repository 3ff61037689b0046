"""What the readers of all formats share."""

import math
import re
from collections.abc import Sequence
from typing import Any

from llrcore.errors import InputError, UnusableImageError
from llrcore.io.fits.files import open_fits
from llrcore.io.fits.hdus import Hdu, stored_plane
from llrcore.io.fits.headers import Header, band_name, number
from llrcore.simulations.formats.blur import blurring_card
from llrcore.simulations.view import View
from llrcore.surveys.units import Unit, parse_unit


class ImageFile:
    """A file whose format is to be recognised. It is opened as FITS only when a reader asks for that."""

    def __init__(self, url: str, hdus: list[Hdu] | None = None) -> None:
        self.url, self._hdus = url, hdus

    @property
    def hdus(self) -> list[Hdu]:
        self._hdus = self._hdus or open_fits(self.url)
        return self._hdus

    def view(self, hdu: Hdu, plane: int | None = None, **facts: Any) -> View:
        """Return one plane of an HDU, with the other fields of `View`."""
        width, height = (abs(number(hdu.header, key) or 0) for key in ("CDELT1", "CDELT2"))
        if width and height and not math.isclose(width, height, rel_tol=0.01):
            raise UnusableImageError(
                f"its pixels are not square: CDELT1 is {width:.4g} and CDELT2 {height:.4g}"
            )
        unit_text, blurred_by = str(hdu.header.get("BUNIT") or ""), blurring_card(hdu.header)
        pixels = stored_plane(hdu, plane, self.url)
        return View(pixels=pixels, unit_text=unit_text, blurred_by=blurred_by, **facts)


def header_unit(header: Header, wavelength_um: float | None = None) -> Unit | None:
    """Return a physical ``BUNIT``."""
    return parse_unit(str(header.get("BUNIT", "")), wavelength_um)


def header_redshift(header: Header, key: str = "REDSHIFT") -> float:
    """Return a redshift, or 0. Simulations give their last snapshot's as a rounding error."""
    redshift = number(header, key) or 0
    return redshift if redshift > 1e-6 else 0


def pixel_kpc(header: Header) -> float | None:
    """Return a physical pixel size. SKIRT before version 9 puts its unit in ``CTYPE1``."""
    for key in ("CUNIT1", "CTYPE1"):
        if (kpc := {"pc": 1e-3, "kpc": 1.0}.get(str(header.get(key)))) and (step := number(header, "CDELT1")):
            return abs(step) * kpc
    return None


def plane_of(filters: Sequence[str], band: str, chosen: int | None, url: str) -> int:
    """Return the plane of a band in a cube whose filters have names. ``chosen`` picks among several."""
    planes = [
        plane
        for plane, name in enumerate(filters)
        if band_name(name) == band_name(band)
        # A band that is not one of SDSS's letters, such as Ks or NUV, may be any word of the name.
        or (band.lower() not in set("ugrizy") and band.lower() in re.split(r"[^a-z0-9]+", name.lower()))
    ]
    if not planes:
        raise UnusableImageError(f"the cube has no {band} band, only {', '.join(filters)}")
    if chosen in planes or (chosen is None and len(planes) == 1):
        return planes[0] if chosen is None else chosen
    choices = " or ".join(f"{plane} ({filters[plane]})" for plane in planes)
    raise InputError(f"Set `plane` to {choices}: that is the {band} band of {url}.")
