"""Each star's rest-frame light before dust, and where it comes from."""

import math

import numpy as np

from llrcore.arrays import Array
from llrcore.simulations.particles.galaxy import Stars
from llrcore.simulations.rendering.populations import built_in, read_populations
from llrcore.simulations.rendering.quantities import AGE_GYR, METALLICITY, checked, initial_mass_msun
from llrcore.simulations.rendering.settings import Rendering

OWN, TABLE, BUILT_IN = "own magnitudes", "table of populations", "built-in populations"
_MAGNITUDE = (-30.0, math.inf)
_REMEDY = "Their light follows from ages and metallicities: give both, or the stars' own magnitudes in {}."


def light_source(stars: Stars, rendering: Rendering, band: str) -> str:
    """Return which of `OWN`, `TABLE` and `BUILT_IN` lights these stars."""
    if rendering.own_magnitudes and band in stars.magnitudes:
        return OWN
    return TABLE if rendering.populations else BUILT_IN


def luminosities(stars: Stars, rendering: Rendering, band: str) -> Array:
    """Return each star's flux in nMgy at 10 pc."""
    if light_source(stars, rendering, band) == OWN:
        return _nmgy(checked(stars.magnitudes[band], "stars' magnitudes", _MAGNITUDE))
    populations = read_populations(rendering.populations, band) if rendering.populations else built_in(band)
    age = checked(stars.age_gyr, "stars' ages", AGE_GYR, _REMEDY.format(band))
    metallicity = checked(stars.metallicity, "stars' metallicities", METALLICITY, _REMEDY.format(band))
    return np.asarray(initial_mass_msun(stars) * _nmgy(populations.magnitudes(age, metallicity)))


def _nmgy(magnitudes: Array) -> Array:
    return np.asarray(np.exp(0.4 * math.log(10) * (22.5 - magnitudes)))
