"""Mock observation, after RealSim (Bottrell et al. 2019): rebin, blur, add shot noise, add real sky."""

import numpy as np

from llrcore.arrays import Array
from llrcore.imaging.convolution import convolve
from llrcore.imaging.geometry import central, rebin
from llrcore.mock.conditions import Conditions
from llrcore.survey.mocks import Mock

_MOST_SHARPENING_PX2 = 0.25
"""What resampling pixels of the survey's own size can add. Coarser input keeps the rest of its blur."""


def through_telescope(
    mock: Mock, conditions: Conditions, *, pixel_scale_arcsec: float, pixel_once: bool
) -> Array:
    """Return a simulated galaxy on the survey's pixels, blurred, with its image's centre at the offset.

    A measured PSF already holds the response of a pixel. With ``pixel_once``, the blur that the mock's own
    pixels and the rebinning add is taken out again; RealSim leaves it in.
    """
    image, blur_px2 = rebin(mock.image, pixel_scale_arcsec / mock.pixel_scale_arcsec)
    y, x = (size // 2 - (size - 1) / 2 for size in image.shape)
    return convolve(
        image,
        conditions.psf,
        conditions.shape,
        shift_xy=(conditions.offset_px[0] + x, conditions.offset_px[1] + y),
        sharpen_px2=min(blur_px2, _MOST_SHARPENING_PX2) if pixel_once else 0,
    )


def add_noise(galaxy: Array, sky: Array, *, electrons_per_nmgy: float, rng: np.random.Generator) -> Array:
    """Add shot noise to a galaxy, then a patch of sky, which brings its own noise. All are in nMgy."""
    electrons = rng.poisson(np.maximum(galaxy, 0) * electrons_per_nmgy)
    observed: Array = electrons / electrons_per_nmgy + central(sky, galaxy.shape)
    return observed
