"""Mock observation, after RealSim (Bottrell et al. 2019): rebin, blur, add shot noise, add real sky."""

import numpy as np

from llrcore.arrays import Array
from llrcore.imaging.convolution import canvas_shape, convolve
from llrcore.imaging.geometry import central
from llrcore.imaging.resampling import rebin, resample
from llrcore.observe.conditions import Conditions
from llrcore.simulations.noise_free import Mock

_COARSEST_RATIO = 0.5
"""Pixels over twice as wide as the survey's keep part of their blur: what they lost cannot be restored."""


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
        conditions.psf,
        conditions.shape,
        shift_xy=(conditions.offset_px[0] + x, conditions.offset_px[1] + y),
        sharpen_px2=1 / (12 * max(ratio, _COARSEST_RATIO) ** 2) if pixel_once else 0,
    )


def add_noise(galaxy: Array, sky: Array, *, electrons_per_nmgy: float, rng: np.random.Generator) -> Array:
    """Add shot noise to a galaxy, then a patch of sky, which brings its own noise. All are in nMgy.

    The noise has the Poisson mean and variance and, above a few electrons, its skew (Cornish–Fisher). A true
    Poisson sampler uses as many random numbers as a pixel's value needs, so another processor's rounding
    in one pixel would give every later pixel other noise.
    """
    mean = np.maximum(galaxy, 0) * np.float64(electrons_per_nmgy)
    normal, skew = rng.standard_normal(mean.shape), np.minimum(mean, 1) / 6
    electrons = mean + np.sqrt(mean - 2 * skew**2) * normal + skew * (normal**2 - 1)
    observed: Array = electrons / electrons_per_nmgy + central(sky, galaxy.shape)
    return observed
