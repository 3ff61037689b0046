"""A simulated image as its source gives it, whatever its format."""

import math
from dataclasses import dataclass

from llrcore.arrays import Array
from llrcore.errors import InputError
from llrcore.surveys.settings import DeclaredMock
from llrcore.surveys.units import Unit, UnknownUnitError, declared_unit, parse_unit


@dataclass(frozen=True, kw_only=True)
class View:
    """One band of one view. A fact that its source does not state is None, and a redshift is then 0.

    ``pixels`` is 2-D, in ``unit``, which its source spells as ``unit_text``. ``label`` names the filter or
    wavelength. ``rest_frame`` says whether the image still lacks cosmological dimming, and ``observed``
    whether it holds a PSF and sky. ``blurred_by`` is a header card that shows it to hold a PSF.
    """

    format: str
    pixels: Array
    label: str | None = None
    unit: Unit | None = None
    unit_text: str = ""
    pixel_arcsec: float | None = None
    pixel_kpc: float | None = None
    redshift: float = 0
    rest_frame: bool | None = None
    observed: bool | None = False
    psf: Array | None = None
    blurred_by: str = ""

    def calibration(self, declared: DeclaredMock, url: str) -> Unit:
        """Return the unit of the pixel values, on which the file and the study must agree."""
        text = declared.unit or self.unit_text
        if not (self.unit or declared.wavelength_um or parse_unit(text)) and parse_unit(text, 1.0):
            raise InputError(f"{url} is in {text!r}. Set `wavelength_um`, the band's pivot wavelength.")
        stated = declared_unit(declared, declared.wavelength_um)
        if (unit := self.unit or stated) is None:
            raise UnknownUnitError(url, self.unit_text)
        same_scale = stated and math.isclose(unit.nmgy or 0, stated.nmgy or 0, rel_tol=0.01)
        if stated and not (same_scale and unit.per_arcsec2 == stated.per_arcsec2):
            raise InputError(
                f"{url} is in {self.unit_text or self.format!r}, which contradicts `unit` or "
                "`zero_point_mag`. Remove that key."
            )
        return unit


def agreed(own: float | None, stated: float | None, key: str, url: str) -> float | None:
    """Return a fact that the file or the study states. If both do, they must agree."""
    if own and stated and not math.isclose(own, stated, rel_tol=0.01):
        raise InputError(f"{url} gives {own:.4g}, but `{key}` is {stated:g}. Remove that key.")
    return own or stated
