"""Observe: give noise-free light the PSF, noise and sky of the survey."""

from dataclasses import dataclass, replace

import numpy as np

from llrcore.arrays import Array
from llrcore.imaging.geometry import turned
from llrcore.observe.conditions import Conditions
from llrcore.observe.recipes import Recipe
from llrcore.observe.sky import Sky
from llrcore.observe.telescope import add_noise, through_telescope
from llrcore.simulations.noise_free import Mock


@dataclass(frozen=True)
class Exposure:
    """A patch of sky with its conditions. Its images are in nMgy on the survey's pixels, and hold the sky."""

    sky: Array
    conditions: Conditions
    rng: np.random.Generator

    def of(self, light: Array) -> Array:
        """Return the image of light that the PSF has blurred already."""
        return add_noise(light, self.sky, electrons_per_nmgy=self.conditions.electrons_per_nmgy, rng=self.rng)


@dataclass(frozen=True)
class Observer:
    """Observes as a recipe says, with one survey's sky."""

    recipe: Recipe
    sky: Sky
    pixel_scale_arcsec: float

    def expose(self, conditions: Conditions, rng: np.random.Generator, *, test: bool) -> Exposure:
        """Pick held-out or training sky. It is fitted to the conditions, or else they are taken from it."""
        if self.recipe.conditions == "galaxy":
            patch = self.sky.draw(rng, test=test, like=conditions)
        else:
            patch = self.sky.draw(rng, test=test)
            conditions = replace(
                conditions,
                psf=patch.psf,
                sky_rms_nmgy=patch.sky_rms_nmgy,
                electrons_per_nmgy=patch.electrons_per_nmgy,
            )
        return Exposure(patch.pixels, conditions, rng)

    def observe(self, mock: Mock, exposure: Exposure) -> Array:
        """Return the image of a simulated galaxy, randomly flipped and turned."""
        light = through_telescope(
            replace(mock, image=turned(mock.image, int(exposure.rng.integers(8)))),
            exposure.conditions,
            pixel_scale_arcsec=self.pixel_scale_arcsec,
            pixel_once=self.recipe.regridding == "sinc",
        )
        return exposure.of(light)
