"""What a file says of the simulated image in it, whatever its format."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass

from llrcore.errors import InputError, UnusableImageError
from llrcore.io.fits.hdus import Hdu
from llrcore.io.fits.headers import Header, band_name, number
from llrcore.surveys.settings import DeclaredMock
from llrcore.surveys.units import Unit, UnknownUnitError, declared_unit, parse_unit


@dataclass(frozen=True, kw_only=True)
class Source:
    """One band of one view. A fact that the file does not state is None, and a redshift is then 0.

    ``label`` names the filter or wavelength. ``rest_frame`` says whether the image still lacks
    cosmological dimming, and ``observed`` whether it holds a PSF and sky.
    """

    format: str
    hdu: Hdu
    plane: int | None = None
    label: str | None = None
    unit: Unit | None = None
    pixel_arcsec: float | None = None
    pixel_kpc: float | None = None
    redshift: float = 0
    rest_frame: bool | None = None
    observed: bool | None = False
    psf: Hdu | None = None

    def calibration(self, declared: DeclaredMock, url: str) -> Unit:
        """Return the unit of the pixel values, on which the file and the study must agree."""
        bunit = self.hdu.header.get("BUNIT")
        text = declared.unit or str(bunit or "")
        if not (self.unit or declared.wavelength_um or parse_unit(text)) and parse_unit(text, 1.0):
            raise InputError(f"{url} is in {text!r}. Set `wavelength_um`, the band's pivot wavelength.")
        stated = declared_unit(declared, declared.wavelength_um)
        if (unit := self.unit or stated) is None:
            raise UnknownUnitError(url, bunit)
        if stated and not (
            unit.per_arcsec2 == stated.per_arcsec2
            and math.isclose(unit.nmgy or 0, stated.nmgy or 0, rel_tol=0.01)
        ):
            raise InputError(
                f"{url} is in {bunit or self.format!r}, which contradicts `unit` or `zero_point_mag`. "
                "Remove that key."
            )
        return unit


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


def agreed(own: float | None, stated: float | None, key: str, url: str) -> float | None:
    """Return a fact that the file or the study states. If both do, they must agree."""
    if own and stated and not math.isclose(own, stated, rel_tol=0.01):
        raise InputError(f"{url} gives {own:.4g}, but `{key}` is {stated:g}. Remove that key.")
    return own or stated


def plane_of(filters: Sequence[str], band: str, chosen: int | None, url: str) -> int:
    """Return the plane of a band in a cube whose filters have names. ``chosen`` picks among several."""
    planes = [
        plane
        for plane, name in enumerate(filters)
        if band_name(name) == band_name(band) or band.lower() in re.split(r"[^a-z0-9]+", name.lower())
    ]
    # Johnson's and Cousins's U, R and I are not u, r and i.
    planes = [plane for plane in planes if not re.search("johnson|cousins", filters[plane].lower())]
    if not planes:
        raise UnusableImageError(f"the cube has no {band} band, only {', '.join(filters)}")
    if chosen in planes or (chosen is None and len(planes) == 1):
        return planes[0] if chosen is None else chosen
    choices = " or ".join(f"{plane} ({filters[plane]})" for plane in planes)
    raise InputError(f"Set `plane` to {choices}: that is the {band} band of {url}.")
