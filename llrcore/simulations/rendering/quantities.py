"""What follows from a galaxy's particles alone: initial masses, stellar mass and star formation."""

import math

import numpy as np

from llrcore.arrays import Array
from llrcore.errors import InputError, UnusableImageError
from llrcore.simulations.particles.galaxy import Particles, Stars
from llrcore.simulations.rendering.settings import YOUNG_GYR

APERTURE_KPC = 30.0
_MASS_LOSS, _MASS_LOSS_GYR = 0.05, 1.4e-3
"""A Chabrier population has lost 0.05 ln(1 + age / 1.4 Myr) of its mass (Behroozi et al. 2013)."""
AGE_GYR = (-0.01, 20.0)
"""Rounding makes some ages slightly negative."""
METALLICITY = (-1e-3, 1.0)
NOT_NEGATIVE = (0.0, 1e30)
PLACE_KPC = (-1e9, 1e9)


def checked(values: Array | None, name: str, limits: tuple[float, float], remedy: str = "") -> Array:
    """Return a quantity that the recipe needs, such as ``"stars' ages"``.

    Raises `InputError` if the source lacks it, and `UnusableImageError` for NaN or a value beyond ``limits``.
    """
    if values is None:
        raise InputError(f"The particles lack the {name}. {remedy}")
    low, high = limits
    if (bad := ~((values >= low) & (values <= high))).any():
        raise UnusableImageError(
            f"{bad.sum():,} of its {name} are impossible, such as {values[bad][0]:.3g}; check their unit"
        )
    return np.asarray(values, "float64")


def initial_mass_msun(stars: Stars) -> Array:
    """Return each star's mass at birth: the source's own, or an estimate from its present mass and age."""
    if stars.initial_mass_msun is not None:
        return checked(stars.initial_mass_msun, "stars' initial masses", NOT_NEGATIVE)
    age = checked(stars.age_gyr, "stars' ages", AGE_GYR, "Give their ages or initial masses.").clip(0)
    surviving: Array = 1 - _MASS_LOSS * np.log1p(age / _MASS_LOSS_GYR)
    return checked(stars.mass_msun, "stars' masses", NOT_NEGATIVE) / surviving


def stellar_mass_msun(particles: Particles) -> float:
    """Return the present mass of the stars within 30 kpc of the centre."""
    stars = particles.stars
    mass = checked(stars.mass_msun, "stars' masses", NOT_NEGATIVE)
    return float(mass[_in_aperture(stars.position_kpc)].sum())


def sfr_msun_yr(particles: Particles) -> float:
    """Return the star formation rate within 30 kpc, as the mass formed in the last 100 Myr.

    Stars without ages leave the gas's own rate, or else NaN.
    """
    stars, gas = particles.stars, particles.gas
    if stars.age_gyr is not None:
        young = (checked(stars.age_gyr, "stars' ages", AGE_GYR) < YOUNG_GYR) & _in_aperture(
            stars.position_kpc
        )
        return float(initial_mass_msun(stars)[young].sum() / (YOUNG_GYR * 1e9))
    if gas is not None and gas.sfr_msun_yr is not None:
        return float(gas.sfr_msun_yr[_in_aperture(gas.position_kpc)].clip(0).sum(dtype="float64"))
    return math.nan


def _in_aperture(position_kpc: Array) -> Array:
    return np.asarray(np.linalg.norm(position_kpc, axis=1) <= APERTURE_KPC)
