"""Pixel units. Images are converted on reading to nanomaggies (nMgy): AB = 22.5 − 2.5 log₁₀ nMgy."""

import math
import re
import warnings
from contextlib import suppress
from dataclasses import dataclass
from functools import cache

import numpy as np
from astropy import units as u

from llrcore.arrays import Array
from llrcore.errors import InputError
from llrcore.surveys.settings import Declared

_NMGY = (22.5 * u.ABmag).to(u.Jy)
_PER_ARCSEC2 = r"/arcsec(\^|\*\*)?2"


def magnitude(flux_nmgy: float) -> float:
    """Return the AB magnitude of a flux."""
    return 22.5 - 2.5 * math.log10(flux_nmgy)


def flux_nmgy(mag: float) -> float:
    """Return the flux of an AB magnitude."""
    return math.pow(10, 0.4 * (22.5 - mag))


@dataclass(frozen=True)
class Unit:
    """``nmgy`` is the worth of a pixel value of 1, or None for AB magnitudes."""

    nmgy: float | None
    per_arcsec2: bool = False

    def to_nmgy_per_pixel(self, values: Array, pixel_scale_arcsec: float) -> Array:
        """Convert an image. An infinite magnitude is an empty pixel."""
        with np.errstate(over="ignore"):
            linear: Array = 10 ** (0.4 * (22.5 - values)) if self.nmgy is None else values * self.nmgy
        return linear * pixel_scale_arcsec**2 if self.per_arcsec2 else linear


@cache
def parse_unit(text: str, wavelength_um: float | None = None) -> Unit | None:
    """Understand a flux density or surface brightness, such as ``nanomaggy``, ``uJy`` or ``MJy/sr``.

    One per unit wavelength, or one that has been multiplied by the wavelength, needs ``wavelength_um``.
    """
    # The realistic HSC mocks explain their unit after a comma.
    text = re.sub(r"\s*(/\s*pix(el)?|pix(el)?-1)$", "", text.partition(",")[0].strip(), flags=re.IGNORECASE)
    compact = text.lower().replace(" ", "")
    if re.fullmatch(f"abmag{_PER_ARCSEC2}", compact):
        return Unit(None, per_arcsec2=True)
    if found := re.fullmatch(f"(?:ab)?(?:nanomagg(?:y|ie|ies)|nmgy)({_PER_ARCSEC2})?", compact):
        return Unit(1.0, per_arcsec2=bool(found[1]))
    with warnings.catch_warnings(action="ignore"), suppress(ValueError, ArithmeticError):
        if isinstance(unit := u.Unit(text), u.UnitBase):
            return unit_of(1 * unit, wavelength_um)
    return None


def unit_of(value: u.Quantity, wavelength_um: float | None = None) -> Unit | None:
    """Return the unit in which a pixel value of 1 stands for a flux density or a surface brightness."""
    spectral = u.spectral_density(wavelength_um * u.um) if wavelength_um else []
    for per_arcsec2, flux in ((False, value), (True, value * u.arcsec**2)):
        if flux.unit.is_equivalent(u.Jy, spectral):
            nmgy = float(flux.to_value(u.Jy, spectral)) / float(_NMGY.value)
            return Unit(nmgy, per_arcsec2) if 0 < nmgy < math.inf else None
    return None


def declared_unit(declared: Declared, wavelength_um: float | None = None) -> Unit | None:
    """Return the unit that a study states, if it states one."""
    if declared.unit is None:
        return None if declared.zero_point_mag is None else Unit(flux_nmgy(declared.zero_point_mag))
    if declared.zero_point_mag is not None:
        raise InputError("Set `unit` or `zero_point_mag`, not both.")
    if unit := parse_unit(declared.unit, wavelength_um):
        return unit
    raise InputError(
        f"`unit` {declared.unit!r} is not known. Use a flux density or surface brightness like "
        "nanomaggy, uJy, MJy/sr or AB mag/arcsec2, or set `zero_point_mag` instead."
    )


class UnknownUnitError(InputError):
    """Neither a file nor the study says what its pixel values mean."""

    def __init__(self, url: str, bunit: object) -> None:
        super().__init__(url, bunit or "")  # so that it can be pickled, and pass from a worker to its command

    def __str__(self) -> str:
        url, bunit = self.args
        stated = f" (BUNIT is {bunit!r})" if bunit else ""
        return (
            f"{url} has no calibration{stated}. Set `zero_point_mag`, the AB magnitude of a pixel value "
            "of 1, or `unit`."
        )
