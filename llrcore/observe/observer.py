"""Observe, after RealSim (Bottrell et al. 2019): rebin noise-free light, blur it, add shot noise and sky."""

from dataclasses import dataclass, replace

import numpy as np

from llrcore.arrays import Array
from llrcore.imaging.convolution import canvas_shape, convolve
from llrcore.imaging.correlation import WHITE, Correlation
from llrcore.imaging.geometry import central, turned
from llrcore.imaging.resampling import rebin, resample
from llrcore.observe.conditions import Conditions
from llrcore.observe.held_blur import remaining_blur
from llrcore.observe.recipes import Recipe
from llrcore.observe.sky import Sky
from llrcore.simulations.noise_free import Mock

_COARSEST_RATIO = 0.5
"""Pixels over twice as wide as the survey's keep part of their blur: what they lost cannot be restored."""


@dataclass(frozen=True)
class Exposure:
    """A patch of sky with its conditions. Its images are in nMgy on the survey's pixels, and hold the sky."""

    sky: Array
    conditions: Conditions
    rng: np.random.Generator

    def of(self, light: Array) -> Array:
        """Return the image of light that the PSF has blurred already."""
        gain, smoothing = self.conditions.electrons_per_nmgy, self.conditions.smoothing
        return add_noise(light, self.sky, electrons_per_nmgy=gain, rng=self.rng, smoothing=smoothing)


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
            patch = self.sky.draw(rng, test=test).resampled(conditions.correlation)
            conditions = replace(
                conditions,
                psf=patch.psf,
                sky_rms_nmgy=patch.sky_rms_nmgy,
                electrons_per_nmgy=patch.electrons_per_nmgy,
            )
        return Exposure(patch.pixels, conditions, rng)

    def observe(self, mock: Mock, exposure: Exposure) -> Array:
        """Return the image of a simulated galaxy, randomly flipped and turned."""
        code = int(exposure.rng.integers(8))
        psf = None if mock.psf is None else turned(mock.psf, code)
        light = through_telescope(
            replace(mock, image=turned(mock.image, code), psf=psf),
            exposure.conditions,
            pixel_scale_arcsec=self.pixel_scale_arcsec,
            pixel_once=self.recipe.regridding == "sinc",
        )
        return exposure.of(light)


def through_telescope(
    mock: Mock, conditions: Conditions, *, pixel_scale_arcsec: float, pixel_once: bool
) -> Array:
    """Return a simulated galaxy on the survey's pixels, blurred, with its image's centre at the offset.

    A measured PSF already holds the response of a pixel. With ``pixel_once`` the mock's own pixels are
    deconvolved and the change of grid adds no blur; without it, both stay in, as in RealSim.
    """
    ratio = pixel_scale_arcsec / mock.pixel_scale_arcsec
    if pixel_once:
        image = resample(mock.image.astype("float32"), ratio, within=canvas_shape(conditions.shape))
    else:
        image = rebin(mock.image, ratio)
    y, x = (size // 2 - (size - 1) / 2 for size in image.shape)
    return convolve(
        image,
        conditions.psf if mock.psf is None else remaining_blur(mock.psf, conditions.psf),
        conditions.shape,
        shift_xy=(conditions.offset_px[0] + x, conditions.offset_px[1] + y),
        sharpen_px2=1 / (12 * max(ratio, _COARSEST_RATIO) ** 2) if pixel_once else 0,
    )


def add_noise(
    galaxy: Array,
    sky: Array,
    *,
    electrons_per_nmgy: float,
    rng: np.random.Generator,
    smoothing: Correlation = WHITE,
) -> Array:
    """Add shot noise to a galaxy, then a patch of sky, which brings its own noise. All are in nMgy.

    The noise has the Poisson mean and variance and, above a few electrons, its skew (Cornish–Fisher). A true
    Poisson sampler uses as many random numbers as a pixel's value needs, so another processor's rounding
    in one pixel would give every later pixel other noise.
    """
    mean = np.maximum(galaxy, 0) * np.float64(electrons_per_nmgy)
    normal, skew = rng.standard_normal(mean.shape), np.minimum(mean, 1) / 6
    electrons = mean + np.sqrt(mean - 2 * skew**2) * normal + skew * (normal**2 - 1)
    if smoothing != WHITE:
        electrons = mean + smoothing.given_to(electrons - mean)
    return electrons / electrons_per_nmgy + central(sky, galaxy.shape)
