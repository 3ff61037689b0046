"""The share of each star's light that dust lets through."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import special

from llrcore.arrays import Array
from llrcore.errors import InputError
from llrcore.simulations.particles.galaxy import Gas, Particles
from llrcore.simulations.rendering.kernel import column_above
from llrcore.simulations.rendering.quantities import METALLICITY, NOT_NEGATIVE, PLACE_KPC, checked

_WAVELENGTH_UM = {"u": 0.355, "g": 0.469, "r": 0.617, "i": 0.748, "z": 0.893}
_BIRTH_CLOUD_GYR, _TAU_YOUNG, _TAU_OLD = 0.01, 1.0, 0.3
_TAU_PER_COLUMN = {"g": 1.222 * 0.520, "r": 0.880 * 0.599, "i": 0.676 * 0.647}
"""A_λ / A_V, times the factor that allows for scattering."""
_SOLAR_METALLICITY = 0.0127
_COLUMN_MSUN_KPC2 = 2.1e21 * 1.6735e-24 * 3.0857e21**2 / 1.9884e33
"""2.1 × 10²¹ hydrogen atoms in a square centimetre."""
_STAR_FORMING_NEUTRAL = 0.9 * 0.76
"""Star-forming gas stores an unphysical ionisation. Its cold clouds hold most of its hydrogen."""
_CELL_RADII = 2.5
_SHEETS = 0.274 * np.array([-1.15, -0.32, 0.32, 1.15])
"""A cell's depth, as four sheets of equal mass: the quantiles of the spline, in units of its support."""
_REMEDY = "`dust: resolved` needs that: include it, or set `render.dust` to birth_clouds."


def through_birth_clouds(age_gyr: Array, band: str, wavelength_um: float | None) -> Array:
    """Return the transmission of Charlot & Fall (2000): τ = 1.0 up to 10 Myr and 0.3 after, at 5500 Å."""
    if not (wavelength_um := wavelength_um or _WAVELENGTH_UM.get(band)):
        raise InputError(
            f"Dust needs the wavelength of the band {band}. Set `wavelength_um`, or `render.dust` to none."
        )
    tau = np.where(age_gyr <= _BIRTH_CLOUD_GYR, _TAU_YOUNG, _TAU_OLD) * (wavelength_um / 0.55) ** -0.7
    return np.asarray(np.exp(-tau))


@dataclass(frozen=True, kw_only=True)
class Dust:
    """The neutral gas of model C of Nelson et al. (2018). ``tau`` is for 1 M☉/kpc² at solar Z."""

    position_kpc: Array
    support_kpc: Array
    hydrogen_msun: Array
    metallicity: Array
    tau: float

    def transmission(self, stars_kpc: Array, rotation: Array, pixel_kpc: float, size_px: int) -> Array:
        """Return (1 − e^−τ) / τ for the gas in front of each star, seen from +z after ``rotation``."""
        stars_px, cells_px = (kpc @ rotation.T / pixel_kpc for kpc in (stars_kpc, self.position_kpc))
        sheets_px = np.repeat(cells_px, len(_SHEETS), axis=0)
        sheets_px[:, 2] += np.outer(self.support_kpc / pixel_kpc, _SHEETS).ravel()
        support_px = np.repeat(self.support_kpc / pixel_kpc, len(_SHEETS))
        hydrogen, metals = (
            column_above(
                stars_px, sheets_px, support_px, np.repeat(mass / len(_SHEETS), len(_SHEETS)), size_px
            )
            for mass in (self.hydrogen_msun, self.hydrogen_msun * self.metallicity)
        )
        metallicity = (metals / np.maximum(hydrogen, 1e-30)).clip(max=self.metallicity.max())
        tau = self.tau * (metallicity / _SOLAR_METALLICITY) ** 1.6 * hydrogen / pixel_kpc**2
        return np.asarray(special.exprel(-tau))


def resolved_dust(particles: Particles, band: str) -> Dust | None:
    """Return a galaxy's dust, or None if its gas has no rows. A missing quantity is an `InputError`."""
    if band not in _TAU_PER_COLUMN:
        raise InputError(
            f"`dust: resolved` is for the bands {', '.join(_TAU_PER_COLUMN)}, not {band}. "
            "Set `render.dust` to birth_clouds."
        )
    if (gas := particles.gas) is None:
        raise InputError(f"The particles lack gas. {_REMEDY}")
    if not len(gas.mass_msun):
        return None
    mass = checked(gas.mass_msun, "gas's masses", NOT_NEGATIVE)
    density = checked(gas.density_msun_kpc3, "gas's densities", (1e-30, 1e30), _REMEDY)
    return Dust(
        position_kpc=checked(gas.position_kpc, "gas's coordinates", PLACE_KPC),
        support_kpc=_CELL_RADII * np.cbrt(3 * mass / (4 * np.pi * density)),
        hydrogen_msun=mass * _neutral_fraction(gas),
        metallicity=checked(gas.metallicity, "gas's metallicities", METALLICITY, _REMEDY).clip(0),
        tau=_TAU_PER_COLUMN[band] / math.sqrt(1 + particles.redshift) / _COLUMN_MSUN_KPC2,
    )


def _neutral_fraction(gas: Gas) -> Array:
    neutral = gas.neutral_hydrogen_fraction
    if neutral is not None and gas.sfr_msun_yr is not None:
        neutral = np.where(gas.sfr_msun_yr > 0, _STAR_FORMING_NEUTRAL, neutral)
    return checked(neutral, "gas's neutral fractions", (0, 1), _REMEDY)
