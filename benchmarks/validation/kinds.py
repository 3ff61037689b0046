"""The kinds of simulation that are judged: the truth, plain defects, and impostors.

Each draws one galaxy of any universe. An impostor pairs a defect with a ``strength`` of something that raises
the LLR, which is tuned until the two cancel.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import ndimage

from benchmarks.validation.universes import Universe
from llrcore.arrays import Array
from llrcore.mock.toy_galaxy import with_particles


@dataclass(frozen=True)
class Subject:
    """One galaxy to draw, with the random numbers that are its own."""

    universe: Universe
    galaxy: Any
    rng: np.random.Generator

    def render(self, structure: float = 1.0, **changes: float) -> Array:
        return self.universe.render(replace(self.galaxy, **changes), structure=structure)

    def pixels(self, arcsec: float) -> float:
        return arcsec / self.universe.FINE_ARCSEC


Kind = Callable[[Subject, float], Array]

TRUTHS: dict[str, Kind] = {
    "truth": lambda one, _: one.render(),
    "fainter": lambda one, _: one.render(mag=one.galaxy.mag + 0.5),
    "larger": lambda one, _: one.render(re_arcsec=1.25 * one.galaxy.re_arcsec),
    "rounder": lambda one, _: one.render(axis_ratio=one.rng.uniform(0.75, 1)),
    "flatter": lambda one, _: one.render(axis_ratio=one.rng.uniform(0.35, 0.55)),
}
DEFECTS: dict[str, Kind] = {
    "structure_80": lambda one, _: one.render(0.8),
    "structure_120": lambda one, _: one.render(1.2),
    "smooth_quiescent": lambda one, _: one.render(0 if one.galaxy.quiescent else 1),
}


def grainy(one: Subject, strength: float) -> Array:
    """60% of the structure, sampled with particles."""
    return with_particles(one.render(0.6), 3000 / strength, one.rng)


def chequered(one: Subject, strength: float) -> Array:
    """No structure, times a chequered pattern."""
    image = one.render(0)
    y, x = (np.sin(np.arange(len(image)) / one.pixels(0.6) + one.rng.uniform(0, 7)) for _ in range(2))
    return np.asarray(image * np.maximum(1 + 0.5 * strength * np.outer(y, x), 0))


def lopsided_population(one: Subject, strength: float) -> Array:
    """Smooth quiescent galaxies, and too much structure in star-forming ones."""
    return one.render(0 if one.galaxy.quiescent else 1.5 * strength)


def two_faced(one: Subject, strength: float) -> Array:
    """A random half of the galaxies have 60% of the structure, and the others too much."""
    return one.render(0.6 if one.rng.random() < 0.5 else 1.5 * strength)


def smooth_giants(one: Subject, strength: float) -> Array:
    """Galaxies brighter than 16 mag have 60% of the structure, and the others too much."""
    return one.render(0.6 if one.galaxy.mag < 16 else 1.5 * strength)


def softened(one: Subject, strength: float) -> Array:
    """Too much structure, smoothed over 0.5″."""
    return np.asarray(ndimage.gaussian_filter(one.render(1.5 * strength), one.pixels(0.5)))


EARLY: dict[str, Kind] = {
    kind.__name__: kind
    for kind in (grainy, chequered, lopsided_population, two_faced, smooth_giants, softened)
}
"""The impostors that were known while the statistics were being chosen."""
