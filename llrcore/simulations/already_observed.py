"""Simulated images that already hold a PSF, sky and noise."""

from dataclasses import dataclass

import numpy as np

from llrcore.arrays import Array
from llrcore.errors import InputError, UnusableImageError
from llrcore.io.fits.headers import require_scale
from llrcore.simulations.view import View, agreed
from llrcore.surveys.masks import without_fill
from llrcore.surveys.psf import psf_image, read_psf
from llrcore.surveys.settings import DeclaredMock, Survey

_LEAST_NOISE = 1e-7
"""As a share of an image's range: the rounding of single precision."""


@dataclass(frozen=True, kw_only=True)
class ObservedMock:
    """An image in nMgy on the survey's pixels, NaN where missing. Its PSF and gain serve only to fit it."""

    image: Array
    psf: Array
    electrons_per_nmgy: float | None


def observed_mock_from(
    view: View, declared: DeclaredMock, survey: Survey, *, url: str, image_id: str
) -> ObservedMock:
    """Calibrate a mock observation, and find its PSF: the study's, or else the file's own.

    Raises
    ------
    UnusableImageError
        If it is not on the survey's pixels. Resampling would correlate its noise.
    InputError
        If its format is noise-free, or its unit, pixel size or PSF is unknown.
    """
    if view.observed is False:
        raise InputError(f"{url} is {view.format}, which has no PSF or sky. Remove `already_observed`.")
    unit = view.calibration(declared, url)
    scale = agreed(view.pixel_arcsec, declared.pixel_scale_arcsec, "pixel_scale_arcsec", url)
    if scale is None:
        raise InputError(f"{url} does not state its pixel size. Set `pixel_scale_arcsec`.")
    require_scale(scale, survey.pixel_scale_arcsec)
    if declared.psf or declared.psf_fwhm_arcsec:
        psf = read_psf(declared, survey, image_id)
    elif view.psf is not None:
        psf = psf_image(view.psf, url)
    else:
        raise InputError(f"{url} holds no PSF. Set `psf` or `psf_fwhm_arcsec` to the one that blurred it.")
    image = unit.to_nmgy_per_pixel(without_fill(view.pixels), survey.pixel_scale_arcsec)
    present = image[np.isfinite(image)]
    if not present.size:
        raise UnusableImageError("all of its pixels are missing")
    if not np.quantile(present, 0.25) - present.min() > _LEAST_NOISE * np.ptp(present):
        raise UnusableImageError("it holds no sky noise, so it is not `already_observed`")
    return ObservedMock(image=image, psf=psf, electrons_per_nmgy=declared.electrons_per_nmgy)
